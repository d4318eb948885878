"""An OpenIGTLink server that plays a recording as PlusServer would."""

import socket
import time
from contextlib import suppress

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.tracker import sockets
from KSTMixerLib.tracker.defaults import DEFAULT_HOST, DEFAULT_PORT
from KSTMixerLib.tracker.frame_serializer import FrameSerializer
from KSTMixerLib.tracker.messages.encoding import encode_keep_alive_message
from KSTMixerLib.tracker.messages.framing import Framer
from KSTMixerLib.tracker.replay import PlaybackClock

KEEP_ALIVE_S = 0.25
START_DELAY_S = 0.1
"""Time before the first frame for a client to request version 2, or a port probe to close."""
SEND_TIMEOUT_S = 10.0
"""A client that has read nothing for this time does not delay `finished`."""
MAX_CLIENTS = 16
MAX_QUEUED_BYTES = 2**17


class RecordingServer:
    """Plays while a client is connected. Call `serve_clients` every few milliseconds.

    With `truth`, the markers are also sent, as POINT elements Marker01, Marker02 and so on.
    """

    def __init__(
        self,
        recording: Recording,
        host: str = DEFAULT_HOST,
        port: int = DEFAULT_PORT,
        speed: float = 1.0,
        loop: bool = False,
        truth: bool = False,
    ) -> None:
        sockets.check_endpoint(host, port, listen=True)
        self._serializer = FrameSerializer(recording, loop, truth)
        self._clock = PlaybackClock(0.0, speed)
        self._clients: list[_Client] = []
        self._scheduled_count = 0
        addresses = sockets.resolve_host(host, port).result()
        if not addresses:
            raise KSTMixerError(sockets.format_unknown_host_error(host))
        self._listener = sockets.open_listener(addresses[0])
        self.port: int = self._listener.getsockname()[1]

    @property
    def finished(self) -> bool:
        """Whether the last frame has been sent to every client that is still reading."""
        return self._serializer.is_past_end(self._scheduled_count) and all(
            client.has_sent_frames(self._scheduled_count) or client.idle_s > SEND_TIMEOUT_S
            for client in self._clients
        )

    def serve_clients(self) -> None:
        """Accept a client and send the scheduled frames, without blocking."""
        if len(self._clients) < MAX_CLIENTS and (
            connection := sockets.accept_connection(self._listener)
        ):
            self._clients.append(_Client(connection, self._scheduled_count))
        for client in tuple(self._clients):
            try:
                client.read_requests()
                if client.age_s >= START_DELAY_S and not self._clock.is_running:
                    self._clock.set_running(True)
                if self._clock.is_running:
                    self._scheduled_count = self._serializer.count_scheduled_frames(
                        self._clock.time_s
                    )
                client.send_frames(self._serializer, self._scheduled_count)
            except OSError:
                self._remove_client(client)

    def close(self) -> None:
        for client in tuple(self._clients):
            with suppress(OSError):  # Closing with bytes unread would discard the unsent ones.
                client.read_requests()
            self._remove_client(client)
        self._listener.close()

    def _remove_client(self, client: "_Client") -> None:
        client.connection.close()
        self._clients.remove(client)
        if not self._clients:
            self._clock.set_running(False)


class _Client:
    """A connection with its own frame index, so that a slow client lags without loss."""

    def __init__(self, connection: socket.socket, next_frame: int) -> None:
        self.connection = connection
        self._next_frame = next_frame
        self._framer = Framer(message_types=(), report_error=lambda message: None)
        self._queue = bytearray()
        self._connected_s = self._sent_s = time.perf_counter()

    @property
    def age_s(self) -> float:
        return time.perf_counter() - self._connected_s

    @property
    def idle_s(self) -> float:
        return time.perf_counter() - self._sent_s

    def has_sent_frames(self, scheduled_count: int) -> bool:
        return self._next_frame >= scheduled_count and not self._queue

    def read_requests(self) -> None:
        if data := sockets.receive_bytes(self.connection):
            self._framer.feed(data, time.perf_counter())

    def send_frames(self, serializer: FrameSerializer, scheduled_count: int) -> None:
        version = min(self._framer.highest_version, 2)
        while self._next_frame < scheduled_count and len(self._queue) < MAX_QUEUED_BYTES:
            self._queue += serializer.serialize_frame(self._next_frame, version)
            self._next_frame += 1
        if not self._queue and self.idle_s >= KEEP_ALIVE_S:
            self._queue += encode_keep_alive_message()
        if self._queue:
            with suppress(BlockingIOError):
                del self._queue[: self.connection.send(self._queue)]
                self._sent_s = time.perf_counter()
