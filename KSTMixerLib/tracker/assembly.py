"""Assembly of readings into frames, which OpenIGTLink does not delimit."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.tracker.readings import STALL_S, TICKS_PER_SECOND, Reading

ABSENT_TIMEOUT_S = 1.0
"""After this time without an expected tool, the other tools form frames by themselves."""
MAX_HELD_FRAMES = 20_000
IDLE_TIMEOUT_S = 0.05
"""Ends a frame with the same tools as the previous one. It exceeds Linux's delayed TCP ACK."""
PARTIAL_FRAME_TIMEOUT_S = 0.5
"""Ends any other frame."""

_MAX_PERIOD_TICKS = TICKS_PER_SECOND / 6
_STEPS_AVERAGED = 30


@dataclass
class Group:
    """The readings of one frame."""

    first: Reading
    last: Reading
    names: list[str] = field(default_factory=list)
    """The tools that delimit frames, lost or not, in order of arrival."""
    poses: dict[str, Floats] = field(default_factory=dict)

    def add_reading(self, reading: Reading) -> None:
        if reading.pose is None:
            self.poses.pop(reading.name, None)
        else:
            self.poses[reading.name] = reading.pose


class ReadingGrouper:
    """Groups readings by frame. A group is complete once it has all of `all_names`, if any."""

    def __init__(self, all_names: Sequence[str] = ()) -> None:
        self._all_names = all_names
        self.open_group: Group | None = None
        self._previous: Group | None = None
        self._closed_groups: list[Group] = []
        self._idle_timeout_s = IDLE_TIMEOUT_S
        self._period_ticks = _MAX_PERIOD_TICKS
        self._step_count = 0
        self._latest_timestamps: dict[str, int] = {}
        self._shares_timestamps = False
        self._is_clock_advancing = True
        self._order: list[str] = []
        """The tool order of a complete frame, if the sender's order is constant."""

    def add_reading(self, reading: Reading) -> None:
        if (
            self.open_group
            and self._previous is None
            and reading.timestamp == self.open_group.last.timestamp
        ):
            self.open_group = self._regroup_by_shared_timestamp(self.open_group)
        if self.open_group and self._starts_new_group(self.open_group, reading):
            self.close_group()
        self._update_period(reading)
        if self.open_group is None:
            if self._is_late_reading(reading):
                self._idle_timeout_s = PARTIAL_FRAME_TIMEOUT_S
                return
            self.open_group = Group(reading, reading)
        self.open_group.last = reading
        self.open_group.names.append(reading.name)
        self.open_group.add_reading(reading)

    def close_expired_group(self, now_s: float, has_partial_message: bool) -> None:
        """Close the open group if it is complete or has timed out.

        Every reading that arrived before `now_s` must have been added.
        """
        if self.open_group is None:
            return
        is_repeat = self._matches_previous_group(self.open_group)
        idle_timeout_s = self._idle_timeout_s if is_repeat else PARTIAL_FRAME_TIMEOUT_S
        timeout_s = STALL_S if has_partial_message else idle_timeout_s
        if self._is_complete(self.open_group) or now_s - self.open_group.last.arrival_s > timeout_s:
            self.close_group()

    def close_group(self) -> None:
        if group := self.open_group:
            if len(group.names) > 1:
                self._shares_timestamps = group.first.timestamp == group.last.timestamp
            if self._is_complete(group) and self._matches_previous_group(group):
                self._order = group.names
            self._closed_groups.append(group)
            self._previous, self.open_group = group, None

    def pop_groups(self) -> list[Group]:
        closed, self._closed_groups = self._closed_groups, []
        return closed

    def _is_complete(self, group: Group) -> bool:
        return len(group.names) == len(self._all_names)

    def _matches_previous_group(self, group: Group) -> bool:
        return self._previous is not None and self._previous.names == group.names

    def _starts_new_group(self, group: Group, reading: Reading) -> bool:
        if reading.name in group.names:
            return True
        if 0 != reading.timestamp == group.last.timestamp:
            return False
        if reading.name in self._order[:1]:
            return True
        periods = abs(reading.timestamp - group.last.timestamp) / self._period_ticks
        # A coarse clock, read once for each tool, looks shared until it ticks within a frame.
        if self._follows_known_order(group, reading):
            return periods > 0.9
        return periods > (0.0 if self._shares_timestamps else 0.6)

    def _follows_known_order(self, group: Group, reading: Reading) -> bool:
        names = [*group.names, reading.name]
        previous = self._previous.names if self._previous else []
        return names in (previous[: len(names)], self._order[: len(names)])

    def _is_late_reading(self, reading: Reading) -> bool:
        """Return whether `reading` belongs to the previous group, which is already closed."""
        previous = self._previous
        return (
            previous is not None
            and 0 != reading.timestamp == previous.last.timestamp
            and reading.name not in previous.names
            and self._is_clock_advancing
        )

    def _regroup_by_shared_timestamp(self, group: Group) -> Group:
        """Record that timestamps are shared, and return the group that remains open.

        A single earlier reading in `group` with another timestamp is closed as a separate frame.
        """
        last = group.last
        if last.timestamp != group.first.timestamp:
            group.poses.pop(group.names.pop(), None)
            group.last = group.first
            self.close_group()
            group = Group(last, last, [last.name])
            group.add_reading(last)
        self._shares_timestamps = True
        return group

    def _update_period(self, reading: Reading) -> None:
        """Update the mean frame period if the tool of `reading` was also in the previous group."""
        if reading.name in self._latest_timestamps:
            step = reading.timestamp - self._latest_timestamps[reading.name]
            self._is_clock_advancing = step != 0
            if (
                self._previous
                and reading.name in self._previous.names
                and 0 < step < _MAX_PERIOD_TICKS
            ):
                self._step_count = min(self._step_count + 1, _STEPS_AVERAGED)
                self._period_ticks += (step - self._period_ticks) / self._step_count
        self._latest_timestamps[reading.name] = reading.timestamp


