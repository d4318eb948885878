"""Interpolates the scope between its sensors, from their positions and directions."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_norms

_MAX_BEND_RAD = 2.0
_POINTS_PER_GAP = 16
_S = np.linspace(0.0, 1.0, _POINTS_PER_GAP, endpoint=False)[:, None]
_HERMITE_BASIS = np.hstack(
    [2 * _S**3 - 3 * _S**2 + 1, 3 * _S**2 - 2 * _S**3, _S**3 - 2 * _S**2 + _S, _S**3 - _S**2]
)


def compute_arc_chord_ratio(cosines: Floats) -> Floats:
    """Return arc length over chord length for circular arcs that meet the chord at `cosines`."""
    angles = np.arccos(np.minimum(np.maximum(cosines, np.cos(_MAX_BEND_RAD)), 1.0 - 1e-9))
    return angles / np.sin(angles)


def compute_neighbor_arcs(positions: Floats, directions: Floats) -> Floats:
    """Return the arc lengths (..., N - 1) in mm between neighboring sensors (..., N, 3)."""
    chords = positions[..., :-1, :] - positions[..., 1:, :]
    lengths = compute_norms(chords)
    mean_directions = (directions[..., :-1, :] + directions[..., 1:, :]) / 2
    return lengths * compute_arc_chord_ratio(
        np.vecdot(mean_directions, chords) / np.maximum(lengths, 1e-9)
    )


def interpolate_scope_curve(
    positions: Floats, directions: Floats, offsets_mm: Floats | None = None
) -> Floats:
    """Return a dense curve (P, 3), tip first, through the sensors (N, 3) that are present.

    Given `offsets_mm` (N,), each sensor's distance behind the first, the curve bends to approximate
    those arc lengths.
    """
    present = ~np.isnan(positions[:, 0])
    positions, directions = positions[present], directions[present]
    if offsets_mm is None:
        arcs = compute_neighbor_arcs(positions, directions)[:, None]
    else:
        chords = compute_norms(positions[1:] - positions[:-1])
        excess_mm = np.diff(offsets_mm[present]) - chords
        arcs = (chords + np.minimum(np.maximum(2 * excess_mm, 0.0), chords))[:, None]
    ends = [positions[:-1], positions[1:], -directions[:-1] * arcs, -directions[1:] * arcs]
    return np.concatenate(
        [(_HERMITE_BASIS @ np.stack(ends, axis=1)).reshape(-1, 3), positions[-1:]]
    )
