"""The pose of one tool at one time, from a message or a transform node."""

from typing import NamedTuple

from KSTMixerLib.base.arrays import Floats

TICKS_PER_SECOND = 2**32
"""Timestamps are integer ticks, because Unix time as a float loses precision in intervals."""
STALL_S = 2.0
"""The timeout for the remainder of a partly received message."""
STATUS_KEY = "TransformStatus"
"""PLUS's metadata key for a tool's status. OpenIGTLinkIF copies it to a node attribute."""


class Reading(NamedTuple):
    name: str
    pose: Floats | None
    """None if the tool is lost."""
    timestamp: int
    """The sender's time, in ticks; zero if it sent none."""
    arrival_s: float


def is_lost_status(status: str | None) -> bool:
    """Return whether `status` marks a tool as lost. None means that the sender gave no status."""
    return status is not None and status.upper() != "OK"
