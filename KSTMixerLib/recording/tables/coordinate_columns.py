"""Extraction of tool poses and marker positions from a table's number columns."""

import re
from collections.abc import Sequence

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import MARKER_COUNT_LIMITS
from KSTMixerLib.geometry.transforms import compute_norms, make_poses, make_rigid_transform
from KSTMixerLib.recording import columns
from KSTMixerLib.recording.tables.table_file import Rows, Table

DIRECTION_WIDTH = 6
QUATERNION_WIDTH = 7
_QUATERNION_NORM_TOLERANCE = 0.05
_MIN_PLACEHOLDER_MM = 999.0
_MAX_MARKERS = MARKER_COUNT_LIMITS[1]
_MARKER_KEY = re.compile(r"m(?:arker)?(\d{1,6})([a-z])")


def validate_time_order(rows: Rows) -> None:
    rows.validate_rows(
        np.diff(rows.times_s, prepend=-np.inf) < 0,
        "is earlier than the row above it. Sort the rows by time, with one run to a file",
    )


def parse_poses(
    rows: Rows, names: Sequence[str], widths: Sequence[int], has_placeholders: bool
) -> Floats:
    """Return poses (T, K, 4, 4), NaN where a tool is lost.

    Tool k has the next `widths[k]` number columns: its position, then a direction (6), a
    quaternion with the scalar first (7) or the remaining `POSE_SUFFIXES` (12). With
    `has_placeholders`, values that other programs log for a lost tool count as blank.
    """
    poses = np.full((len(rows.times_s), len(names), 4, 4), np.nan)
    start = 0
    for tool, (name, width) in enumerate(zip(names, widths, strict=True)):
        numbers = rows.numbers[:, start : start + width].copy()
        start += width
        if has_placeholders:
            numbers[_find_placeholders(numbers)] = np.nan
        rows.check_not_partly_blank(numbers, repr(name))
        is_tracked = ~np.isnan(numbers[:, 0])
        if width == QUATERNION_WIDTH:
            rows.validate_rows(
                np.abs(compute_norms(numbers[:, 3:]) - 1) > _QUATERNION_NORM_TOLERANCE,
                f"gives {name!r} a quaternion whose norm is not 1. Check its four columns",
            )
        elif has_placeholders or width == DIRECTION_WIDTH:
            error_message = f"gives {name!r} no direction. Leave a lost sensor's cells blank"
            rows.validate_rows(~numbers[:, 3:6].any(axis=1), error_message)
        if is_tracked.any():
            poses[is_tracked, tool] = _convert_to_poses(numbers[is_tracked])
    return poses


def _find_placeholders(numbers: Floats) -> Bools:
    """Return which rows (T,) are the origin without a rotation, or one value such as -9999."""
    positions = numbers[:, :3]
    orientations = numbers[:, 3 : 7 if numbers.shape[1] == QUATERNION_WIDTH else 6]
    is_unrotated = np.count_nonzero(np.nan_to_num(orientations), axis=1) <= 1
    is_constant = (positions == positions[:, :1]).all(axis=1)
    is_origin = positions[:, 0] == 0
    is_far = np.abs(positions[:, 0]) >= _MIN_PLACEHOLDER_MM
    return np.asarray(is_constant & (is_far | (is_origin & is_unrotated)))


def _convert_to_poses(numbers: Floats) -> Floats:
    if numbers.shape[1] == DIRECTION_WIDTH:
        return make_poses(numbers[:, :3], numbers[:, 3:])
    if numbers.shape[1] == QUATERNION_WIDTH:
        from scipy.spatial.transform import Rotation

        rotations = Rotation.from_quat(numbers[:, [4, 5, 6, 3]]).as_matrix()
        return make_rigid_transform(rotations, numbers[:, :3])
    poses = np.tile(np.eye(4), (len(numbers), 1, 1))
    poses[:, columns.POSE_ROWS, columns.POSE_COLUMNS] = numbers
    return poses


def find_marker_columns(table: Table, axes: str = "ras") -> list[int]:
    """Return three column indices per marker, in order; empty if no marker has these `axes`."""
    column_indices: dict[tuple[int, str], int] = {}
    for column, key in enumerate(table.keys):
        if (match := _MARKER_KEY.fullmatch(key)) and match[2] in axes:
            number, axis = int(match[1]), match[2]
            if not 1 <= number <= _MAX_MARKERS:
                raise KSTMixerError(
                    f"{table.path} has a marker {number}. Number them from 1, at the cecum, to at "
                    f"most {_MAX_MARKERS}."
                )
            if column_indices.setdefault((number, axis), column) != column:
                raise KSTMixerError(
                    f"{table.path} has the column {table.columns[column]} twice. Remove one."
                )
    count = max((number for number, _ in column_indices), default=0)
    expected_keys = [(number, axis) for number in range(1, count + 1) for axis in axes]
    for number, axis in expected_keys:
        if (number, axis) not in column_indices:
            raise KSTMixerError(
                f"{table.path} has {count} markers but no column m{number:02d}_{axis}. Add it; "
                "its cells may be blank."
            )
    return [column_indices[key] for key in expected_keys]


def extract_markers(rows: Rows, first_column: int = 0) -> Floats:
    """Return markers (T, M, 3) from the number columns that start at `first_column`."""
    markers = rows.numbers[:, first_column:].reshape(len(rows.times_s), -1, 3).copy()
    for index in range(markers.shape[1]):
        rows.check_not_partly_blank(markers[:, index], f"marker {index + 1}")
    return markers
