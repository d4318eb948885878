"""The station mixer, written once over an array namespace: NumPy runs it, `keras.ops` trains it.

Activations are (batch, channels, stations). Each block pools the scope's points near every
station, mixes along the colon, and mixes the channels. Vectors are held in each station's own
frame and mixed in the CT's axes, so the network is independent of the colon's pose.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.model.pretrained.features import FEATURE_COUNT, POINT_SET_COUNT, NetworkInputs
from KSTMixerLib.model.pretrained.stations import Tensor, rotate_to_ct, rotate_to_local

FAULT_NAMES = ("registration", "sensor_order", "sensor_axis", "spacing", "colon")
"""The setup faults whose probabilities the network estimates."""
KERNEL_COUNT = 8
BASIS_COUNT = 14
_SETS = POINT_SET_COUNT
_QUERY_VECTORS = 2 * _SETS
_VECTOR_CHANNELS = 3 * (_QUERY_VECTORS + KERNEL_COUNT)
_MIXING_CHANNELS = _VECTOR_CHANNELS + 3 * (_SETS + KERNEL_COUNT)
_OUTPUT_UNIT_MM = 12.0
_OUTPUT_CHANNELS = 14 + len(FAULT_NAMES)
_NULL_MASS = 0.01
"""The pooled mass at which a station counts as having no point nearby."""
_TIP_WINDOW_STATIONS = 2.5
# On arrays this small, NumPy's functions cost more to call than to run; its methods do not.
_NUMPY = SimpleNamespace(
    **{name: getattr(np.ndarray, name) for name in ("argmax", "clip", "max", "reshape", "sum")},
    **{name: getattr(np, name) for name in ("abs", "concatenate", "exp", "log", "sqrt", "tanh")},
    cast=np.ndarray.astype,
    convert_to_tensor=np.asarray,
    stop_gradient=np.asarray,
)


@dataclass(frozen=True)
class StationArchitecture:
    channels: int = 64
    hidden_units: int = 64
    blocks: int = 4

    def get_weight_shapes(self) -> dict[str, tuple[int, int]]:
        """Return each weight's shape; a dense layer's kernel is (outputs, inputs)."""
        layers = {
            "embedding": (self.channels, FEATURE_COUNT),
            "head": (_OUTPUT_CHANNELS, self.channels),
        }
        shapes = {}
        for block in range(self.blocks):
            layers[f"mix_in{block}"] = (_MIXING_CHANNELS, self.channels)
            layers[f"mix_out{block}"] = (self.channels, _MIXING_CHANNELS)
            layers[f"mlp_in{block}"] = (2 * self.hidden_units, self.channels)
            layers[f"mlp_out{block}"] = (self.channels, self.hidden_units)
            shapes[f"basis{block}.coefficients"] = (KERNEL_COUNT, BASIS_COUNT)
        for name, shape in layers.items():
            shapes[f"{name}.kernel"] = shape
            if "_out" not in name:
                shapes[f"{name}.bias"] = (shape[0], 1)
        return shapes


class NetworkOutputs(NamedTuple):
    """Millimeters in the CT's axes, for B frames and K stations."""

    displacements: Tensor
    """(B, 3, K) of the colon from its rest shape."""
    radii_mm: Tensor
    """(B, K) the 90th percentile of the displacement's error."""
    scope_offsets: Tensor
    """(B, 3, K) from each displaced station to the scope; meaningless beyond the tip."""
    registration_offsets: Tensor
    """(B, 3, K) the tracker's reading of each station's position, minus that position."""
    tip_arcs_mm: Tensor
    """(B,) the tip's position along the rest centerline."""
    tip_radii_mm: Tensor
    """(B,) the 90th percentile of that position's error."""
    insertion_mm: Tensor
    """(B,) the length of scope inside the colon."""
    fault_logits: Tensor
    """(B, len(FAULT_NAMES))."""
    tip_logits: Tensor
    """(B, K)."""
    tip_candidates_mm: Tensor
    """(B, K) each station's estimate of `tip_arcs_mm`."""


