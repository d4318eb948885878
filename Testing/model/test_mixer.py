import math
from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.model.mixer import Architecture, Mixer
from KSTMixerLib.training.recipe import PAPER
from Testing.model.small_models import SMALL_ARCHITECTURE, make_random_weights

ARCHITECTURES = [
    PAPER.architecture,
    replace(SMALL_ARCHITECTURE, blocks=2, length_units=(32, 32)),
    replace(SMALL_ARCHITECTURE, sensor_slots=2),
]


def make_random_windows(architecture):
    return np.random.default_rng(1).normal(size=(3, 18, architecture.features)).astype("f4")


def run_reference_mixer(architecture, weights, window):
    """Return the outputs for one window, computed as the paper describes, without optimization."""

    def apply_gelu(x):
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    def apply_mlp(x, name, has_gelu):
        count = sum(key.startswith(f"{name}.") for key in weights) // 2
        for layer in range(count):
            x = x @ weights[f"{name}.{layer}.kernel"] + weights[f"{name}.{layer}.bias"]
            x = apply_gelu(x) if has_gelu and layer < count - 1 else x
        return x

    def apply_norm(x, block):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return x * weights[f"norm{block}.gain"] + weights[f"norm{block}.bias"]

    tokens = np.array(
        [
            matrix[frame : frame + 3, value : value + 6].ravel() @ weights["patch.kernel"][kind]
            + weights["patch.bias"][kind, 0]
            for kind, matrix in enumerate(np.hsplit(window[:, :-1].astype(float), 2))
            for frame in range(0, 18, 3)
            for value in range(0, matrix.shape[1], 6)
        ]
    )
    for block in range(architecture.blocks):
        tokens = tokens + apply_mlp(apply_norm(tokens, block).T, f"token{block}", True).T
        tokens = tokens + apply_mlp(apply_norm(tokens, block), f"channel{block}", True)
    has_gelu = not architecture.linear_head
    joined = np.concatenate([tokens.ravel(), apply_mlp(window[:, -1], "length", has_gelu)])
    return apply_mlp(joined, "head", has_gelu).reshape(-1, 3)


def test_the_papers_network_has_its_published_parameter_count():
    assert sum(map(math.prod, PAPER.architecture.weight_shapes().values())) == 172_486
    assert PAPER.architecture == Architecture()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_mixer_equals_the_reference_implementation(architecture):
    weights, windows = make_random_weights(architecture), make_random_windows(architecture)
    expected = [run_reference_mixer(architecture, weights, window) for window in windows]
    assert np.ptp(expected, axis=0).max() > 0.01
    mixer = Mixer(architecture, weights)
    np.testing.assert_allclose(mixer(windows), expected, atol=1e-5)
    np.testing.assert_allclose(mixer(windows[:1]), expected[:1], atol=1e-5)


def test_running_the_mixer_changes_neither_its_input_nor_its_weights():
    windows, mixer = (
        make_random_windows(SMALL_ARCHITECTURE),
        Mixer(SMALL_ARCHITECTURE, make_random_weights(SMALL_ARCHITECTURE)),
    )
    first = mixer(windows)
    np.testing.assert_array_equal(windows, make_random_windows(SMALL_ARCHITECTURE))
    np.testing.assert_array_equal(mixer(windows), first)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_numpy_and_tensorflow_agree(architecture):
    pytest.importorskip("tensorflow")
    from KSTMixerLib.training.backend import keras, tf

    weights, windows = make_random_weights(architecture), make_random_windows(architecture)
    tensors = {name: tf.constant(values) for name, values in weights.items()}
    outputs = Mixer(architecture, tensors, keras.ops)(tf.constant(windows)).numpy()
    np.testing.assert_allclose(outputs, Mixer(architecture, weights)(windows), atol=1e-5)
