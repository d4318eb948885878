import sys
from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.description import describe_accuracy, get_model_metadata
from KSTMixerLib.model.model_file import deserialize_model, serialize_model
from KSTMixerLib.model.pretrained.pretrained_model import load_pretrained_model
from KSTMixerLib.navigation.estimator import estimate_recording, predict
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.recipe import DEFAULT, PAPER
from KSTMixerLib.training.runs import checked_runs
from KSTMixerLib.training.train import train_model
from Testing.evaluation.hairpin_runs import (
    COLON,
    SPACINGS_MM,
    make_hairpin_run,
    make_hairpin_runs,
    remove_markers,
)
from Testing.model.small_models import SMALL_ARCHITECTURE, make_random_model
from Testing.training.sample_runs import (
    compute_error_mm,
    make_offset_rest_run,
    make_pushed_run,
    make_pushed_runs,
    select_sensors,
)

HELD_OUT = make_hairpin_run(9, (0, 2, 0))
PRETRAINED = load_pretrained_model(COLON, SPACINGS_MM)
SMALL_PAPER = replace(
    PAPER, architecture=replace(SMALL_ARCHITECTURE, head_units=(64,), linear_head=True)
)


@pytest.fixture(scope="module")
def model():
    return train_model(make_hairpin_runs(simulated=True))


def make_real_runs(*numbers):
    return [make_hairpin_run(number, (12, 0, 0)) for number in numbers]


def test_the_correction_removes_the_networks_bias_on_a_held_out_run(model):
    assert compute_error_mm(model, HELD_OUT) < 0.4 * compute_error_mm(PRETRAINED, HELD_OUT)


def test_the_network_is_used_where_runs_differ_in_what_no_table_can_predict():
    def make_run(number, push_mm):
        run = make_pushed_run(number, push_mm)
        return replace(run, markers=predict(PRETRAINED, run).markers + np.array([0, 0, 10]))

    runs, held_out = [make_run(*each) for each in enumerate((-15, 0, 15))], make_run(9, 10)
    lookup_error_mm = compute_error_mm(fit_baseline(checked_runs(runs)), held_out)
    assert compute_error_mm(train_model(runs), held_out) < 0.4 * lookup_error_mm


def test_a_model_has_its_held_out_error_and_provenance(model):
    metadata = get_model_metadata(model)
    assert metadata["held_out_error_mm"] == pytest.approx(1.5, abs=1.0)
    assert "(simulated" in describe_accuracy(model)
    assert (metadata["simulated_runs"], metadata["real_runs"]) == (3, ())


