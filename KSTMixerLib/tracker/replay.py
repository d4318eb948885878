"""Playback of a recording as a frame source, with play, pause and seek."""

import time
from collections.abc import Callable

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.tracker.source import SourceState

MAX_FRAMES_PER_POLL = 500
SPEED_LIMITS = (0.001, 10_000.0)


class Replay:
    """A `FrameSource` that starts paused before the first frame, and pauses at the last.

    Frames keep their recorded times, so times decrease after a backward seek.
    """

    def __init__(self, recording: Recording, now: Callable[[], float] = time.perf_counter) -> None:
        require_frames(recording)
        self.recording = recording
        self._clock = PlaybackClock(float(recording.times_s[0]), now=now)
        self._next_index = 0
        self._is_seek_pending = False

    @property
    def playing(self) -> bool:
        return self._clock.is_running

    @property
    def speed(self) -> float:
        return self._clock.speed

    @speed.setter
    def speed(self, speed: float) -> None:
        self._clock.speed = speed

    @property
    def position(self) -> int:
        """The index of the latest delivered frame, or of the pending seek's target."""
        return self._next_index if self._is_seek_pending else max(self._next_index - 1, 0)

    @property
    def state(self) -> SourceState:
        action = "Playing" if self.playing else "Paused in"
        progress = f"frame {self.position + 1:,} of {len(self.recording):,}"
        message = f"{action} {self.recording.name}, {progress}."
        return SourceState(True, message, self.recording.header.tool_names)

    def play(self) -> None:
        """Resume playback, or restart it if the end was reached."""
        if self._next_index == len(self.recording):
            self.seek(0)
        self._clock.set_running(True)

    def pause(self) -> None:
        self._clock.set_running(False)

    def seek(self, frame_index: int) -> None:
        """Make the next poll start at `frame_index`, even while paused."""
        self._next_index = min(max(frame_index, 0), len(self.recording) - 1)
        self._is_seek_pending = True
        self._clock.seek(float(self.recording.times_s[self._next_index]))

    def poll(self) -> list[Frame]:
        times_s, first = self.recording.times_s, self._next_index
        if self.playing:
            scheduled_count = int(np.searchsorted(times_s, self._clock.time_s, side="right"))
            self._next_index = min(scheduled_count, first + MAX_FRAMES_PER_POLL)
        elif self._is_seek_pending:
            self._next_index += 1
        self._is_seek_pending = False
        if self._next_index == len(times_s):
            self.pause()
        return get_frames(self.recording, slice(first, self._next_index))

    def close(self) -> None:
        self.pause()


def require_frames(recording: Recording) -> None:
    if len(recording) == 0:
        raise KSTMixerError(f"{recording.name} has no frames to play. Choose another recording.")


def get_frames(recording: Recording, rows: slice | list[int]) -> list[Frame]:
    """Return the frames at `rows`, in time independent of the recording's length."""
    subset = Recording(recording.header, recording.times_s[rows], recording.poses[rows])
    # Without their header, replayed frames are in tracker coordinates, as live ones are.
    return [Frame(frame.time_s, frame.poses) for frame in subset.frames()]


class PlaybackClock:
    """The playback time in a recording. It starts paused; `now` returns real seconds."""

    def __init__(
        self, time_s: float, speed: float = 1.0, now: Callable[[], float] = time.perf_counter
    ) -> None:
        self._now = now
        self.is_running = False
        self.seek(time_s)
        self.speed = speed

    @property
    def time_s(self) -> float:
        if not self.is_running:
            return self._start_s
        return self._start_s + (self._now() - self._started_at_s) * self._speed

    @property
    def speed(self) -> float:
        return self._speed

    @speed.setter
    def speed(self, speed: float) -> None:
        min_speed, max_speed = SPEED_LIMITS
        if not min_speed <= speed <= max_speed:
            raise KSTMixerError(
                f"speed must be from {min_speed:g} to {max_speed:,g}, got {speed:g}."
            )
        self.seek(self.time_s)
        self._speed: float = speed

    def seek(self, time_s: float) -> None:
        self._start_s, self._started_at_s = time_s, self._now()

    def set_running(self, is_running: bool) -> None:
        self.seek(self.time_s)
        self.is_running = is_running
