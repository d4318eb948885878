"""The recording in progress, if there is one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.recording import RecordingHeader
from KSTMixerLib.recording.writer import RecordingWriter


class Recorder:
    def __init__(self, on_finished: Callable[[Path, bool], None]) -> None:
        """`on_finished` receives a closed recording's path, and whether it has ground truth."""
        self.writer: RecordingWriter | None = None
        self.last_path: Path | None = None
        self.notes = ""
        self._on_finished = on_finished
        self._marker_count = 0
        self._setup_key: object = None

    def start(self, path: Path, header: RecordingHeader, marker_count: int) -> None:
        """Finish any recording in progress, and create the file `path`."""
        self.finish()
        self.writer, self.last_path = RecordingWriter(path, header, marker_count), path
        self._marker_count, self.notes = marker_count, header.notes

    def finish(self) -> None:
        writer, self.writer = self.writer, None
        if writer is not None:
            writer.close()
            self._on_finished(writer.path, self._marker_count > 0 and writer.frame_count > 0)

    def append(self, frames: list[Frame], statuses: Sequence[str], truth: Floats | None) -> None:
        """Write `frames`; `statuses` is empty unless tracking. A write error ends the recording."""
        if self.writer is None or not frames:
            return
        if truth is not None and truth.shape[1] != self._marker_count:
            truth = None
        try:
            self.writer.append(frames, statuses or [""] * len(frames), truth)
        except KSTMixerError:
            self.finish()
            raise

    def add_event(self, text: str) -> None:
        if self.writer is not None:
            self.writer.add_event(text)

    def set_setup_key(self, key: object) -> None:
        """Add an event if `key` has changed: the header is written once, and is then outdated."""
        if key != self._setup_key:
            self._setup_key = key
            self.add_event("Setup changed: from here on, replay differs from what was shown live")