def test_the_default_preset_is_deterministic_and_needs_no_tensorflow(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    recipe = replace(DEFAULT, epochs=60, max_steps=8000)
    retrained = train_model(make_hairpin_runs(simulated=True), recipe)
    assert serialize_model(retrained) == serialize_model(model)
    with pytest.raises(KSTMixerError, match="needs tensorflow"):
        train_model(make_hairpin_runs(), "paper")


def test_a_correction_holds_for_another_sensor_layout(model):
    tip_only = select_sensors(HELD_OUT, 1)
    corrected, uncorrected = (replace(each, spacings_mm=()) for each in (model, PRETRAINED))
    assert compute_error_mm(corrected, tip_only) < 0.4 * compute_error_mm(uncorrected, tip_only)


def test_a_single_sensor_trains_and_is_saved():
    trained = train_model([select_sensors(run, 1) for run in make_hairpin_runs()])
    loaded = deserialize_model(serialize_model(trained), "m")
    assert compute_error_mm(loaded, select_sensors(HELD_OUT, 1)) < 3


def test_the_rest_table_follows_the_current_rest_shape():
    model = train_model([make_offset_rest_run(*each) for each in enumerate((-20, 0, 20))])
    current = make_offset_rest_run(9, 12)
    adapted = model.adapt_to_rest_shape(current.header.colon)
    unknown_mm, known_mm = (
        compute_norms(estimate_recording(each, current).markers - current.markers).mean()
        for each in (model, adapted)
    )
    assert known_mm < 3 < 8 < unknown_mm
    assert adapted.correction.table.error_mm < 0.3 * model.correction.table.error_mm


def test_beyond_the_training_depth_the_estimate_is_the_networks():
    shallow = train_model([run[35:] for run in make_hairpin_runs()])
    corrected, uncorrected = (predict(each, HELD_OUT).markers for each in (shallow, PRETRAINED))
    np.testing.assert_allclose(corrected[:8], uncorrected[:8], atol=0.1)
    assert compute_norms(corrected[45:] - HELD_OUT.markers[45:]).mean() < 3


def test_missing_markers_are_ignored_even_if_only_one_run_shows_them():
    first, *others = make_hairpin_runs()
    others = [remove_markers(run, slice(None), 4) for run in others]
    model = train_model([remove_markers(first, slice(0, 60, 2), 3), *others])
    assert compute_error_mm(model, HELD_OUT) < 3


def test_one_run_trains_but_has_no_held_out_error():
    model = train_model([make_hairpin_run(1)])
    assert "No run was held out" in describe_accuracy(model)
    assert compute_error_mm(model, HELD_OUT) < 0.7 * compute_error_mm(PRETRAINED, HELD_OUT)


def test_progress_increases_from_0_to_1():
    fractions = []
    train_model(make_hairpin_runs(2), progress=lambda fraction, _: fractions.append(fraction))
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_real_runs_outweigh_simulated_ones_and_set_the_error():
    mixed = train_model(make_hairpin_runs(simulated=True) + make_real_runs(11, 12))
    assert compute_error_mm(mixed, *make_real_runs(13)) < 3
    assert "on real runs" in describe_accuracy(mixed)


def test_fine_tuning_moves_a_simulated_model_toward_real_runs(model):
    content = serialize_model(model)
    tuned, (held_out,) = train_model(make_real_runs(11, 12), start=model), make_real_runs(13)
    assert compute_error_mm(tuned, held_out) < 0.3 * compute_error_mm(model, held_out)
    assert not tuned.correction.simulated
    assert tuned.provenance.real_runs == ("run11.csv", "run12.csv")
    assert tuned.provenance.simulated_runs == 3
    assert serialize_model(model) == content


@pytest.mark.parametrize("version", [1, 2])
def test_fine_tuning_keeps_the_start_model_at_depths_that_the_new_runs_lack(model, version):
    start = model if version == 2 else make_random_model()
    tuned = train_model([run[35:] for run in make_real_runs(11, 12)], start=start)
    prior = start if version == 2 else replace(start, network=None)
    actual, expected = (predict(each, HELD_OUT[:8]).markers for each in (tuned, prior))
    assert compute_norms(actual - expected).mean() < 1
    assert compute_error_mm(tuned, make_real_runs(13)[0][45:]) < 3


def test_fine_tuning_the_pretrained_model_equals_training(model):
    tuned = train_model(make_hairpin_runs(simulated=True), start=load_pretrained_model(COLON))
    assert serialize_model(tuned) == serialize_model(model)


def test_fine_tuning_refuses_another_colon_and_the_papers_preset(model):
    other_colon = replace(COLON, markers=COLON.markers + 60)
    with pytest.raises(KSTMixerError, match="rest shapes of the model and run9"):
        train_model([HELD_OUT.replace_header(colon=other_colon)], start=model)
    for preset, start in [("default", make_random_model(relative=False)), ("paper", model)]:
        with pytest.raises(KSTMixerError, match="cannot be fine-tuned"):
            train_model([HELD_OUT], preset, start=start)


def test_the_papers_preset_learns_from_incomplete_markers_and_has_no_radii():
    pytest.importorskip("tensorflow")
    runs = [remove_markers(run, slice(0, 60, 2), 3) for run in make_pushed_runs()]
    untrained, trained = (train_model(runs, replace(SMALL_PAPER, epochs=n)) for n in (0, 100))
    held_out = make_pushed_run(9, 10)
    assert compute_error_mm(trained, held_out) < 0.2 * compute_error_mm(untrained, held_out)
    assert np.isnan(predict(trained, held_out).radii_mm).all()


def test_the_seed_determines_the_papers_network_also_for_an_odd_sensor_count():
    pytest.importorskip("tensorflow")
    runs = [select_sensors(run, 3) for run in make_hairpin_runs(2)]
    recipe = replace(SMALL_PAPER, epochs=1)
    first, other, repeated = (train_model(runs, recipe, seed) for seed in (0, 1, 0))
    assert serialize_model(first) == serialize_model(repeated)
    assert (first.network.weights["patch.kernel"] != other.network.weights["patch.kernel"]).all()
