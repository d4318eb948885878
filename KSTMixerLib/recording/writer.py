"""Incremental writing of a live recording."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.row_file import RowFile
from KSTMixerLib.recording.formats import csv_writer
from KSTMixerLib.recording.frames import Frame, stack_poses
from KSTMixerLib.recording.limits import MAX_TEXT_BYTES, check_tool_count
from KSTMixerLib.recording.recording import RecordingHeader

MAX_EVENT_CHARACTERS = 10_000


class RecordingWriter:
    """Writes a new CSV recording of the header's tools.

    Writes are unbuffered, so every completed call survives a killed process. A call that fails
    leaves the file unchanged.
    """

    def __init__(self, path: Path, header: RecordingHeader, marker_count: int = 0) -> None:
        self.path = path
        self.frame_count = 0
        self._tool_names = header.tool_names
        self._marker_count = marker_count
        self._last_time_s = -np.inf
        self._events: list[str] = []
        """The events of the last row or, before any row exists, of the first."""
        self._tail = b""
        """The last row's event cell and line end, which `add_event` rewrites."""
        check_tool_count(path, len(header.tool_names))
        if path.exists():
            raise KSTMixerError(f"{path} exists already. Choose a new name for the recording.")
        try:
            self._file = RowFile(path)
        except OSError as error:
            raise self._make_write_error(error) from error
        try:
            self._replace_tail(csv_writer.format_csv_header(header, marker_count), tail="")
        except KSTMixerError:
            with suppress(OSError):
                self._file.close()
            path.unlink()
            raise

    def append(
        self, frames: Sequence[Frame], statuses: Sequence[str], markers: Floats | None = None
    ) -> None:
        """Append one row per frame; `markers` are (T, M, 3) in CT coordinates, NaN if hidden."""
        if not frames:
            return
        if markers is None or not self._marker_count:
            markers = np.full((len(frames), self._marker_count, 3), np.nan)
        times_s = np.fmax.accumulate([self._last_time_s, *(frame.time_s for frame in frames)])[1:]
        number_rows = csv_writer.format_number_rows(
            times_s,
            markers.reshape(len(frames), self._marker_count, 3),
            stack_poses(frames, self._tool_names),
        )
        starts = [
            csv_writer.format_row_start(*row) for row in zip(number_rows, statuses, strict=True)
        ]
        events = [[] if self.frame_count else self._events] + [[] for _ in frames[1:]]
        text = "".join(
            start + csv_writer.format_row_end(row_events)
            for start, row_events in zip(starts, events, strict=True)
        )
        tail = csv_writer.format_row_end(events[-1])
        self._replace_tail(self._tail.decode() + text.removesuffix(tail), tail)
        self._events, self._last_time_s = events[-1], times_s[-1]
        self.frame_count += len(frames)

    def add_event(self, text: str) -> None:
        """Add an event to the newest frame or, before there is one, to the first."""
        events = [*self._events, text]
        tail = csv_writer.format_row_end(events)
        if len(tail) > MAX_EVENT_CHARACTERS:
            raise KSTMixerError(
                f"A frame's events may have {MAX_EVENT_CHARACTERS:,} characters. Shorten it."
            )
        if self.frame_count:
            self._replace_tail("", tail)
        self._events = events

    def close(self) -> None:
        try:
            self._file.close()
        except OSError as error:
            raise self._make_write_error(error) from error

    def _replace_tail(self, text: str, tail: str) -> None:
        """Replace the file's current tail with `text` followed by `tail`."""
        new_tail = tail.encode(errors="replace")
        data = text.encode(errors="replace") + new_tail
        if self._file.size - len(self._tail) + len(data) > MAX_TEXT_BYTES:
            raise KSTMixerError(f"{self.path} has reached the size limit. Start a new one.")
        try:
            self._file.append(data, self._tail)
        except OSError as error:
            raise self._make_write_error(error) from error
        self._tail = new_tail

    def _make_write_error(self, error: OSError) -> KSTMixerError:
        saved_message = (
            f" Its first {self.frame_count:,} frames are kept." if self.frame_count else ""
        )
        return KSTMixerError(
            f"Cannot write {self.path}: {error.strerror or error}.{saved_message} "
            "Free some disk space, or record to another directory."
        )
