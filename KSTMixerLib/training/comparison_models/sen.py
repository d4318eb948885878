"""The shape estimation network, an LSTM, re-created after Oda et al. 2018 (arXiv:2004.13629)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.mixer import Tensor
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.examples import Examples
from KSTMixerLib.training.runs import Run

_STEPS_PER_CALL = 25


@dataclass(frozen=True)
class SenConfig:
    units: int = 64
    dropout: float = 0.1
    batch_size: int = 50
    epochs: int = 100
    max_steps: int = 10_000


def fit_sen(
    runs: Sequence[Run], config: SenConfig, seed: int, progress: ProgressCallback = ignore_progress
) -> ShapeModel:
    from KSTMixerLib.training.backend import keras, tf

    model = fit_baseline(runs, relative=False)
    windows, targets = Examples(model, runs).plain()
    inputs = make_sen_inputs(windows)
    keras.utils.set_random_seed(seed)
    output = keras.layers.Dense(targets[0].size, kernel_initializer="zeros")
    lstm = keras.Sequential(
        [
            keras.Input(inputs.shape[1:]),
            keras.layers.LSTM(config.units),
            keras.layers.Dropout(config.dropout),
            output,
            keras.layers.Reshape(targets.shape[1:]),
        ]
    )
    output.bias.assign(np.nanmean(targets, axis=0).ravel())

    def compute_masked_error(truth: Tensor, estimate: Tensor) -> Tensor:
        known = tf.where(tf.math.is_nan(truth), tf.stop_gradient(estimate), truth)
        return tf.reduce_mean((estimate - known) ** 2, axis=-1)

    steps = math.ceil(len(inputs) / config.batch_size)
    epochs = min(config.epochs, math.ceil(config.max_steps / steps))
    progress_callback = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, _: progress(epoch / epochs, "Training")
    )
    lstm.compile(
        "adam", compute_masked_error, steps_per_execution=_STEPS_PER_CALL, jit_compile=False
    )
    lstm.fit(inputs, targets, config.batch_size, epochs, verbose=0, callbacks=[progress_callback])
    estimate = tf.function(lstm, autograph=False).get_concrete_function(
        tf.TensorSpec((None, *inputs.shape[1:]))
    )
    return replace(model, network=lambda windows: estimate(make_sen_inputs(windows)).numpy())


def make_sen_inputs(windows: Floats) -> Floats:
    """Return `windows`, oldest frame first, plus each sensor pair's distance and cosine."""
    sensors = windows[:, :, :-1].reshape(*windows.shape[:2], 2, -1, 3)
    positions, directions = sensors[:, :, 0], 2 * sensors[:, :, 1] - 1
    first, second = np.triu_indices(positions.shape[2], k=1)
    distances = compute_norms(positions[:, :, first] - positions[:, :, second])
    cosines = np.vecdot(directions[:, :, first], directions[:, :, second])
    return np.concatenate([windows, distances, cosines], axis=2, dtype=np.float32)[:, ::-1]
