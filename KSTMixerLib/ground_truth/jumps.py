"""Detection of marker displacements that are too fast for a colon, for manual review."""

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.geometry.transforms import compute_norms

NOISE_MM = 20.0
SPEED_MM_PER_S = 30.0
COMPARISON_LAG_S = 0.15
"""Spans the several tracker frames over which interpolation spreads a slow camera's jump."""


def flag_jumps(times_s: Floats, markers: Floats) -> Bools:
    """Return where `markers` (T, M, 3) jump, as (T, M); the return after a spike is excluded."""
    flags = np.zeros(markers.shape[:2], dtype=bool)
    for index in range(markers.shape[1]):
        is_visible = ~np.isnan(markers[:, index, 0])
        flags[is_visible, index] = _flag_marker_jumps(
            times_s[is_visible], markers[is_visible, index]
        )
    return flags


def _flag_marker_jumps(times_s: Floats, positions: Floats) -> Bools:
    def is_far_from(rows: Ints) -> Bools:
        max_distance_mm = NOISE_MM + SPEED_MM_PER_S * (times_s - times_s[rows])
        return compute_norms(positions - positions[rows]) > max_distance_mm

    earlier_rows = np.maximum(
        np.searchsorted(times_s, times_s - COMPARISON_LAG_S, side="right") - 1, 0
    )
    jumped = is_far_from(earlier_rows)
    returned = jumped[earlier_rows] & ~is_far_from(earlier_rows[earlier_rows])
    return jumped & ~returned
