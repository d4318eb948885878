"""Formatting of KSTMixer's CSV recordings."""

import csv
import io
from collections.abc import Iterator, Sequence

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.recording import columns
from KSTMixerLib.recording.escaping import encode_cell
from KSTMixerLib.recording.formats.frame_serialization import (
    group_events_by_frame,
    mask_incomplete_groups,
)
from KSTMixerLib.recording.formats.header_lines import format_header_lines
from KSTMixerLib.recording.recording import Recording, RecordingHeader

_TIME_FORMAT = "%.6f"
_POINT_FORMAT = ",%.4f" * 3
# Seven decimals keep a sensor that is meters from its reference tool within 0.001 mm.
_POSE_FORMAT = _POINT_FORMAT + ",%.7f" * 9
_FRAMES_PER_BATCH = 2000


def format_csv_header(header: RecordingHeader, marker_count: int) -> str:
    """Return the `#` lines and the header row."""
    names = [
        columns.TIME_COLUMN,
        *(column for tool in header.tool_names for column in columns.get_pose_columns(tool)),
        *columns.get_marker_columns(marker_count),
        columns.STATUS_COLUMN,
        columns.EVENT_COLUMN,
    ]
    return "".join(f"# {line}\n" for line in format_header_lines(header)) + ",".join(names) + "\n"


def format_number_rows(times_s: Floats, markers: Floats, poses: Floats | None = None) -> list[str]:
    """Return one row per frame of time, poses (T, K, 4, 4) and markers (T, M, 3); NaN is blank."""
    groups, row_format = [mask_incomplete_groups(markers)], _POINT_FORMAT * markers.shape[1]
    if poses is not None:
        groups.insert(
            0, mask_incomplete_groups(poses[..., columns.POSE_ROWS, columns.POSE_COLUMNS])
        )
        row_format = _POSE_FORMAT * poses.shape[1] + row_format
    row_format = _TIME_FORMAT + row_format
    flat = [group.reshape(len(group), group.shape[1] * group.shape[2]) for group in groups]
    return [
        (row_format % tuple(row.tolist())).replace("nan", "")
        for row in np.column_stack([times_s, *flat])
    ]


def format_row_start(numbers: str, status: str) -> str:
    """Return a row up to its event cell, which is last so that events can be appended."""
    return f"{numbers},{_format_text_cell([status]) if status else ''},"


def format_row_end(events: Sequence[str]) -> str:
    return f"{_format_text_cell(events)}\n"


def format_recording(recording: Recording) -> Iterator[str]:
    """Yield the text of the CSV file in chunks."""
    markers = np.empty((len(recording), 0, 3)) if recording.markers is None else recording.markers
    statuses, events = recording.statuses or [""] * len(recording), group_events_by_frame(recording)
    yield format_csv_header(recording.header, markers.shape[1])
    for start in range(0, len(recording), _FRAMES_PER_BATCH):
        batch = slice(start, start + _FRAMES_PER_BATCH)
        rows = format_number_rows(recording.times_s[batch], markers[batch], recording.poses[batch])
        for frame, numbers in enumerate(rows, start):
            yield format_row_start(numbers, statuses[frame]) + format_row_end(events.get(frame, ()))


def _format_text_cell(texts: Sequence[str]) -> str:
    """Return `texts` as one CSV cell, also quoted for readers that split at semicolons."""
    cell = encode_cell(texts)
    text = io.StringIO()
    if cell:
        writer = csv.writer(
            text, quoting=csv.QUOTE_ALL if ";" in cell else csv.QUOTE_MINIMAL, lineterminator=""
        )
        writer.writerow([cell])
    return text.getvalue()
