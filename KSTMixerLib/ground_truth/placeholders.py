"""Detection of values that a capture system writes in place of a hidden marker's position."""

import numpy as np
from scipy.spatial import KDTree

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.ground_truth.marker_table import MarkerTable

SENTINEL_COORDINATES = (0, -1, 99, -99, 999, -999, 1000, -1000)
"""Common placeholders that are also within the range of measured coordinates."""
MAX_COORDINATE_MM = 9000.0
MAX_DISPLACEMENT_MM = 250.0
"""Distance from a marker's median position beyond which a position cannot be a measurement."""
MAX_SENTINEL_GAP_MM = 15.0
"""A sentinel this close to a measured position of the same marker is itself a measurement."""


def is_invalid_position(positions: Floats) -> Bools:
    """Return which positions (..., 3) have three equal coordinates or one that is out of range.

    This needs no other row, so it also applies to a live stream.
    """
    is_uniform = (positions == positions[..., :1]).all(axis=-1)
    return np.asarray(is_uniform | (np.abs(positions) > MAX_COORDINATE_MM).any(axis=-1))


def remove_placeholders(table: MarkerTable) -> tuple[MarkerTable, list[str]]:
    """Return `table` with NaN for its placeholders, and a message if it has any."""
    positions = table.positions
    is_placeholder = np.zeros(positions.shape[:2], dtype=bool)
    for index in range(positions.shape[1]):
        is_present = ~np.isnan(positions[:, index]).any(axis=1)
        is_placeholder[is_present, index] = _find_marker_placeholders(positions[is_present, index])
    # Without any measurement the cause is the table's unit or origin, which other checks name.
    if not is_placeholder.any() or (is_placeholder | np.isnan(positions[..., 0])).mean() > 0.99:
        return table, []
    example = ", ".join(f"{value:g}" for value in positions[is_placeholder][0])
    message = (
        f"Treated {is_placeholder.sum():,} placeholder or out-of-range positions, such as "
        f"({example}), as hidden markers."
    )
    cleaned = np.where(is_placeholder[..., None], np.nan, positions)
    return MarkerTable(table.times_s, cleaned), [message]


def _find_marker_placeholders(positions: Floats) -> Bools:
    is_invalid = is_invalid_position(positions)
    if is_invalid.all():
        return is_invalid
    is_sentinel = is_invalid | np.isin(positions, SENTINEL_COORDINATES).any(axis=1)
    if is_sentinel.all():  # A constant coordinate, such as a marker in the plane z = 0.
        is_sentinel = is_invalid
    measured = positions[~is_sentinel]
    bounded = np.clip(positions, -2 * MAX_COORDINATE_MM, 2 * MAX_COORDINATE_MM)
    is_placeholder = compute_norms(bounded - np.median(measured, axis=0)) > MAX_DISPLACEMENT_MM
    if is_sentinel.any():
        gaps_mm, _ = KDTree(np.unique(measured, axis=0)).query(bounded[is_sentinel])
        is_placeholder[is_sentinel] |= gaps_mm > MAX_SENTINEL_GAP_MM
    return is_placeholder
