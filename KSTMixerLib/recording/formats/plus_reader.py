"""Reading of tracked poses from sequence files, as PLUS, Slicer and ITK write them.

The image data after the header is never read.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording import limits
from KSTMixerLib.recording.escaping import decode_ascii
from KSTMixerLib.recording.formats.frame_serialization import (
    make_recording_from_cells,
    mask_incomplete_groups,
)
from KSTMixerLib.recording.formats.header_lines import StoredHeader
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.sensor_setup import SensorSetup, find_default_sensors
from KSTMixerLib.recording.tables.number_parser import parse_number_lists
from KSTMixerLib.recording.tables.time_column import infer_unix_time_unit

HEADER_FIELD = "KSTMixerHeader"
MARKER_FIELD = "KSTMixerMarker"
STATE_FIELD = "KSTMixerState"
EVENT_FIELD = "KSTMixerEvent"

_FRAME_KEY = re.compile(r"Seq_Frame(\d{1,9})_(.+)", re.IGNORECASE)
_TRANSFORM_KEY = re.compile(r"(.*)Transform(_?Status)?", re.IGNORECASE)
_VALID_STATUSES = ("OK", "VALID", "TRUE")
_LAST_MATRIX_ROW = [0.0, 0.0, 0.0, 1.0]
_MARKER_KEY = re.compile(MARKER_FIELD + r"(0[1-9]|[1-9]\d)")
_MAX_OTHER_LINES = 20_000


@dataclass
class _Series:
    """The values of one numeric field, with the rows that have it."""

    rows: "array[int]" = field(default_factory=lambda: array("q"))
    numbers: "array[float]" = field(default_factory=lambda: array("d"))

    def copy_to(self, values: Floats) -> None:
        """Set the rows of `values` (T, n) that the field has."""
        if self.rows:
            values[self.rows] = mask_incomplete_groups(
                np.reshape(self.numbers, (len(self.rows), -1))
            )


class _Fields:
    """Accumulates a header's fields. A row is a frame, in order of appearance."""

    def __init__(self) -> None:
        self.rows: dict[int, int] = {}
        self.header_lines: list[str] = []
        self.times = _Series()
        self.unfiltered_times = _Series()
        self.poses: defaultdict[str, _Series] = defaultdict(_Series)
        self.invalid_rows: defaultdict[str, list[int]] = defaultdict(list)
        self.markers: defaultdict[int, _Series] = defaultdict(_Series)
        self.texts: dict[str, dict[int, str]] = {STATE_FIELD: {}, EVENT_FIELD: {}}

    def add_field(self, key: str, value: str) -> None:
        if key.startswith(HEADER_FIELD):
            self.header_lines.append(value)
        elif match := _FRAME_KEY.fullmatch(key):
            self._add_frame_field(
                self.rows.setdefault(int(match[1]), len(self.rows)), match[2], value
            )

    def _add_frame_field(self, row: int, name: str, value: str) -> None:
        if transform := _TRANSFORM_KEY.fullmatch(name):
            tool_name = transform[1] or "Transform"
            if not transform[2]:
                _add_numbers(self.poses[tool_name], row, value, 16)
            elif value.upper() not in _VALID_STATUSES:
                self.invalid_rows[tool_name].append(row)
        elif name.lower() == "timestamp":
            _add_numbers(self.times, row, value, 1)
        elif name.lower() == "unfilteredtimestamp":
            _add_numbers(self.unfiltered_times, row, value, 1)
        elif name in self.texts:
            self.texts[name][row] = value
        elif marker := _MARKER_KEY.fullmatch(name):
            _add_numbers(self.markers[int(marker[1])], row, value, 3)


def read_plus(path: Path) -> Recording:
    fields = _Fields()
    for key, value in _read_header_fields(path):
        fields.add_field(key, value)
    if not fields.rows:
        raise _make_format_error(path)
    count, marker_count = len(fields.rows), max(fields.markers, default=0)
    limits.check_tool_count(path, len(fields.poses))
    limits.check_value_density(path, count * (16 * len(fields.poses) + 3 * marker_count))
    names = tuple(map(decode_ascii, fields.poses))
    stored = StoredHeader.from_lines(path, fields.header_lines)
    header = stored.parse_header(names, find_default_sensors(names) or SensorSetup().names)

    order = np.argsort(list(fields.rows))
    times_s, markers = np.full((count, 1), np.nan), np.full((count, marker_count, 3), np.nan)
    (fields.times if fields.times.rows else fields.unfiltered_times).copy_to(times_s)
    for number, series in fields.markers.items():
        series.copy_to(markers[:, number - 1])
    statuses, events = (
        [fields.texts[name].get(row, "") for row in order.tolist()]
        for name in (STATE_FIELD, EVENT_FIELD)
    )
    times_s = _repair_times(path, times_s[order, 0])
    poses = _build_poses(fields)[order]
    return make_recording_from_cells(
        header, times_s, poses, markers[order], statuses, events, path.name
    )


