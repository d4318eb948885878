import gc
import selectors
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.recording.frames import stack_poses
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.tracker import server as server_module
from KSTMixerLib.tracker import sockets
from KSTMixerLib.tracker.messages.framing import Framer
from KSTMixerLib.tracker.server import RecordingServer
from Testing.shared_data import get_phantom_run_paths
from Testing.tracker.wire import (
    collect_frame_count,
    collect_frames,
    connect_to_port,
    make_random_run,
)


def assert_frames_match(frames, recording):
    assert_allclose([frame.time_s for frame in frames], recording.times_s, 0, 1e-9)
    assert_allclose(stack_poses(frames, recording.header.tool_names), recording.poses, 0, 1e-4)


def test_every_frame_arrives_as_recorded_even_with_all_sensors_lost(start_server, open_receiver):
    run = make_random_run(300, lost_fraction=0.6)
    run.poses[[0, -1]] = np.nan
    server = start_server(run, speed=200)
    assert_frames_match(collect_frame_count(open_receiver(server.port), len(run), server), run)
    assert server.finished


def test_real_runs_arrive_as_recorded(start_server, open_receiver):
    for path in get_phantom_run_paths():
        run = read_recording(path)
        server = start_server(run, speed=500)
        assert_frames_match(collect_frame_count(open_receiver(server.port), len(run), server), run)


def test_six_sensors_at_1_khz_lose_no_frame_with_slow_polling(start_server, open_receiver):
    run, frames = make_random_run(2000, rate_hz=1000), []
    server = start_server(run)
    tracker = open_receiver(server.port)
    while not server.finished:
        server.serve_clients()
        time.sleep(0.1)  # Simulates slow rendering between polls.
        frames += tracker.poll()
    assert_frames_match(frames + collect_frame_count(tracker, len(run) - len(frames)), run)


def test_loop_has_increasing_times_and_constant_memory(start_server, open_receiver):
    server = start_server(
        make_random_run(100, rate_hz=40, lost_fraction=0.1), speed=1000, loop=True
    )
    tracker = open_receiver(server.port)
    count, blocks = 0, []
    for _ in range(8):
        frames = collect_frame_count(tracker, 400, server)
        count += len(frames)
        assert frames[-1].time_s == pytest.approx((count - 1) / 40, abs=1e-6)
        del frames
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[-1] - blocks[1] < 400
    assert not server.finished


def test_colliding_long_names_arrive_untruncated_in_version_2(
    start_server, open_receiver, monkeypatch
):
    monkeypatch.setattr(server_module, "START_DELAY_S", 0.5)
    names = tuple(f"ColonoscopeShapeSensor{number}ToTracker" for number in range(6))
    run = make_random_run(20, lost_fraction=0.2).replace_header(
        tool_names=names, sensors=SensorSetup(names)
    )
    server = start_server(run, speed=100)
    assert_frames_match(
        collect_frame_count(open_receiver(server.port, names), len(run), server), run
    )


def test_plain_client_gets_version_1_without_lost_sensors_and_then_keep_alives(
    start_server, auto_close
):
    names = ("ColonoscopeTipSensorToTracker", *"BCDEF")
    run = make_random_run(1).replace_header(tool_names=names, sensors=SensorSetup(names))
    run.poses[0, 2:] = np.nan
    server, messages = start_server(run), []
    client = sockets.configure_socket(auto_close(connect_to_port(server.port)))
    framer = Framer(("TRANSFORM", "STATUS"), pytest.fail)
    while len(messages) < 3 or messages[-1].message_type != "STATUS":
        server.serve_clients()
        sockets.is_ready(client, selectors.EVENT_READ, 0.005)
        messages += framer.feed(sockets.receive_bytes(client), 0.0)
    assert [message[:3] for message in messages[-3:]] == [
        (1, "TRANSFORM", "ColonoscopeTipSensor"),
        (1, "TRANSFORM", "B"),
        (1, "STATUS", ""),
    ]


def test_ground_truth_arrives_in_its_own_frame_as_points(start_server, open_receiver):
    run = make_random_run(50, lost_fraction=0.3)
    run.markers[3], run.markers[7, 2] = np.nan, np.nan
    server = start_server(run, speed=100, truth=True)
    frames = collect_frame_count(open_receiver(server.port), len(run), server)
    markers = stack_poses(frames, [f"Marker{number:02}" for number in range(1, 13)])[..., :3, 3]
    assert_allclose(markers, run.markers, atol=1e-4)


def test_port_probe_consumes_no_frames(start_server, open_receiver):
    run = make_random_run(10)
    server = start_server(run, speed=100)
    connect_to_port(server.port).close()
    # Long enough for the whole recording to play, if the probe had started it.
    deadline_s = time.monotonic() + 3 * server_module.START_DELAY_S
    while time.monotonic() < deadline_s:
        server.serve_clients()
        time.sleep(0.01)
    assert_frames_match(collect_frame_count(open_receiver(server.port), len(run), server), run)


def test_stalled_client_does_not_block_other_clients(
    start_server, open_receiver, auto_close, monkeypatch
):
    monkeypatch.setattr(server_module, "SEND_TIMEOUT_S", 0.2)
    run = make_random_run(8000, rate_hz=1000)
    server = start_server(run, speed=100)
    tracker = open_receiver(server.port)
    auto_close(connect_to_port(server.port))
    frames = collect_frames(
        tracker, lambda received: len(received) == len(run) and server.finished, server
    )
    assert_frames_match(frames, run)


def test_invalid_arguments_are_rejected_with_cause(start_server):
    run = make_random_run(3)
    with pytest.raises(KSTMixerError, match=r"Cannot listen on 127\.0\.0\.1"):
        RecordingServer(run, port=start_server(run).port)
    with pytest.raises(KSTMixerError, match="speed"):
        start_server(run, speed=float("nan"))
    with pytest.raises(KSTMixerError, match="no ground truth"):
        start_server(replace(run, markers=None), truth=True)
    with pytest.raises(KSTMixerError, match="no frames"):
        start_server(run[:0])


def test_command_prints_its_port_plays_once_and_ends(tmp_path, open_receiver):
    path = tmp_path / "a run é.csv"
    write_recording(make_random_run(30, lost_fraction=0.3), path)
    argv = ["-m", "KSTMixerLib.cli", "serve", path, "--port", "0", "--speed", "20"]
    with subprocess.Popen([sys.executable, *argv], stdout=subprocess.PIPE, text=True) as child:
        try:
            tracker = open_receiver(int(child.stdout.readline().rpartition("127.0.0.1:")[2]))
            assert_frames_match(collect_frame_count(tracker, 30), read_recording(path))
            assert child.wait(30) == 0
        finally:
            child.kill()
