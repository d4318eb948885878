"""The paper's KST-Mixer over an array namespace: NumPy runs it, and `keras.ops` trains it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from KSTMixerLib.model.feature_encoder import count_features
from KSTMixerLib.model.windows import WINDOW_FRAMES

Tensor = Any
Layer = tuple[Tensor, Tensor]
Block = tuple[Layer, list[Layer], list[Layer]]
"""The norm, the token MLP and the channel MLP."""

PATCH_FRAMES = 3
PATCH_VALUES = 6
_NORM_EPSILON = 1e-6
# GELU(x) = x (1 + tanh(a x + b x^3)) / 2. With y = a x it is y (1 + tanh(y (1 + c y^2))) / (2 a),
# and both factors fold into the weights on either side.
_GELU_A = math.sqrt(2 / math.pi)
_GELU_C = 0.044715 / _GELU_A**2
# On arrays this small, NumPy's functions cost more to call than to run; its methods do not.
_NUMPY = SimpleNamespace(
    matmul=np.ndarray.dot,
    reshape=np.ndarray.reshape,
    transpose=np.ndarray.transpose,
    **{name: getattr(np, name) for name in ("concatenate", "eye", "full", "sqrt", "tanh")},
)


@dataclass(frozen=True)
class Architecture:
    """Layer sizes; the defaults are the paper's."""

    sensor_slots: int = 6
    markers: int = 12
    channels: int = 9
    blocks: int = 7
    token_units: int = 64
    channel_units: int = 128
    length_units: tuple[int, ...] = (9, 4)
    head_units: tuple[int, ...] = (256, 128)
    linear_head: bool = True

    @property
    def features(self) -> int:
        return count_features(self.sensor_slots)

    @property
    def tokens(self) -> int:
        return 6 * self.sensor_slots * WINDOW_FRAMES // (PATCH_VALUES * PATCH_FRAMES)

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        patch = PATCH_VALUES * PATCH_FRAMES
        shapes: dict[str, tuple[int, ...]] = {
            "patch.kernel": (2, patch, self.channels),
            "patch.bias": (2, 1, self.channels),
        }
        head_inputs = self.tokens * self.channels + self.length_units[-1]
        stacks = {
            "length": (WINDOW_FRAMES, *self.length_units),
            "head": (head_inputs, *self.head_units, 3 * self.markers),
        }
        for block in range(self.blocks):
            shapes[f"norm{block}.gain"] = shapes[f"norm{block}.bias"] = (self.channels,)
            stacks[f"token{block}"] = (self.tokens, self.token_units, self.tokens)
            stacks[f"channel{block}"] = (self.channels, self.channel_units, self.channels)
        for name, sizes in stacks.items():
            for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
                shapes[f"{name}.{layer}.kernel"] = (inputs, outputs)
                shapes[f"{name}.{layer}.bias"] = (outputs,)
        return shapes


class Dropout(Protocol):
    """The dropout layers that training applies."""

    def drop_block_units(self, values: Tensor) -> Tensor: ...
    def drop_branch(self, values: Tensor) -> Tensor: ...
    def drop_head_units(self, values: Tensor) -> Tensor: ...