def _read_header_fields(path: Path) -> Iterator[tuple[str, str]]:
    size = other_line_count = 0
    is_detached = False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in iter(partial(file.readline, limits.MAX_LINE_CHARACTERS), ""):
            if not size:
                is_nrrd = line.startswith("NRRD")
            key, _, value = line.partition(":" if is_nrrd else "=")
            key, value = key.strip().removesuffix(":"), value.removeprefix("=")
            is_detached = is_detached or (is_nrrd and key in ("data file", "datafile"))
            if key == "ElementDataFile" or (is_nrrd and not line.strip()):
                return
            size += len(line)
            other_line_count += not key.lower().startswith("seq_frame")
            if other_line_count > _MAX_OTHER_LINES or len(line) == limits.MAX_LINE_CHARACTERS:
                raise _make_format_error(path)
            if size > limits.MAX_TEXT_BYTES:
                raise KSTMixerError(f"{path} has too many frames. Split it with PLUS's tools.")
            yield key, value.strip()
    if not is_detached:  # A detached NRRD header needs no blank line at its end.
        raise KSTMixerError(
            f"{path} ends inside its header: it is truncated, or not MetaImage or NRRD. "
            "Restore it from a copy."
        )


def _add_numbers(series: _Series, row: int, value: str, count: int) -> None:
    """Append `value` to `series` if it is `count` numbers; skip others, such as -1.#IND."""
    for numbers in parse_number_lists(value):
        if (count, len(numbers)) == (16, 12):
            numbers += _LAST_MATRIX_ROW
        if len(numbers) == count:
            series.rows.append(row)
            series.numbers.extend(numbers)
            return


def _build_poses(fields: _Fields) -> Floats:
    poses = np.full((len(fields.rows), len(fields.poses), 16), np.nan)
    for tool, (name, series) in enumerate(fields.poses.items()):
        series.copy_to(poses[:, tool])
        poses[fields.invalid_rows[name], tool] = np.nan
        # Senders use identity for a lost tool, even with the status OK. A calibration that is
        # identity in every frame is kept.
        is_identity = (poses[:, tool] == np.eye(4).ravel()).all(axis=1)
        if name.endswith("ToTracker") or not is_identity.all():
            poses[is_identity, tool] = np.nan
    matrices = poses.reshape(*poses.shape[:2], 4, 4)
    is_column_major = ~_is_affine(matrices) & _is_affine(matrices.mT)
    matrices[is_column_major] = matrices[is_column_major].mT
    matrices[~(_is_affine(matrices) & matrices[..., :3, :3].any(axis=(-2, -1)))] = np.nan
    return matrices


def _is_affine(matrices: Floats) -> Bools:
    return np.asarray((np.abs(matrices[..., 3, :] - _LAST_MATRIX_ROW) < 1e-3).all(axis=-1))


def _repair_times(path: Path, times_s: Floats) -> Floats:
    """Return `times_s` with NaN interpolated and each negative step set to the median step."""
    known = np.flatnonzero(~np.isnan(times_s))
    if not known.size:
        raise KSTMixerError(
            f"No frame of {path} has a timestamp. Add Seq_FrameNNNN_Timestamp fields in seconds."
        )
    unit_s = infer_unix_time_unit(times_s[known]) or 1.0
    times_s = np.interp(np.arange(len(times_s)), known, times_s[known] * unit_s)
    steps = np.diff(times_s, prepend=times_s[0])
    median_step = np.median(steps[steps > 0]) if (steps > 0).any() else 0.0
    return np.maximum.accumulate(times_s + np.cumsum(np.where(steps < 0, median_step - steps, 0.0)))


def _make_format_error(path: Path) -> KSTMixerError:
    return KSTMixerError(
        f"{path} has no tracked frames (Seq_FrameNNNN fields). Choose a sequence of transforms, "
        "such as .igs.mha from PLUS or .seq.mha from Slicer."
    )
