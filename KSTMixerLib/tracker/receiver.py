"""The OpenIGTLink client and listener that delivers a tracker's frames."""

import socket
import time
from collections.abc import Sequence

from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.tracker.assembly import Group
from KSTMixerLib.tracker.defaults import DEFAULT_HOST, DEFAULT_PORT
from KSTMixerLib.tracker.frame_clock import FrameClock
from KSTMixerLib.tracker.reconnecting_socket import ReconnectingSocket
from KSTMixerLib.tracker.source import SourceState
from KSTMixerLib.tracker.stream import Stream

POLL_BUDGET_S = 0.05
"""The approximate time limit for reading in one poll; the next poll reads the remainder."""
_WAIT_STEP_S = 0.005
_IDLE_WAIT_S = 0.25
_MIN_REPORTED_INVALID_TIMESTAMPS = 5


class TrackerReceiver:
    """Receives frames over OpenIGTLink without blocking, and reconnects automatically.

    Connection errors are reported in `state`, and are not raised.

    Args:
        tool_names: The expected tools, whose arrival completes a frame. Frames also contain
            every other tracked tool.
        host: The server's name or address or, with `listen`, the local address to bind.
        port: The TCP port. With `listen`, 0 selects a free port.
        listen: Whether to accept a sender's connection instead of connecting to a server.

    Raises:
        KSTMixerError: If `host` is empty or `port` is out of range.
    """

    def __init__(
        self,
        tool_names: Sequence[str],
        host: str = DEFAULT_HOST,
        port: int = DEFAULT_PORT,
        listen: bool = False,
    ) -> None:
        self._tool_names = tuple(dict.fromkeys(tool_names))
        self._socket = ReconnectingSocket(host, port, listen)
        self._clock = FrameClock()
        self._polled_s = time.perf_counter()
        self._stream = Stream(self._tool_names, self._polled_s)
        self._connection: socket.socket | None = None

    @property
    def port(self) -> int:
        """The TCP port; for a listener on port 0, the one that was assigned."""
        return self._socket.port

    @property
    def state(self) -> SourceState:
        """The connection status, a one-line message and the tool names received so far."""
        now_s, stream = time.perf_counter(), self._stream
        if self._connection:
            summary = f"Connected on {self._socket.host}:{self._socket.port}."
            detail = (
                stream.get_error_message(now_s)
                or stream.describe_missing_data(now_s)
                or self._describe_clock_error()
            )
        else:
            summary = self._socket.error_message
            detail = stream.get_error_message(now_s) or stream.describe_failure()
        return SourceState(bool(self._connection), f"{summary} {detail}".strip(), stream.names_seen)

    def poll(self) -> list[Frame]:
        """Read the available data without blocking.

        Returns:
            The frames completed since the previous call, oldest first. `time_s` is in seconds
            from the first frame, and never decreases. `poses` maps each tracked tool's name to
            its 4 x 4 tool-to-tracker matrix in millimeters; lost tools are omitted.
        """
        self._socket.poll_connection()
        frames = self._handle_connection_change()
        if self._connection:
            frames += self._assign_frame_times(self._read_groups())
            self._socket.send(self._stream.get_pending_requests(time.perf_counter()))
            frames += self._handle_connection_change()
        return frames

    def wait(self, timeout_s: float) -> None:
        """Block until `poll` may have data to process.

        Args:
            timeout_s: The maximum time to block, in seconds.
        """
        self._socket.wait(
            min(timeout_s, _WAIT_STEP_S if self._stream.has_pending_groups else _IDLE_WAIT_S)
        )

    def close(self) -> None:
        """Close the sockets and stop reconnecting. Repeated calls have no effect."""
        self._socket.close()
        self._connection = None

    def _handle_connection_change(self) -> list[Frame]:
        """Start a stream for a new connection, and return the last frames of an ended one."""
        if self._socket.connection is self._connection:
            return []
        frames = self._assign_frame_times(self._stream.flush_groups()) if self._connection else []
        self._connection = self._socket.connection
        if self._connection:
            self._polled_s = time.perf_counter()
            self._stream = Stream(self._tool_names, self._polled_s)
            self._clock.restart()
        return frames

    def _read_groups(self) -> list[Group]:
        # Timeouts use a time from before the read that returned nothing, so that a pause of
        # this process does not count as a pause of the stream.
        started_s = last_read_s = time.perf_counter()
        while data := self._socket.receive():
            self._stream.feed(data, time.perf_counter())
            last_read_s = time.perf_counter()
            if last_read_s - started_s > POLL_BUDGET_S:
                break
        return self._stream.pop_groups(last_read_s, has_unread_data=bool(data))

    def _assign_frame_times(self, groups: list[Group]) -> list[Frame]:
        """Return `groups` as frames, assuming evenly spaced arrivals since the previous poll."""
        since_s, self._polled_s = self._polled_s, time.perf_counter()
        frames = []
        for number, group in enumerate(groups, start=1):
            received_s = group.first.arrival_s
            earliest_s = min(since_s, received_s)
            arrival_s = earliest_s + (received_s - earliest_s) * number / len(groups)
            time_s = self._clock.compute_frame_time(group.first.timestamp, earliest_s, arrival_s)
            frames.append(Frame(time_s, group.poses))
        return frames

    def _describe_clock_error(self) -> str:
        if self._clock.invalid_timestamp_count < _MIN_REPORTED_INVALID_TIMESTAMPS:
            return ""
        return "The sender's timestamps are unusable, so frames are timed by their arrival."
