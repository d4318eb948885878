"""The interface of trackers, replays and other frame sources."""

from dataclasses import dataclass
from typing import Protocol

from KSTMixerLib.recording.frames import Frame


@dataclass(frozen=True)
class SourceState:
    connected: bool
    message: str
    """A one-line status message, with the cause of any error."""
    names_seen: tuple[str, ...] = ()


class FrameSource(Protocol):
    def poll(self) -> list[Frame]:
        """Return the frames since the previous call, oldest first, without blocking."""

    @property
    def state(self) -> SourceState: ...

    def close(self) -> None: ...
