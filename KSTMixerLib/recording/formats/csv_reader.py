"""Reading of CSV recordings: KSTMixer's, and plain ones with directions or quaternions."""

import re
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording import columns
from KSTMixerLib.recording.escaping import decode_ascii, encode_ascii
from KSTMixerLib.recording.formats.frame_serialization import make_recording_from_cells
from KSTMixerLib.recording.formats.header_lines import StoredHeader
from KSTMixerLib.recording.formats.ndi_reader import read_ndi_table
from KSTMixerLib.recording.limits import check_tool_count
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.sensor_setup import (
    SensorSetup,
    find_default_sensors,
    get_default_sensor_name,
)
from KSTMixerLib.recording.tables.coordinate_columns import (
    DIRECTION_WIDTH,
    extract_markers,
    find_marker_columns,
    parse_poses,
    validate_time_order,
)
from KSTMixerLib.recording.tables.table_file import Table, open_table
from KSTMixerLib.recording.tables.table_layout import find_ndi_port_columns

_POSITION_SUFFIXES = (("x", "y", "z"), ("tx", "ty", "tz"))
_ORIENTATION_SUFFIXES = (
    columns.POSE_SUFFIXES[3:],
    columns.POSE_SUFFIXES[3:DIRECTION_WIDTH],
    ("qw", "qx", "qy", "qz"),
    ("q0", "qx", "qy", "qz"),
    ("q0", "q1", "q2", "q3"),
)
_POSITION_COLUMN = re.compile(r"(.*[^-_. ])[-_. ]t?x(?:[_ ][(\[]?mm[)\]]?)?", re.IGNORECASE)
_SHORT_SENSOR_NAME = re.compile(r"s(?:ensor)?[-_ ]?0*([1-9]\d?)(?:ToTracker)?", re.IGNORECASE)


def read_csv(path: Path) -> Recording:
    table = open_table(path)
    if find_ndi_port_columns(table.columns):
        return read_ndi_table(table)
    stored = StoredHeader.from_lines(path, table.header.comments)
    if stored.is_kstmixer_header:
        names = column_prefixes = stored.get_strings("tool")
    else:
        column_prefixes = _parse_tool_names(table)
        names = tuple(map(_expand_sensor_name, column_prefixes))
    check_tool_count(path, len(names))
    if len(set(names)) < len(names):
        raise KSTMixerError(f"{path} has two tools of one name. Remove or rename one.")
    header = stored.parse_header(names, find_default_sensors(names) or names or SensorSetup().names)

    tool_columns = [_find_pose_columns(table, name) for name in column_prefixes]
    pose_columns = [column for tool in tool_columns for column in tool]
    text_columns = {
        name: column
        for name in (columns.STATUS_COLUMN, columns.EVENT_COLUMN)
        if (column := table.find_column(name)) is not None
    }
    rows = table.read_rows(
        pose_columns + find_marker_columns(table),
        list(text_columns.values()),
        drop_truncated_row=stored.is_kstmixer_header,
    )
    validate_time_order(rows)
    widths = [len(tool) for tool in tool_columns]
    texts = dict(zip(text_columns, rows.texts, strict=True))
    return make_recording_from_cells(
        header,
        rows.times_s,
        parse_poses(rows, names, widths, has_placeholders=not stored.is_kstmixer_header),
        extract_markers(rows, len(pose_columns)),
        texts.get(columns.STATUS_COLUMN, []),
        texts.get(columns.EVENT_COLUMN, []),
        path.name,
    )


def _parse_tool_names(table: Table) -> tuple[str, ...]:
    """Return the tool names, sorted by number if all have one, else in column order."""
    matches = map(_POSITION_COLUMN.fullmatch, table.columns)
    names = tuple(decode_ascii(match[1]) for match in matches if match)
    if not names:
        raise KSTMixerError(
            f"{table.path} has no sensor columns, such as "
            f"{', '.join(columns.get_pose_columns('s1')[:DIRECTION_WIDTH])}. "
            "Check that it is a recording."
        )
    numbers = {name: re.findall(r"\d{1,9}", name) for name in names}
    if all(numbers.values()):
        return tuple(sorted(names, key=lambda name: list(map(int, numbers[name]))))
    return names


def _expand_sensor_name(name: str) -> str:
    match = _SHORT_SENSOR_NAME.fullmatch(name)
    return get_default_sensor_name(int(match[1])) if match else name


def _find_pose_columns(table: Table, name: str) -> list[int]:
    """Return the indices of a tool's position columns, then those of its orientation."""
    position = _find_column_group(table, name, _POSITION_SUFFIXES)
    return position + _find_column_group(table, name, _ORIENTATION_SUFFIXES)


def _find_column_group(table: Table, name: str, alternatives: Sequence[Sequence[str]]) -> list[int]:
    """Return the columns of the first of `alternatives` whose suffixes the tool `name` all has."""
    incomplete = []
    for suffixes in alternatives:
        found = [_find_tool_column(table, name, suffix) for suffix in suffixes]
        indices = [index for index in found if index is not None]
        if len(indices) == len(suffixes):
            return indices
        incomplete.append((len(indices) / len(suffixes), suffixes[found.index(None)]))
    _, missing_suffix = max(incomplete, key=itemgetter(0))
    raise KSTMixerError(
        f"{table.path} has no column {encode_ascii(name)}_{missing_suffix}. Give each sensor a "
        "position (x, y, z) in mm, and a direction (dx, dy, dz) or a quaternion (qw, qx, qy, qz)."
    )


def _find_tool_column(table: Table, name: str, suffix: str) -> int | None:
    index = table.find_column(f"{encode_ascii(name)}_{suffix}")
    return table.find_column(f"{name}_{suffix}") if index is None else index
