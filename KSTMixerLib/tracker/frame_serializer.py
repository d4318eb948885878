"""Serialization of a recording's frames to the messages that PlusServer would send."""

import time

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.tracker.messages.encoding import encode_point_message, encode_transform_message
from KSTMixerLib.tracker.readings import TICKS_PER_SECOND
from KSTMixerLib.tracker.replay import get_frames, require_frames

MARKER_DEVICE = "Marker"
_SINGLE_FRAME_PERIOD_S = 0.1


class FrameSerializer:
    """Serializes frames by number. Numbers and times start at 0, and increase across loops."""

    def __init__(self, recording: Recording, loop: bool, truth: bool) -> None:
        require_frames(recording)
        if truth and recording.markers is None:
            raise KSTMixerError(f"{recording.name} has no ground truth to send. Omit --truth.")
        self._recording = recording
        self._loop = loop
        self._markers = recording.markers if truth else None
        self._times_s = recording.times_s - recording.times_s[0]
        duration_s = float(self._times_s[-1])
        self._loop_duration_s = duration_s + (
            duration_s / (len(recording) - 1) if duration_s else _SINGLE_FRAME_PERIOD_S
        )
        self._first_timestamp = int(time.time()) * TICKS_PER_SECOND
        names = recording.header.tool_names
        self._sensors = [name for name in names if name in recording.header.sensors.names]

    def count_scheduled_frames(self, time_s: float) -> int:
        loop_count, remainder_s = (
            divmod(time_s, self._loop_duration_s) if self._loop else (0, time_s)
        )
        frame_count = np.searchsorted(self._times_s, remainder_s, side="right")
        return int(loop_count) * len(self._recording) + int(frame_count)

    def is_past_end(self, number: int) -> bool:
        return not self._loop and number >= len(self._recording)

    def serialize_frame(self, number: int, version: int) -> bytes:
        loop_index, index = divmod(number, len(self._recording))
        time_s = loop_index * self._loop_duration_s + float(self._times_s[index])
        timestamp = self._first_timestamp + round(time_s * TICKS_PER_SECOND)
        poses = get_frames(self._recording, slice(index, index + 1))[0].poses
        # The sensors go last, since a receiver delivers the frame as soon as it has them all.
        others = [name for name in poses if name not in self._sensors]
        sensors = [name for name in self._sensors if name in poses]
        if not sensors and (self._sensors or not others):
            # A frame without messages would be dropped, so send its sensors as lost.
            sensors = self._sensors or list(self._recording.header.tool_names)
        return self._serialize_markers(index, timestamp, version) + b"".join(
            encode_transform_message(name, poses.get(name), timestamp, version)
            for name in others + sensors
        )

    def _serialize_markers(self, index: int, timestamp: int, version: int) -> bytes:
        if self._markers is None:
            return b""
        points = {
            f"{MARKER_DEVICE}{number:02}": marker
            for number, marker in enumerate(self._markers[index], start=1)
            if np.isfinite(marker).all()
        }
        return encode_point_message(MARKER_DEVICE, points, timestamp, version) if points else b""
