"""A non-blocking TCP connection, as client or listener, that reconnects automatically."""

import selectors
import socket
import time
from collections.abc import Generator
from contextlib import suppress

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.tracker import sockets

RETRY_LIMITS_S = (0.05, 1.0)
CONNECT_TIMEOUT_S = 4.0
REPLACEMENT_TIMEOUT_S = 2.0
"""A listener replaces a sender that has been idle for this time, if another is waiting."""
_STEP_S = 0.01

_Steps = Generator[None, None, None]


class ReconnectingSocket:
    """A socket driven by `poll_connection`; its generators yield wherever a call would block."""

    def __init__(self, host: str, port: int, listen: bool) -> None:
        sockets.check_endpoint(host, port, listen)
        self.host, self.port = host, port
        self.error_message = f"Connecting to {host}:{port}."
        """The reason that `connection` is None."""
        self.connection: socket.socket | None = None
        self._retry_delay_s = RETRY_LIMITS_S[0]
        self._last_received_s = 0.0
        self._steps = self._run_connection_loop(listen)
        self.poll_connection()

    def poll_connection(self) -> None:
        next(self._steps, None)

    def receive(self) -> bytes:
        """Return the available bytes, and set `connection` to None if it has ended."""
        try:
            data = sockets.receive_bytes(self.connection) if self.connection else b""
        except OSError as error:
            self._close_connection(
                f"Lost the connection on {self.host}:{self.port}: "
                f"{sockets.describe_socket_error(error)}. "
                "Tracking resumes when the tracker is back."
            )
            return b""
        if data:
            self._retry_delay_s, self._last_received_s = RETRY_LIMITS_S[0], time.perf_counter()
        return data

    def send(self, request: bytes) -> None:
        """Send `request`, which must be small enough to fit the socket's buffer."""
        if request and self.connection:
            with suppress(OSError):  # `receive` reports the error after the remaining data.
                self.connection.send(request)

    def wait(self, timeout_s: float) -> None:
        if self.connection:
            sockets.is_ready(self.connection, selectors.EVENT_READ, timeout_s)
        else:
            time.sleep(max(min(timeout_s, _STEP_S), 0.0))

    def close(self) -> None:
        self._steps.close()
        self._close_connection("Disconnected.")

    def _close_connection(self, error_message: str) -> None:
        if self.connection:
            self.connection.close()
        self.connection, self.error_message = None, error_message

    def _run_connection_loop(self, listen: bool) -> _Steps:
        while True:
            lookup = sockets.resolve_host(self.host, self.port)
            while not lookup.done():
                yield
            if not lookup.result():
                self.error_message = sockets.format_unknown_host_error(self.host)
            elif listen:
                yield from self._accept_connections(lookup.result()[0])
            else:
                yield from self._connect_to_server(lookup.result())
            retry_at_s = time.perf_counter() + self._retry_delay_s
            self._retry_delay_s = min(2 * self._retry_delay_s, RETRY_LIMITS_S[1])
            while time.perf_counter() < retry_at_s:
                yield

    def _connect_to_server(self, addresses: list[sockets.Address]) -> _Steps:
        reasons = []
        for address in addresses:
            try:
                yield from self._maintain_connection(address)
                return
            except OSError as error:
                reasons.append(sockets.describe_socket_error(error))
                self.error_message = (
                    f"Cannot connect to {self.host}:{self.port}: {reasons[0]}. "
                    "Start the tracker's server, or check the host and the port. "
                    "If PlusServer fails to start, check each PortName in its configuration."
                )

    def _maintain_connection(self, address: sockets.Address) -> _Steps:
        deadline_s = time.perf_counter() + CONNECT_TIMEOUT_S
        with sockets.start_connection(address) as connection:
            while not sockets.has_connected(connection):
                if time.perf_counter() > deadline_s:
                    raise TimeoutError
                yield
            self.connection = connection
            while self.connection:
                yield

    def _accept_connections(self, address: sockets.Address) -> _Steps:
        try:
            listener = sockets.open_listener(address)
        except KSTMixerError as error:
            self.error_message = str(error)
            return
        with listener:
            self.port = listener.getsockname()[1]
            self.error_message = f"Waiting for a tracker to connect to {self.host}:{self.port}."
            while True:
                if self._can_accept_connection() and (
                    connection := sockets.accept_connection(listener)
                ):
                    self._close_connection(self.error_message)
                    self.connection, self._last_received_s = connection, time.perf_counter()
                yield

    def _can_accept_connection(self) -> bool:
        return self.connection is None or (
            time.perf_counter() - self._last_received_s > REPLACEMENT_TIMEOUT_S
            and not sockets.is_ready(self.connection, selectors.EVENT_READ)
        )
