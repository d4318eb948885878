import selectors
import socket
import threading
import time

import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.tracker import receiver, reconnecting_socket, sockets
from KSTMixerLib.tracker.receiver import TrackerReceiver
from Testing.tracker.wire import (
    NAMES,
    collect_frame_count,
    collect_frames,
    connect_to_port,
    encode_tdata,
    encode_tool_frame,
    make_pose,
    wait_for_message,
)


@pytest.fixture
def connected_pair(open_receiver, auto_close):
    """Return a listening receiver, and a sender's socket that is connected to it."""
    tracker = open_receiver(0, listen=True)
    return tracker, auto_close(connect_to_port(tracker.port))


def accept_receiver(tracker, server):
    collect_frames(tracker, lambda _: tracker.state.connected)
    return server.accept()[0]


def test_missing_server_is_reported_and_retried(open_receiver, bound_socket):
    tracker = open_receiver(bound_socket.getsockname()[1])
    wait_for_message(tracker, f"Cannot connect to 127.0.0.1:{tracker.port}")
    assert "PortName" in tracker.state.message
    assert not tracker.state.connected
    bound_socket.listen()
    with accept_receiver(tracker, bound_socket) as sender:
        sender.sendall(encode_tool_frame(3.0))
        assert [frame.time_s for frame in collect_frame_count(tracker, 1)] == [0.0]
        assert tracker.state.names_seen == NAMES


def test_failed_connections_back_off(open_receiver, bound_socket, monkeypatch):
    attempts, start_connection = [], sockets.start_connection
    monkeypatch.setattr(
        sockets,
        "start_connection",
        lambda address: attempts.append(address) or start_connection(address),
    )
    tracker, started = open_receiver(bound_socket.getsockname()[1]), time.monotonic()
    collect_frames(tracker, lambda _: len(attempts) == 5)
    assert time.monotonic() - started > 0.7


def test_slow_name_resolution_does_not_block_polling(open_receiver, monkeypatch):
    answered, getaddrinfo = threading.Event(), socket.getaddrinfo

    def resolve_slowly(host, port, type, flags):
        if flags & socket.AI_NUMERICHOST:
            return getaddrinfo(host, port, type=type, flags=flags)
        answered.wait(30)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", resolve_slowly)
    tracker = open_receiver(18944, host="tracker.invalid")
    assert tracker.poll() == []
    assert tracker.state.message.startswith("Connecting")
    answered.set()
    wait_for_message(tracker, "Cannot find the host 'tracker.invalid'")


def test_host_name_is_resolved(open_receiver, bound_socket):
    bound_socket.listen()
    tracker = open_receiver(bound_socket.getsockname()[1], host="localhost")
    with accept_receiver(tracker, bound_socket) as sender:
        sender.sendall(encode_tool_frame(0.0))
        assert tuple(collect_frame_count(tracker, 1)[0].poses) == NAMES


@pytest.mark.parametrize(("host", "port"), [("127.0.0.1", 70000), ("127.0.0.1", 0), (" ", 1)])
def test_invalid_address_is_rejected(host, port):
    with pytest.raises(KSTMixerError, match="Give a"):
        TrackerReceiver(NAMES, host, port)


def test_listener_waits_for_a_busy_port(open_receiver, bound_socket):
    bound_socket.listen()
    tracker = open_receiver(bound_socket.getsockname()[1], listen=True)
    assert "Cannot listen" in tracker.state.message
    bound_socket.close()
    wait_for_message(tracker, "Waiting for a tracker")


def test_hundred_server_restarts_lose_no_frame_and_show_their_gaps(
    open_receiver, bound_socket, monkeypatch
):
    monkeypatch.setattr(reconnecting_socket, "RETRY_LIMITS_S", (0.002, 0.01))
    port, frames = bound_socket.getsockname()[1], []
    tracker = open_receiver(port)
    bound_socket.close()
    for _ in range(100):
        with socket.create_server(("127.0.0.1", port)) as server:
            sender = accept_receiver(tracker, server)
        with sender:
            sender.sendall(
                encode_tool_frame(0.0)
                + encode_tool_frame(0.025, NAMES[:2])
                + encode_tool_frame(0.05)[:30]
            )
        frames += collect_frames(tracker, lambda _: not tracker.state.connected)
        assert "Lost the connection" in tracker.state.message
    assert [len(frame.poses) for frame in frames] == [6, 2] * 100
    times = [frame.time_s for frame in frames]
    assert times == sorted(set(times))