class Mixer:
    """Maps windows (B, WINDOW_FRAMES, features) to outputs (B, markers, 3)."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, Tensor],
        xp: Any = _NUMPY,
        dropout: Dropout | None = None,
    ) -> None:
        self.architecture, self.weights = architecture, weights
        self._xp, self._dropout = xp, dropout
        channels, has_gelu = architecture.channels, not architecture.linear_head
        # A matrix product takes a mean several times faster than `mean` does on arrays this small.
        self._averaging = xp.full((channels, channels), 1 / channels, dtype="float32")
        self._centering = xp.eye(channels, dtype="float32") - self._averaging
        self._one, self._cubic, self._epsilon = (
            xp.full((), value, dtype="float32") for value in (1.0, _GELU_C, _NORM_EPSILON)
        )
        self._blocks: list[Block] = [
            (
                (weights[f"norm{block}.gain"], weights[f"norm{block}.bias"]),
                self._prepare_layers(f"token{block}", 2, gelu=True),
                self._prepare_layers(f"channel{block}", 2, gelu=True),
            )
            for block in range(architecture.blocks)
        ]
        self._length = self._prepare_layers("length", len(architecture.length_units), has_gelu)
        self._head = self._prepare_layers("head", len(architecture.head_units) + 1, has_gelu)

    def __call__(self, windows: Tensor) -> Tensor:
        xp, shape, dropout = self._xp, self.architecture, self._dropout
        block_dropout, head_dropout = (
            (dropout.drop_block_units, dropout.drop_head_units) if dropout else (None, None)
        )
        tokens = self._embed_patches(windows[:, :, :-1])
        for norm, token_mlp, channel_mlp in self._blocks:
            by_channel = self._transpose_samples(
                self._normalize_tokens(tokens, norm), shape.tokens, shape.channels
            )
            mixed = self._apply_mlp(by_channel, token_mlp, True, block_dropout)
            tokens = self._add_branch(
                tokens, self._transpose_samples(mixed, shape.channels, shape.tokens)
            )
            mixed = self._apply_mlp(
                self._normalize_tokens(tokens, norm), channel_mlp, True, block_dropout
            )
            tokens = self._add_branch(tokens, mixed)
        lengths = self._apply_mlp(windows[:, :, -1], self._length, not shape.linear_head, None)
        flat = xp.reshape(tokens, (-1, shape.tokens * shape.channels))
        joined = xp.concatenate([flat, lengths], axis=1)
        outputs = self._apply_mlp(joined, self._head, not shape.linear_head, head_dropout)
        return xp.reshape(outputs, (-1, shape.markers, 3))

    def _prepare_layers(self, name: str, count: int, gelu: bool) -> list[Layer]:
        layers = []
        for layer in range(count):
            output_scale = _GELU_A if gelu and layer < count - 1 else 1.0
            input_scale = 1 / (2 * _GELU_A) if gelu and layer > 0 else 1.0
            kernel, bias = (self.weights[f"{name}.{layer}.{part}"] for part in ("kernel", "bias"))
            layers.append((kernel * (input_scale * output_scale), bias * output_scale))
        return layers

    def _embed_patches(self, kinematics: Tensor) -> Tensor:
        """Return tokens (B * tokens, channels): projected patches of positions, then directions."""
        xp, shape = self._xp, self.architecture
        spans, pairs = WINDOW_FRAMES // PATCH_FRAMES, shape.sensor_slots // 2
        split = xp.reshape(kinematics, (-1, spans, PATCH_FRAMES, 2, pairs, PATCH_VALUES))
        patches = xp.reshape(
            xp.transpose(split, (0, 3, 1, 4, 2, 5)),
            (-1, 2, spans * pairs, PATCH_FRAMES * PATCH_VALUES),
        )
        tokens = patches @ self.weights["patch.kernel"] + self.weights["patch.bias"]
        return xp.reshape(tokens, (-1, shape.channels))

    def _transpose_samples(self, stacked: Tensor, rows: int, columns: int) -> Tensor:
        """Transpose each sample's matrix in a stack (B * rows, columns)."""
        xp = self._xp
        transposed = xp.transpose(xp.reshape(stacked, (-1, rows, columns)), (0, 2, 1))
        return xp.reshape(transposed, (-1, rows))

    def _normalize_tokens(self, tokens: Tensor, norm: Layer) -> Tensor:
        xp = self._xp
        values = xp.matmul(tokens, self._centering)
        values /= xp.sqrt(xp.matmul(values * values, self._averaging) + self._epsilon)
        values *= norm[0]
        values += norm[1]
        return values

    def _apply_mlp(self, values: Tensor, layers: list[Layer], gelu: bool, drop: Any) -> Tensor:
        # Augmented assignment is in place under NumPy, and an ordinary operation under training.
        xp = self._xp
        for kernel, bias in layers[:-1]:
            values = xp.matmul(values, kernel)
            values += bias
            if gelu:
                gate = values * values
                gate *= self._cubic
                gate += self._one
                gate *= values
                gate = xp.tanh(gate)
                gate += self._one
                values *= gate
            if drop:
                values = drop(values)
        kernel, bias = layers[-1]
        values = xp.matmul(values, kernel)
        values += bias
        return values

    def _add_branch(self, tokens: Tensor, branch: Tensor) -> Tensor:
        return tokens + (self._dropout.drop_branch(branch) if self._dropout else branch)
