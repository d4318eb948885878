"""Reading the CSV export of NDI's tracking software, which has one group of columns per tool."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.limits import check_tool_count
from KSTMixerLib.recording.recording import Recording, RecordingHeader
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.recording.tables.coordinate_columns import (
    QUATERNION_WIDTH,
    parse_poses,
    validate_time_order,
)
from KSTMixerLib.recording.tables.table_file import Rows, Table
from KSTMixerLib.recording.tables.table_layout import find_ndi_port_columns

_POSE_KEYS = ("tx", "ty", "tz", "q0", "qx", "qy", "qz")
_AURORA_RATE_HZ = 40
_AURORA_FRAME_INCREMENT = 8


def read_ndi_table(table: Table) -> Recording:
    """Return the recording, with the tools as sensors in column order."""
    port_columns = find_ndi_port_columns(table.columns)
    check_tool_count(table.path, len(port_columns))
    groups = [range(*bounds) for bounds in pairwise([*port_columns, len(table.columns)])]
    rows = table.read_rows(
        [_find_column(table, group, key) for group in groups for key in _POSE_KEYS],
        [*port_columns, *(_find_column(table, group, "state") for group in groups)],
    )
    ports, states = rows.texts[: len(groups)], rows.texts[len(groups) :]
    for tool, (port_cells, state_cells) in enumerate(zip(ports, states, strict=True)):
        is_lost = np.array([state.upper() != "OK" for state in state_cells])
        rows.numbers[is_lost, tool * QUATERNION_WIDTH : (tool + 1) * QUATERNION_WIDTH] = np.nan
        rows.validate_rows(
            np.array([cell not in ("", port_cells[0]) for cell in port_cells]),
            f"has another port than the first row in column {port_columns[tool] + 1}. "
            "Export one row per frame, with the same tools throughout",
        )
    names = _get_tool_names(table, port_columns, ports)
    validate_time_order(rows)
    notes = ""
    if table.keys[table.header.time_column.index] == "frame":
        frames_per_second = _infer_frames_per_second(rows)
        rows = replace(rows, times_s=(rows.times_s - rows.times_s[0]) / frames_per_second)
        notes = f"Times assume an Aurora: {frames_per_second} frame numbers per second."
    poses = parse_poses(rows, names, [QUATERNION_WIDTH] * len(names), has_placeholders=True)
    header = RecordingHeader(names, SensorSetup(names), notes=notes)
    return Recording(header, rows.times_s, poses, name=table.path.name)


def _find_column(table: Table, group: range, key: str) -> int:
    """Return the first column of `group` with `key`; later ones belong to optical markers."""
    for index in group:
        if table.keys[index] == key:
            return index
    raise KSTMixerError(
        f"{table.path} has no column {key.title()} for {table.columns[group.start]!r}. "
        "Export it with rotations as quaternions."
    )


def _get_tool_names(
    table: Table, port_columns: list[int], ports: list[list[str]]
) -> tuple[str, ...]:
    """Return names such as "Port 0x0A", from the header or else from the first row."""
    header_cells = [table.columns[index] for index in port_columns]
    row_cells = [f"Port {cells[0].removeprefix('Port').strip()}" for cells in ports]
    for cells in (header_cells, row_cells):
        names = tuple(cell.partition(":")[0].strip() for cell in cells)
        if len(set(names)) == len(names):
            return names
    raise KSTMixerError(f"{table.path} has two tools on one port. Rename one in the header.")


def _infer_frames_per_second(rows: Rows) -> int:
    """Return the rate of the frame numbers in `rows.times_s`, for an export without times."""
    steps = np.diff(np.unique(rows.times_s))
    if not (steps % _AURORA_FRAME_INCREMENT).any():
        return _AURORA_RATE_HZ * _AURORA_FRAME_INCREMENT
    if steps.min() == 1:
        return _AURORA_RATE_HZ
    raise KSTMixerError(
        f"{rows.path} has no time column, and its frame numbers rise by {np.median(steps):g}, so "
        "their rate is unknown. Add a time_s column."
    )