def test_frame_times_include_disconnection(connected_pair, auto_close):
    tracker, sender = connected_pair
    sender.sendall(encode_tool_frame(0.0))
    sender.close()
    collect_frame_count(tracker, 1)
    time.sleep(0.3)  # The gap under test.
    auto_close(connect_to_port(tracker.port)).sendall(encode_tool_frame(0.025))
    assert collect_frame_count(tracker, 1)[0].time_s >= 0.3


def test_listener_replaces_idle_sender(connected_pair, auto_close, monkeypatch):
    monkeypatch.setattr(reconnecting_socket, "REPLACEMENT_TIMEOUT_S", 0.05)
    tracker, idle_sender = connected_pair
    collect_frames(tracker, lambda _: tracker.state.connected)
    auto_close(connect_to_port(tracker.port)).sendall(encode_tool_frame(0.0))
    assert tuple(collect_frame_count(tracker, 1)[0].poses) == NAMES
    assert idle_sender.makefile("rb").read()[2:11] in (b"", b"STT_TDATA")


def test_invalid_bytes_are_reported_and_tracking_resumes(connected_pair):
    tracker, sender = connected_pair
    sender.sendall(b"These bytes come from another program.")
    wait_for_message(tracker, "not OpenIGTLink")
    sender.sendall(encode_tool_frame(0.0))
    assert tuple(collect_frame_count(tracker, 1)[0].poses) == NAMES


def test_idle_stream_is_reported(connected_pair):
    tracker, sender = connected_pair
    wait_for_message(tracker, "No poses have arrived")
    sender.sendall(encode_tool_frame(0.0))
    wait_for_message(tracker, "stopped arriving")
    assert tracker.state.connected


def test_frames_without_timestamps_get_increasing_times_in_one_poll(connected_pair):
    tracker, sender = connected_pair
    sender.sendall(encode_tool_frame(None) * 20)
    times = [frame.time_s for frame in collect_frame_count(tracker, 20)]
    assert times == sorted(set(times))
    assert "timed by their arrival" in tracker.state.message


def test_poll_over_time_budget_defers_complete_frames(connected_pair, monkeypatch):
    monkeypatch.setattr(receiver, "POLL_BUDGET_S", 0.0)
    monkeypatch.setattr(sockets, "CHUNK_BYTES", 1060)
    tracker, sender = connected_pair
    sender.sendall(b"".join(encode_tool_frame(number / 40) for number in range(30)))
    frames = collect_frame_count(tracker, 1)
    assert len(frames) == 1
    frames += collect_frame_count(tracker, 29)
    assert [tuple(frame.poses) for frame in frames] == [NAMES] * 30


def test_tdata_is_requested_from_idle_server(connected_pair):
    tracker, sender = connected_pair
    collect_frames(tracker, lambda _: sockets.is_ready(sender, selectors.EVENT_READ))
    assert sender.recv(100)[2:11] == b"STT_TDATA"
    sender.sendall(encode_tdata([(name, make_pose()) for name in NAMES]))
    assert tuple(collect_frame_count(tracker, 1)[0].poses) == NAMES


def test_out_of_range_cause_remains_after_the_sender_disconnects(connected_pair):
    tracker, sender = connected_pair
    sender.sendall(encode_tdata([]))
    wait_for_message(tracker, "every sensor as out of range")
    sender.close()
    wait_for_message(tracker, "Lost the connection")
    assert "every sensor as out of range" in tracker.state.message


def test_closing_frees_the_port_and_ends_the_stream(connected_pair, open_receiver):
    tracker, sender = connected_pair
    sender.sendall(encode_tool_frame(0.0))
    collect_frame_count(tracker, 1)
    tracker.close()
    assert (tracker.poll(), tracker.state.connected) == ([], False)
    assert "Waiting" in open_receiver(tracker.port, listen=True).state.message
