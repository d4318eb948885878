"""Trains the paper's network under TensorFlow."""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.progress import ProgressCallback
from KSTMixerLib.model.mixer import Architecture, Mixer, Tensor
from KSTMixerLib.training.backend import keras, tf
from KSTMixerLib.training.examples import Examples
from KSTMixerLib.training.recipe import Recipe

_STEPS_PER_CALL = 50


def fit_mixer(
    examples: Examples,
    architecture: Architecture,
    recipe: Recipe,
    random: np.random.Generator,
    progress: ProgressCallback,
) -> Mixer:
    """Return a mixer trained on `examples` from random weights, with Adam and squared error."""
    step_count = math.ceil(recipe.epochs * len(examples) / recipe.batch_size)
    call_count = math.ceil(min(step_count, recipe.max_steps or step_count) / _STEPS_PER_CALL)
    trainer = _get_trainer(architecture, recipe)
    trainer.reset_state(initialize_weights(architecture, random), random)
    batches = examples.iterate_batches(_STEPS_PER_CALL * recipe.batch_size, random)
    for index in range(call_count):
        progress(index / call_count, "Training")
        trainer.run_steps(*next(batches))
    return Mixer(architecture, trainer.get_weights())


def initialize_weights(
    architecture: Architecture, random: np.random.Generator
) -> dict[str, Floats]:
    """Return Glorot uniform kernels, zero biases and unit gains, as Keras initializes them."""
    weights: dict[str, Floats] = {}
    for name, shape in architecture.weight_shapes().items():
        if name.endswith("kernel"):
            limit = math.sqrt(6 / (shape[-2] + shape[-1]))
            weights[name] = random.uniform(-limit, limit, shape).astype(np.float32)
        else:
            weights[name] = np.full(shape, name.endswith("gain"), dtype=np.float32)
    return weights


class _Dropout:
    def __init__(self, recipe: Recipe, seed: Tensor) -> None:
        self._recipe, self._seed, self._call_count = recipe, seed, 0

    def drop_block_units(self, values: Tensor) -> Tensor:
        return self._apply_dropout(values, self._recipe.block_dropout)

    def drop_head_units(self, values: Tensor) -> Tensor:
        return self._apply_dropout(values, self._recipe.head_dropout)

    def drop_branch(self, values: Tensor) -> Tensor:
        by_sample = tf.reshape(values, (self._recipe.batch_size, -1))
        dropped = self._apply_dropout(
            by_sample, self._recipe.stochastic_depth, (self._recipe.batch_size, 1)
        )
        return tf.reshape(dropped, values.shape)

    def _apply_dropout(
        self, values: Tensor, rate: float, shape: tuple[int, int] | None = None
    ) -> Tensor:
        if not rate:
            return values
        self._call_count += 1
        seed = tf.stack([self._seed, tf.constant(self._call_count, tf.int64)])
        return tf.nn.experimental.stateless_dropout(values, rate, seed, noise_shape=shape)


class _Trainer:
    """Runs Adam on all weights as one vector, so that a step takes few operations."""

    def __init__(self, architecture: Architecture, recipe: Recipe) -> None:
        self._architecture, self._recipe = architecture, recipe
        self._shapes = architecture.weight_shapes()
        self._sizes = [math.prod(shape) for shape in self._shapes.values()]
        self._vector = tf.Variable(tf.zeros(sum(self._sizes)))
        self._seed = tf.Variable(0, dtype=tf.int64)
        self._adam = keras.optimizers.Adam(recipe.learning_rate)
        self._adam.build([self._vector])
        self.run_steps = tf.function(self._run_steps, autograph=False)

    def reset_state(self, weights: Mapping[str, Floats], random: np.random.Generator) -> None:
        self._vector.assign(np.concatenate([weights[name].ravel() for name in self._shapes]))
        self._seed.assign(random.integers(2**40))
        for state in self._adam.variables:
            state.assign(tf.zeros_like(state))
        self._adam.learning_rate.assign(self._recipe.learning_rate)

    def get_weights(self) -> dict[str, Floats]:
        return {name: values.numpy() for name, values in self._split_weights().items()}

    def _split_weights(self) -> dict[str, Tensor]:
        parts = zip(self._shapes.items(), tf.split(self._vector, self._sizes), strict=True)
        return {name: tf.reshape(part, shape) for (name, shape), part in parts}

    def _run_steps(self, windows: Tensor, targets: Tensor) -> None:
        batches = (_STEPS_PER_CALL, self._recipe.batch_size)
        windows, targets = (tf.reshape(t, (*batches, *t.shape[1:])) for t in (windows, targets))

        def run_step(index: Tensor) -> list[Tensor]:
            dropout = _Dropout(self._recipe, self._seed.assign_add(1))
            with tf.GradientTape() as tape:
                mixer = Mixer(self._architecture, self._split_weights(), keras.ops, dropout)
                loss = self._compute_loss(mixer(windows[index]), targets[index])
            self._adam.apply([tape.gradient(loss, self._vector)], [self._vector])
            return [index + 1]

        tf.while_loop(lambda index: index < _STEPS_PER_CALL, run_step, [0], parallel_iterations=1)

    def _compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the mean squared error, in which missing markers count as 0."""
        is_missing = tf.math.is_nan(targets)
        errors = outputs - tf.where(is_missing, tf.stop_gradient(outputs), targets)
        return tf.reduce_mean(errors**2)


# Tracing takes seconds, so all folds of an evaluation share one trace.
_get_trainer = lru_cache(maxsize=4)(_Trainer)
