import socket
from contextlib import ExitStack, closing

import pytest

from KSTMixerLib.tracker.receiver import TrackerReceiver
from KSTMixerLib.tracker.server import RecordingServer
from Testing.tracker.wire import NAMES


@pytest.fixture
def auto_close():
    """Return a function that registers a resource to be closed after the test."""
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def open_receiver(auto_close):
    return lambda port, names=NAMES, **options: auto_close(
        TrackerReceiver(names, port=port, **options)
    )


@pytest.fixture
def start_server(auto_close):
    return lambda recording, **options: auto_close(RecordingServer(recording, port=0, **options))


@pytest.fixture
def bound_socket(auto_close):
    """Return a socket bound to a loopback port, which refuses connections until `listen`."""
    bound = auto_close(socket.socket())
    bound.bind(("127.0.0.1", 0))
    bound.settimeout(30)
    return bound
