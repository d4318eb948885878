"""The network's tokens: stations, evenly spaced along the rest centerline.

Arrays have a leading batch axis, of length 1 for a single colon, and the station index last.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import STATION_GAP_MM, Colon
from KSTMixerLib.geometry.transforms import compute_norms, normalize_vectors

type Tensor = Any
"""An array of NumPy or of a Keras backend."""

_NEIGHBOR_OFFSETS_MM = (-26.0, -13.0, 13.0, 26.0)
_SMOOTHING_WIDTHS_MM = (20.0, 45.0, 100.0)
_SEGMENT_KNOTS = np.arange(0.0, 4.5, 0.5)


@dataclass(frozen=True, eq=False)
class Stations:
    """B colons at rest, each sampled at K stations. Positions are relative to `origins`."""

    origins: Floats
    """(B, 3) the centroid of the stations, in the CT."""
    arcs_mm: Floats
    """(B, K)."""
    positions: Floats
    """(B, 3, K)."""
    frames: Floats
    """(B, 3, 3, K): each station's tangent, normal and binormal."""
    scalars: Floats
    """(B, S, K) features."""
    vectors: Floats
    """(B, V, 3, K) features, in the CT's axes."""

    @classmethod
    def from_colon(cls, colon: Colon) -> Self:
        arcs = colon.station_arcs_mm
        points = colon.interpolate_centerline(arcs)
        origin, frames = points.mean(axis=0), _compute_frames(colon, arcs)
        vectors = _compute_vector_features(colon, arcs, frames[:, 0])
        arrays = (
            arcs,
            (points - origin).T,
            frames.transpose(1, 2, 0),
            _compute_scalar_features(colon, arcs),
            vectors.transpose(0, 2, 1),
        )
        return cls(origin[None], *(np.ascontiguousarray(a[None], np.float32) for a in arrays))

    @cached_property
    def features(self) -> Floats:
        """(B, S + 3 V, K), with the vectors in each station's frame."""
        local = rotate_to_local(self.frames, self.vectors)
        return np.concatenate([self.scalars, local.reshape(len(local), -1, local.shape[-1])], 1)


def rotate_to_local(frames: Tensor, vectors: Tensor) -> Tensor:
    """Return `vectors` (B, V, 3, K) in the axes of the stations' `frames` (B, 3, 3, K)."""
    first, second, third = (frames[:, None, :, i] * vectors[:, :, i : i + 1] for i in range(3))
    return first + second + third


def rotate_to_ct(frames: Tensor, vectors: Tensor) -> Tensor:
    """Invert `rotate_to_local`."""
    first, second, third = (frames[:, None, i] * vectors[:, :, i : i + 1] for i in range(3))
    return first + second + third


def _compute_frames(colon: Colon, arcs_mm: Floats) -> Floats:
    """Return parallel-transport frames (K, 3, 3) that rotate with the colon."""
    centerline = curves.smooth_points(colon.centerline, 2.0)
    # The first normal points to the centroid, so no estimate depends on the CT's axes.
    to_centroid = centerline.mean(axis=0) - centerline[0]
    normals = curves.compute_transport_normals(centerline, to_centroid)
    dense = curves.compute_tangents(centerline), normals
    tangents, normals = (curves.interpolate_points(each, arcs_mm, colon.arcs_mm) for each in dense)
    tangents = normalize_vectors(tangents)
    binormals = normalize_vectors(np.cross(tangents, normals))
    return np.stack([tangents, np.cross(binormals, tangents), binormals], axis=1)


def _compute_vector_features(colon: Colon, arcs_mm: Floats, tangents: Floats) -> Floats:
    """Return (V, K, 3): the centerline's bends at several scales, the centroid and the anus."""
    points = colon.interpolate_centerline(arcs_mm)
    vectors = [
        2
        * (colon.interpolate_centerline(arcs_mm + offset) - points - offset * tangents)
        / abs(offset)
        for offset in _NEIGHBOR_OFFSETS_MM
    ]
    for width in _SMOOTHING_WIDTHS_MM:
        weights = np.exp(-0.5 * ((arcs_mm[:, None] - colon.arcs_mm) / width) ** 2)
        smoothed = weights @ colon.centerline / weights.sum(axis=1, keepdims=True)
        vectors.append((smoothed - points) / (0.3 * width))
    to_anus = colon.anus - points
    vectors += [
        (points.mean(axis=0) - points) / 120,
        to_anus / (compute_norms(to_anus)[:, None] + 100),
    ]
    return np.array(vectors)


def _compute_scalar_features(colon: Colon, arcs_mm: Floats) -> Floats:
    """Return (S, K): distances to the ends, the lumen's radius and the anatomical segment."""
    segments = np.minimum(colon.get_segment_positions(arcs_mm), _SEGMENT_KNOTS[-1])
    radii = curves.smooth_points(colon.radii_mm[:, None], 2.0)[:, 0]
    constants = (arcs_mm[1] / STATION_GAP_MM - 1, colon.length_mm / 1000 - 1.2, 1 - colon.traced)
    return np.array(
        [
            np.exp((arcs_mm - colon.length_mm) / 100),
            np.exp(-arcs_mm / 60),
            np.exp(-arcs_mm / 400),
            np.interp(arcs_mm, colon.arcs_mm, radii) / 10 - 1.7,
            *np.maximum(1 - 2 * np.abs(segments - _SEGMENT_KNOTS[:, None]), 0.0),
            *np.outer(constants, np.ones_like(arcs_mm)),
        ]
    )
