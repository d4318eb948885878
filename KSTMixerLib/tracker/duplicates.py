"""Removes the second copy of a sample that a server sends in two message types."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from KSTMixerLib.tracker.readings import TICKS_PER_SECOND, Reading

HISTORY_LENGTH = 64
"""The number of samples by which one message type may lag another."""
_TIMESTAMP_TOLERANCE_TICKS = 0.02 * TICKS_PER_SECOND
_POSE_TOLERANCE = 1e-4
"""Covers the rounding difference between a float32 quaternion and a float32 matrix."""


class _Sample(NamedTuple):
    reading: Reading
    message_types: set[str]
    """The types in which this sample has arrived."""


class DuplicateFilter:
    """Filters the readings of one connection. Repeats within one message type always pass."""

    def __init__(self) -> None:
        self._samples: dict[str, deque[_Sample]] = defaultdict(lambda: deque(maxlen=HISTORY_LENGTH))
        self._message_types: dict[str, set[str]] = defaultdict(set)

    def remove_duplicates(self, readings: list[Reading], message_type: str) -> list[Reading]:
        """Return those `readings` of one message that no other message type has delivered."""
        unique = [reading for reading in readings if self._register_reading(reading, message_type)]
        if len(unique) == len(readings):
            return unique
        # TDATA also lists the lost tools that TRANSFORM omits. They must not start another frame.
        return [reading for reading in unique if reading.pose is not None]

    def _register_reading(self, reading: Reading, message_type: str) -> bool:
        """Add `reading` to its tool's history, and return whether it is a new sample."""
        samples, message_types = self._samples[reading.name], self._message_types[reading.name]
        message_types.add(message_type)
        if len(message_types) > 1:
            for age, sample in enumerate(reversed(samples)):
                if message_type not in sample.message_types and (
                    0 != reading.timestamp == sample.reading.timestamp
                    or (age == 0 and _are_readings_close(reading, sample.reading))
                ):
                    sample.message_types.add(message_type)
                    return False
        samples.append(_Sample(reading, {message_type}))
        return True


def _are_readings_close(first: Reading, second: Reading) -> bool:
    """Compare by pose, for a sender that timestamps each message separately or not at all."""
    has_timestamps = first.timestamp != 0 and second.timestamp != 0
    if has_timestamps and abs(first.timestamp - second.timestamp) > _TIMESTAMP_TOLERANCE_TICKS:
        return False
    if first.pose is None or second.pose is None:
        return first.pose is second.pose
    return bool(np.abs(first.pose - second.pose).max() < _POSE_TOLERANCE)