class FrameAssembler:
    """Groups one connection's readings by the `expected` tools, and attaches the other tools."""

    def __init__(self, expected: Sequence[str]) -> None:
        self._expected = frozenset(expected)
        self._sensors = ReadingGrouper(tuple(self._expected))
        self._auxiliary_readings: dict[str, Reading] = {}
        self._others = ReadingGrouper()
        self._held_groups: deque[Group] = deque(maxlen=MAX_HELD_FRAMES)
        self._others_since_s: float | None = None
        self._has_sensor_readings = False

    @property
    def has_pending_groups(self) -> bool:
        """Whether a timeout may close a frame without further readings."""
        return bool(self._sensors.open_group or self._others.open_group or self._held_groups)

    def add_reading(self, reading: Reading) -> None:
        if reading.name in self._expected:
            self._add_sensor_reading(reading)
        elif (
            group := self._sensors.open_group
        ) and 0 != reading.timestamp == group.first.timestamp:
            group.add_reading(reading)
        else:
            self._auxiliary_readings[reading.name] = reading
            self._others.add_reading(reading)
            if self._others_since_s is None:
                self._others_since_s = reading.arrival_s

    def pop_groups(self, now_s: float, has_partial_message: bool) -> list[Group]:
        """Remove and return the closed groups; `has_partial_message` selects a longer timeout."""
        self._sensors.close_expired_group(now_s, has_partial_message)
        self._others.close_expired_group(now_s, has_partial_message)
        since_s = self._others_since_s
        are_sensors_absent = since_s is not None and now_s - since_s > ABSENT_TIMEOUT_S
        return self._pop_closed_groups(release_others=are_sensors_absent or not self._expected)

    def flush_groups(self) -> list[Group]:
        """Close and return all remaining groups, at the end of a connection."""
        self._sensors.close_group()
        self._others.close_group()
        return self._pop_closed_groups(release_others=not self._has_sensor_readings)

    def _add_sensor_reading(self, reading: Reading) -> None:
        self._has_sensor_readings = True
        if self._others_since_s is not None:
            self._others, self._others_since_s = ReadingGrouper(), None
            self._held_groups.clear()
        self._sensors.add_reading(reading)
        group = self._sensors.open_group
        if group and group.first is reading:
            for auxiliary in self._auxiliary_readings.values():
                if reading.arrival_s - auxiliary.arrival_s < ABSENT_TIMEOUT_S:
                    group.add_reading(auxiliary)
            self._auxiliary_readings.clear()

    def _pop_closed_groups(self, release_others: bool) -> list[Group]:
        self._held_groups += self._others.pop_groups()
        if not release_others:
            return self._sensors.pop_groups()
        self._sensors.close_group()
        groups = [*self._sensors.pop_groups(), *self._held_groups]
        self._held_groups.clear()
        return groups
