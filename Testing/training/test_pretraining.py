from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.model.pretrained.network import StationArchitecture, StationMixer
from KSTMixerLib.training.pretraining import pretrain
from KSTMixerLib.training.pretraining.corpus import read_tables
from KSTMixerLib.training.pretraining.pretrain import PretrainingConfig, pretrain_network
from KSTMixerLib.training.pretraining.samples import sample_batch

# This seed's two colons have the same station count, so the step is compiled only once.
TINY = PretrainingConfig(
    seed=29,
    run_count=2,
    step_count=160,
    batch_size=16,
    learning_rate=0.02,
    architecture=StationArchitecture(channels=24, hidden_units=16, blocks=1),
)


class InterruptionError(Exception):
    pass


def interrupt_late(fraction, message):
    if fraction > 0.8:
        raise InterruptionError


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Return the cache directory, weights and progress of a run that resumed from step 100."""
    directory, fractions = tmp_path_factory.mktemp("cache"), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pretrain, "CHECKPOINT_STEPS", 100)
        with pytest.raises(InterruptionError):
            pretrain_network(TINY, directory, interrupt_late)
        weights = pretrain_network(TINY, directory, lambda fraction, _: fractions.append(fraction))
    return directory, weights, fractions


def sample_test_batch(directory, fault_scale=0.0):
    tables = read_tables(directory.glob("shard-*.npz"))
    return sample_batch(tables, 200, np.random.default_rng(1), fault_scale)


def test_a_tiny_network_learns_the_shape_and_the_tip(trained):
    directory, weights, _ = trained
    inputs, targets = sample_test_batch(directory)
    outputs = StationMixer(weights, inputs.features.shape[-1])(inputs)
    errors = np.linalg.norm(outputs.displacements - targets.displacements, axis=1)
    assert errors.mean() < 0.8 * np.linalg.norm(targets.displacements, axis=1).mean()
    assert np.median(np.abs(outputs.tip_arcs_mm - targets.tip_arcs_mm)) < 15


def test_an_interrupted_run_resumes_from_its_checkpoint(trained):
    assert len(trained[2]) == TINY.step_count - 100


def test_numpy_and_keras_run_the_same_network(trained):
    import keras

    directory, weights, _ = trained
    inputs, _ = sample_test_batch(directory)
    count, convert = inputs.features.shape[-1], keras.ops.convert_to_tensor
    network = StationMixer({name: convert(w) for name, w in weights.items()}, count, keras.ops)
    outputs = network(type(inputs)(*map(convert, inputs)))
    for found, expected in zip(outputs, StationMixer(weights, count)(inputs), strict=True):
        np.testing.assert_allclose(found, expected, atol=0.02, rtol=1e-3)


def test_injected_faults_are_labeled_and_hide_the_shape(trained):
    _, correct = sample_test_batch(trained[0])
    _, faulty = sample_test_batch(trained[0], fault_scale=5.0)
    assert not correct.fault_probabilities.any()
    assert (correct.shape_weights == 1).all()
    assert faulty.fault_probabilities.any(axis=0).all()
    assert (faulty.shape_weights[faulty.fault_probabilities.any(axis=1)] < 1).all()


def test_a_cache_with_other_settings_is_refused(trained):
    with pytest.raises(KSTMixerError, match="other settings"):
        pretrain_network(replace(TINY, step_count=50), trained[0])
