"""A non-decreasing time base that starts at zero, for any sender timestamps."""

from typing import NamedTuple

from KSTMixerLib.tracker.readings import TICKS_PER_SECOND

MAX_TIMESTAMP_JUMP_S = 2.0
"""A timestamp step is invalid if it exceeds the elapsed time by more than this."""
_MIN_ELAPSED_S = 0.1


class _FrameTiming(NamedTuple):
    timestamp: int
    time_s: float
    earliest_s: float
    arrival_s: float


class FrameClock:
    """Computes frame times from the sender's timestamps if valid, else from arrival times."""

    def __init__(self) -> None:
        self._first_arrival_s = 0.0
        self._previous: _FrameTiming | None = None
        self._anchors: tuple[_FrameTiming, ...] = ()
        self.invalid_timestamp_count = 0
        """The number of consecutive latest frames that were timed by arrival."""

    def restart(self) -> None:
        """Discard the previous timestamps, which do not apply to a new connection."""
        self._anchors = ()
        self.invalid_timestamp_count = 0

    def compute_frame_time(self, timestamp: int, earliest_s: float, arrival_s: float) -> float:
        """Return the time in seconds of a frame that arrived from `earliest_s` to `arrival_s`."""
        previous = self._previous
        if previous is None:
            self._first_arrival_s = arrival_s
            previous = _FrameTiming(timestamp, 0.0, earliest_s, arrival_s)
        time_s = self._convert_timestamp(timestamp, arrival_s, previous)
        self.invalid_timestamp_count = self.invalid_timestamp_count + 1 if time_s is None else 0
        # The last valid frame stays an anchor, so that one outlier shifts no later frame.
        last_valid = self._anchors[:1] if time_s is None else ()
        if time_s is None:
            time_s = previous.time_s + max(arrival_s - previous.arrival_s, 0.0)
        self._previous = _FrameTiming(timestamp, time_s, earliest_s, arrival_s)
        self._anchors = (*last_valid, self._previous)
        return round(time_s, 9)

    def _convert_timestamp(
        self, timestamp: int, arrival_s: float, previous: _FrameTiming
    ) -> float | None:
        """Return the time in seconds that `timestamp` implies, or None if it is invalid."""
        # In accelerated playback, timestamps advance faster than arrival times.
        elapsed_s = max(previous.arrival_s - self._first_arrival_s, _MIN_ELAPSED_S)
        speed = max(previous.time_s / elapsed_s, 1.0)
        for anchor in self._anchors:
            step_s = (timestamp - anchor.timestamp) / TICKS_PER_SECOND
            max_step_s = MAX_TIMESTAMP_JUMP_S + 2 * speed * (arrival_s - anchor.earliest_s)
            if 0 < step_s <= max_step_s and anchor.time_s + step_s > previous.time_s:
                return anchor.time_s + step_s
        return None