class StationMixer:
    """The network for colons of `station_count` stations."""

    def __init__(self, weights: Mapping[str, Tensor], station_count: int, xp: Any = _NUMPY) -> None:
        self._weights, self._xp, self._station_count = weights, xp, station_count
        basis = xp.convert_to_tensor(_make_kernel_basis(station_count))
        self._kernels = [
            xp.reshape(weights[f"basis{block}.coefficients"] @ basis, (-1, *2 * [station_count]))
            for block in range(sum(name.startswith("basis") for name in weights))
        ]
        # A matrix product takes a mean several times faster than `mean` does on arrays this small.
        channels = weights["embedding.bias"].shape[0]
        self._averaging = xp.convert_to_tensor(np.full((1, channels), 1 / channels, np.float32))
        self._indices = xp.convert_to_tensor(np.arange(station_count, dtype=np.float32))

    def __call__(self, inputs: NetworkInputs) -> NetworkOutputs:
        tokens = self._apply_dense("embedding", inputs.features)
        for block in range(len(self._kernels)):
            tokens = tokens + self._mix_stations(block, tokens, inputs)
            tokens = tokens + self._mix_channels(block, tokens)
        return self._decode_outputs(
            self._apply_dense("head", self._normalize_tokens(tokens)), inputs
        )

    def _apply_dense(self, name: str, values: Tensor) -> Tensor:
        return self._weights[f"{name}.kernel"] @ values + self._weights[f"{name}.bias"]

    def _normalize_tokens(self, tokens: Tensor) -> Tensor:
        return tokens * (1 / self._xp.sqrt(self._averaging @ (tokens * tokens) + 1e-5))

    def _mix_channels(self, block: int, tokens: Tensor) -> Tensor:
        """Apply a gated MLP, whose products suit geometric quantities."""
        hidden = self._apply_dense(f"mlp_in{block}", self._normalize_tokens(tokens))
        half = hidden.shape[1] // 2
        gated = self._xp.clip(hidden[:, :half], 0.0, 6.0) * hidden[:, half:]
        return self._weights[f"mlp_out{block}.kernel"] @ gated

    def _mix_stations(self, block: int, tokens: Tensor, inputs: NetworkInputs) -> Tensor:
        xp, count = self._xp, self._station_count
        projected = self._apply_dense(f"mix_in{block}", self._normalize_tokens(tokens))
        triples = xp.reshape(projected, (-1, _MIXING_CHANNELS // 3, 3, count))
        vectors, scalars = triples[:, : _VECTOR_CHANNELS // 3], triples[:, _VECTOR_CHANNELS // 3 :]
        vectors = rotate_to_ct(inputs.frames, vectors)
        pooled_vectors, pooled_scalars = self._pool_points(vectors, scalars[:, :_SETS], inputs)
        unmixed = xp.concatenate([vectors[:, _QUERY_VECTORS:], scalars[:, _SETS:]], axis=2)
        mixed = unmixed @ self._kernels[block]
        vectors = xp.concatenate([*pooled_vectors, mixed[:, :, :3]], axis=1)
        results = [rotate_to_local(inputs.frames, vectors), pooled_scalars, mixed[:, :, 3:]]
        flat = xp.reshape(xp.concatenate(results, axis=1), (-1, _MIXING_CHANNELS, count))
        return self._weights[f"mix_out{block}.kernel"] @ flat

    def _pool_points(
        self, vectors: Tensor, scalars: Tensor, inputs: NetworkInputs
    ) -> tuple[list[Tensor], Tensor]:
        """Average each point set under a Gaussian whose center and width the station chooses.

        The weights also favor points of a chosen direction and attributes. Their logarithm is
        bilinear in station and point, so it takes one matrix product.
        """
        xp, positions, tangents = self._xp, inputs.positions[:, None], inputs.frames[:, None, 0]
        centers = positions + vectors[:, :_SETS]
        precisions = xp.exp(2 * xp.tanh(scalars[:, :, :1]))
        scaled_centers = precisions * centers
        constants = -0.5 * xp.sum(scaled_centers * centers, axis=2, keepdims=True) - 2
        directions = 2 * tangents + vectors[:, _SETS:_QUERY_VECTORS]
        queries = [scaled_centers, directions, scalars[:, :, 1:], constants, precisions]
        logits = inputs.keys @ xp.concatenate(queries, axis=2)
        sums = inputs.values @ xp.exp(xp.clip(logits, -30.0, 12.0))
        masses = sums[:, :, -1:] + _NULL_MASS
        means = sums * (1 / masses)
        offsets = means[:, :, :3] - means[:, :, -1:] * positions
        attributes = xp.concatenate([means[:, :, 6:8], 0.3 * xp.log(masses)], axis=2)
        return [2 * offsets, means[:, :, 3:6]], attributes

    def _decode_outputs(self, outputs: Tensor, inputs: NetworkInputs) -> NetworkOutputs:
        xp, count = self._xp, self._station_count
        local = xp.reshape(outputs[:, :9], (-1, 3, 3, count))
        vectors = _OUTPUT_UNIT_MM * rotate_to_ct(inputs.frames, local)
        logits, candidates = 4 * outputs[:, 9], inputs.arcs_mm + _OUTPUT_UNIT_MM * outputs[:, 10]
        # Only the stations around the most probable count, so that two loops are never averaged.
        best = xp.cast(xp.argmax(logits, axis=1), "float32")[:, None]
        window = xp.cast(xp.abs(self._indices - best) < _TIP_WINDOW_STATIONS, "float32")
        weights = window * xp.exp(
            xp.clip(logits - xp.max(logits, axis=1, keepdims=True), -30.0, 0.0)
        )
        weights = weights / xp.sum(weights, axis=1, keepdims=True)
        log_tip_radii = xp.sum(xp.stop_gradient(weights) * outputs[:, 12], axis=1)
        return NetworkOutputs(
            displacements=vectors[:, 0],
            radii_mm=xp.exp(outputs[:, 11] + 2),
            scope_offsets=vectors[:, 1],
            registration_offsets=vectors[:, 2],
            tip_arcs_mm=xp.sum(weights * candidates, axis=1),
            tip_radii_mm=xp.exp(log_tip_radii + 2),
            insertion_mm=xp.sum(outputs[:, 13], axis=1) * inputs.arcs_mm[:, 1],
            fault_logits=xp.sum(outputs[:, 14:], axis=2) / 8 - 3,
            tip_logits=logits,
            tip_candidates_mm=candidates,
        )


@cache
def _make_kernel_basis(count: int) -> Floats:
    """Return (BASIS_COUNT, count^2): shifts, one-sided means, running sums and the global mean."""
    distances = np.arange(count)[:, None] - np.arange(count)
    basis = [distances == shift for shift in (0, 1, -1, 2, -2)]
    for sided in (distances, -distances):
        for width in (2.5, 6.0, 15.0):
            weights = (
                (sided >= 0) * (np.abs(sided) < 4 * width) * np.exp(-0.5 * (sided / width) ** 2)
            )
            basis.append(weights / weights.sum(axis=0))
        basis.append((sided >= 0) / 16)
    basis.append(np.full((count, count), 1 / count))
    return np.array(basis, dtype=np.float32).reshape(BASIS_COUNT, -1)
