"""The pretrained network's loss and training step, on any Keras backend."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.model.pretrained.features import NetworkInputs
from KSTMixerLib.model.pretrained.network import (
    KERNEL_COUNT,
    NetworkOutputs,
    StationArchitecture,
    StationMixer,
)
from KSTMixerLib.model.pretrained.stations import Tensor
from KSTMixerLib.training.pretraining.samples import Targets

ops = keras.ops

RADIUS_QUANTILE = 0.9
WARMUP_STEPS = 200


class Trainer(keras.Model):
    """Holds the weights and the optimizer."""

    def __init__(
        self, initial_weights: Mapping[str, Floats], step_count: int, learning_rate: float
    ) -> None:
        super().__init__()
        self._named_weights = {
            name: self.add_weight(
                values.shape, keras.initializers.Constant(values), name=name.replace(".", "_")
            )
            for name, values in initial_weights.items()
        }
        self.built = True
        warmup_steps = min(WARMUP_STEPS, step_count // 10)
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0, step_count - warmup_steps, warmup_target=learning_rate, warmup_steps=warmup_steps
        )
        # Muon orthogonalizes the hidden matrices' updates, and reaches Adam's loss in fewer steps.
        optimizer = keras.optimizers.Muon(
            schedule,
            weight_decay=0.03,
            adam_weight_decay=0.0,
            global_clipnorm=10.0,
            exclude_layers=["bias", "basis", "head"],
            exclude_embeddings=False,
        )
        self.compile(optimizer=optimizer, jit_compile=True)
        optimizer.build(self.trainable_variables)
        self._step_functions: dict[int, Any] = {}

    def run_step(self, batch: tuple[NetworkInputs, Targets]) -> float:
        """Take one optimizer step, and return the mean loss since `reset_metrics`."""
        # One function per station count: TensorFlow would retrace a shared one with that unknown.
        station_count = batch[0].features.shape[-1]
        self.train_function = self._step_functions.get(station_count)
        loss = self.train_on_batch(batch)
        self._step_functions[station_count] = self.train_function
        return float(loss)

    def call(self, batch: tuple[NetworkInputs, Targets]) -> Tensor:
        inputs, targets = batch
        weights = {name: ops.convert_to_tensor(w) for name, w in self._named_weights.items()}
        outputs = StationMixer(weights, inputs.features.shape[-1], ops)(inputs)
        return compute_loss(outputs, targets, inputs.arcs_mm)

    def compute_loss(self, x: Any, y: Any, y_pred: Tensor, sample_weight: Any = None) -> Tensor:
        return y_pred

    def get_state(self) -> list[Floats]:
        """Return the weights and the optimizer's variables, which include the step count."""
        return [each.numpy() for each in (*self.trainable_variables, *self.optimizer.variables)]

    def set_state(self, state: list[Floats]) -> None:
        variables = (*self.trainable_variables, *self.optimizer.variables)
        for variable, values in zip(variables, state, strict=True):
            variable.assign(values)

    def get_named_weights(self) -> dict[str, Floats]:
        return {name: weight.numpy() for name, weight in self._named_weights.items()}


def sample_initial_weights(
    architecture: StationArchitecture, random: np.random.Generator
) -> dict[str, Floats]:
    """Return weights with which each block starts close to the identity."""
    weights = {}
    for name, shape in architecture.get_weight_shapes().items():
        if name.endswith("bias"):
            weights[name] = np.zeros(shape)
        elif name.startswith("basis"):
            weights[name] = 0.15 * random.normal(size=shape)
            weights[name][np.arange(KERNEL_COUNT), [1, 2, 5, 9, 6, 10, 8, 13]] += 1.0
        else:
            gain = (
                0.1 if name.startswith("head") else 0.4 if "mix_" in name or "_out" in name else 1
            )
            weights[name] = gain * random.normal(size=shape) / np.sqrt(shape[1])
    return {name: values.astype(np.float32) for name, values in weights.items()}


def compute_loss(outputs: NetworkOutputs, targets: Targets, arcs_mm: Tensor) -> Tensor:
    """Return the batch's mean loss, in which the shape's mean error in mm has weight 1."""
    errors = _compute_distances(outputs.displacements, targets.displacements)
    tip_errors = ops.abs(outputs.tip_arcs_mm - targets.tip_arcs_mm)
    to_tip_mm = targets.tip_arcs_mm[:, None] - arcs_mm
    tip_labels = ops.relu(1 - ops.abs(to_tip_mm) / arcs_mm[:, 1:2])
    candidate_errors = ops.abs(outputs.tip_candidates_mm - targets.tip_arcs_mm[:, None])
    scope_errors = _compute_distances(outputs.scope_offsets, targets.scope_offsets)
    shape_losses = (
        ops.mean(errors + _compute_quantile_loss(outputs.radii_mm, errors), axis=1)
        + 0.2 * ops.mean(scope_errors * ops.cast(to_tip_mm > -arcs_mm[:, 1:2], "float32"), axis=1)
        + ops.sum(
            tip_labels * (0.05 * candidate_errors - 0.4 * ops.log_softmax(outputs.tip_logits)), 1
        )
        + 0.08 * ops.minimum(tip_errors, 30.0)
        + 0.3 * _compute_quantile_loss(outputs.tip_radii_mm, tip_errors)
        + 0.008 * ops.abs(outputs.insertion_mm - targets.insertion_mm)
    )
    offset_errors = _compute_distances(outputs.registration_offsets, targets.registration_offsets)
    fault_losses = ops.binary_crossentropy(
        targets.fault_probabilities, outputs.fault_logits, from_logits=True
    )
    is_rigid_fault = ops.cast(targets.shape_weights > 0, "float32")
    setup_losses = 0.1 * is_rigid_fault * ops.mean(offset_errors, axis=1) + ops.sum(fault_losses, 1)
    return ops.mean(targets.shape_weights * shape_losses + setup_losses)


def _compute_distances(estimates: Tensor, truths: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(estimates - truths), axis=1) + 0.01)


def _compute_quantile_loss(radii: Tensor, errors: Tensor) -> Tensor:
    """Return the pinball loss on logarithms, whose minimum is the errors' `RADIUS_QUANTILE`."""
    excess = ops.log(ops.stop_gradient(errors) + 1e-3) - ops.log(radii)
    return 2 * ops.maximum(RADIUS_QUANTILE * excess, (RADIUS_QUANTILE - 1) * excess)
