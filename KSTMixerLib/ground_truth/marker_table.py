"""Tables of measured marker positions: reading, writing and resampling."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file, write_chunks
from KSTMixerLib.recording.columns import TIME_COLUMN, get_marker_columns
from KSTMixerLib.recording.formats.csv_writer import format_number_rows
from KSTMixerLib.recording.limits import MAX_TEXT_BYTES
from KSTMixerLib.recording.tables.coordinate_columns import extract_markers, find_marker_columns
from KSTMixerLib.recording.tables.table_file import open_table

_ESTIMATES_COLUMN = "tip_arc_mm"
"""Identifies an estimates file, which also has marker columns. Spreadsheets may drop comments."""
TIME_TOLERANCE_S = 0.001
"""Times that differ by at most this are equal up to rounding."""
MIN_INTERPOLATED_GAP_S = 0.11
MAX_INTERPOLATED_STEPS = 1.75
_STEPS_FOR_LOCAL_RATE = 9


@dataclass(frozen=True, eq=False)
class MarkerTable:
    times_s: Floats
    """(T,) non-decreasing seconds, on the camera's clock."""
    positions: Floats
    """(T, M, 3) millimeters, cecum first; NaN where a marker is hidden."""


def compute_median_positions(positions: Floats) -> tuple[Ints, Floats]:
    """Return indices (K,) and medians (K, 3) of the markers visible in `positions` (T, M, 3)."""
    indices = np.flatnonzero(~np.isnan(positions[..., 0]).all(axis=0))
    if not len(indices):
        return indices, np.empty((0, 3))
    return indices, np.nanmedian(positions[:, indices], axis=0)


def read_marker_table(path: Path) -> MarkerTable:
    """Read a table with rows in any order, and columns that end in r, a, s or in x, y, z."""
    require_file(path, "marker table", MAX_TEXT_BYTES)
    table = open_table(path)
    if table.find_column(_ESTIMATES_COLUMN) is not None:
        raise KSTMixerError(
            f"{path} holds a model's estimates, not ground truth. Give measured markers."
        )
    columns = find_marker_columns(table) or find_marker_columns(table, "xyz")
    if not columns:
        raise KSTMixerError(
            f"{path} has no marker columns. Name them {', '.join(get_marker_columns(2))} and so on."
        )
    rows = table.read_rows(columns)
    order = np.argsort(rows.times_s, kind="stable")
    positions = extract_markers(rows)[order]
    positions[~positions.any(axis=-1)] = np.nan  # Depth cameras report a hole as the origin.
    return MarkerTable(rows.times_s[order], positions)


def write_marker_table(table: MarkerTable, path: Path) -> None:
    header = ",".join([TIME_COLUMN, *get_marker_columns(table.positions.shape[1])])
    write_chunks(
        path, (f"{row}\n" for row in [header, *format_number_rows(table.times_s, table.positions)])
    )


def resample_markers(table: MarkerTable, times_s: Floats) -> Floats:
    """Return the markers (T, M, 3) at `times_s` by linear interpolation between rows.

    They are NaN next to a blank, across missing rows and outside the table's time range.
    """
    row_times_s = table.times_s
    steps = np.diff(row_times_s)
    median_step = np.median(steps[steps > 0]) if steps.any() else np.inf
    after = np.minimum(np.searchsorted(row_times_s, times_s), len(row_times_s) - 1)
    before = np.maximum(after - 1, 0)
    span = row_times_s[after] - row_times_s[before]
    fractions = np.clip((times_s - row_times_s[before]) / np.where(span > 0, span, 1.0), 0.0, 1.0)
    markers = table.positions[before]
    markers += fractions[:, None, None] * (table.positions[after] - markers)

    local_steps = median_filter(np.append(0.0, steps), _STEPS_FOR_LOCAL_RATE, mode="mirror")
    max_span = MAX_INTERPOLATED_STEPS * np.maximum(local_steps[after], median_step)
    is_gap = span > np.maximum(max_span, MIN_INTERPOLATED_GAP_S)
    markers[is_gap | (times_s < row_times_s[0]) | (times_s > row_times_s[-1])] = np.nan

    nearest = np.where(fractions < 0.5, before, after)
    is_on_row = np.abs(row_times_s[nearest] - times_s) <= min(TIME_TOLERANCE_S, median_step / 4)
    markers[is_on_row] = table.positions[nearest[is_on_row]]
    return markers
