"""Non-blocking sockets that behave alike on Windows, macOS and Linux."""

import os
import selectors
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from KSTMixerLib.base.errors import KSTMixerError

CHUNK_BYTES = 2**16
# These detect a dead link within about ten seconds. macOS calls the first TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 3, "TCP_KEEPALIVE": 3, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 7}


class Address(NamedTuple):
    family: socket.AddressFamily
    socket_address: tuple[Any, ...]


def check_endpoint(host: str, port: int, listen: bool) -> None:
    min_port = 0 if listen else 1
    if not min_port <= port <= 65535:
        raise KSTMixerError(f"Give a port from {min_port} to 65535, not {port}.")
    if not host.strip():
        raise KSTMixerError("The host is empty. Give a name or an address, such as 127.0.0.1.")


def resolve_host(host: str, port: int) -> "Future[list[Address]]":
    """Return the host's addresses, IPv4 first, or [] if unknown; a name resolves in a thread."""
    future: Future[list[Address]] = Future()
    if numeric := _get_addresses(host, port, socket.AI_NUMERICHOST):
        future.set_result(numeric)
    else:
        # A daemon, unlike an executor's thread, cannot delay the application's exit.
        threading.Thread(
            target=lambda: future.set_result(_get_addresses(host, port, 0)), daemon=True
        ).start()
    return future


def _get_addresses(host: str, port: int, flags: int) -> list[Address]:
    try:
        entries = socket.getaddrinfo(host.strip(), port, type=socket.SOCK_STREAM, flags=flags)
    except (OSError, ValueError):
        return []
    return sorted(Address(entry[0], entry[4]) for entry in entries)


def format_unknown_host_error(host: str) -> str:
    return f"Cannot find the host '{host}'. Check its spelling, or give its address."


def open_listener(address: Address) -> socket.socket:
    try:
        # This sets SO_REUSEADDR except on Windows, where it would let two servers share a port.
        listener = socket.create_server(address.socket_address, family=address.family)
    except OSError as error:
        host, port = address.socket_address[:2]
        raise KSTMixerError(
            f"Cannot listen on {host}:{port}: {describe_socket_error(error)}. "
            "Choose another port or host."
        ) from error
    listener.setblocking(False)
    return listener


def accept_connection(listener: socket.socket) -> socket.socket | None:
    try:
        return configure_socket(listener.accept()[0])
    except OSError:
        return None


def configure_socket(connection: socket.socket) -> socket.socket:
    connection.setblocking(False)
    with suppress(OSError):  # Older systems lack some of these, and work without them.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection


def start_connection(address: Address) -> socket.socket:
    connection = configure_socket(socket.socket(address.family))
    try:
        with suppress(BlockingIOError):  # Both EINPROGRESS and WSAEWOULDBLOCK.
            connection.connect(address.socket_address)
    except OSError:
        connection.close()
        raise
    return connection


def has_connected(connection: socket.socket) -> bool:
    """Return whether the connection is established; raise OSError if it has failed."""
    if not is_ready(connection, selectors.EVENT_WRITE):
        return False
    if code := connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(code, os.strerror(code))
    # Retrying a free local port can end with TCP connecting the socket to itself.
    if connection.getsockname() == connection.getpeername():
        raise ConnectionRefusedError
    return True


def is_ready(connection: socket.socket, event: int, timeout_s: float = 0.0) -> bool:
    """Return whether `event` occurs within `timeout_s`.

    Unlike `select`, a selector reports a failed connection on Windows as writable.
    """
    with selectors.DefaultSelector() as selector:
        selector.register(connection, event)
        return bool(selector.select(timeout_s))


def receive_bytes(connection: socket.socket) -> bytes:
    """Return the available bytes; raise OSError if the connection has ended."""
    try:
        data = connection.recv(CHUNK_BYTES)
    except BlockingIOError:
        return b""
    if not data:
        raise ConnectionError("closed by the peer")
    return data


def describe_socket_error(error: OSError) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    if isinstance(error, TimeoutError):
        return "no answer"
    return (error.strerror or str(error)).partition(" (while")[0].rstrip(".").lower()
