import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib import write_colon
from KSTMixerLib.geometry.transforms import invert_rigid_transform
from KSTMixerLib.navigation.estimate_file import format_header
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.estimator import Estimator, predict
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.recording.transform_file import write_transform
from KSTMixerLib.tracker.server import RecordingServer
from Testing.cli.command_line import read_estimates, run_kstmixer, serve_recording
from Testing.demo_data import MODEL_PATH, get_deep_frames, load_demo_model
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.shared_data import get_phantom_run_paths


def test_track_equals_predict_on_a_held_out_real_run(tmp_path):
    *training, held_out = get_phantom_run_paths()
    model, live, offline = tmp_path / "m.kstm", tmp_path / "live.csv", tmp_path / "offline.csv"
    assert run_kstmixer("train", *training, "-o", model) == 0
    assert run_kstmixer("predict", model, held_out, "-o", offline) == 0
    with serve_recording(read_recording(held_out)) as port:
        assert run_kstmixer("track", model, "--port", port, "--seconds", 5, "-o", live) == 0
    (live_statuses, live_markers), (statuses, markers) = map(read_estimates, (live, offline))
    assert live_statuses == [*statuses, "stale"]
    assert np.abs(live_markers[:-1] - markers).max() < 0.1


def test_track_and_predict_apply_a_registration_file(tmp_path):
    run, tracker_to_ct = get_deep_frames(), make_random_rigid_transform(4)
    moved = replace(run, poses=invert_rigid_transform(tracker_to_ct) @ run.poses)
    write_recording(run, tmp_path / "ct.csv")
    write_recording(moved, tmp_path / "moved.csv")
    write_transform(tracker_to_ct, tmp_path / "TrackerToCT.h5")
    registered = ("--registration", tmp_path / "TrackerToCT.h5", "-o")

    run_kstmixer("predict", MODEL_PATH, tmp_path / "ct.csv", "-o", tmp_path / "a.csv")
    run_kstmixer("predict", MODEL_PATH, tmp_path / "moved.csv", *registered, tmp_path / "b.csv")
    with serve_recording(moved) as port:
        run_kstmixer(
            "track", MODEL_PATH, "--port", port, "--seconds", 3, *registered, tmp_path / "c.csv"
        )

    expected = read_estimates(tmp_path / "a.csv")[1]
    for name in ("b.csv", "c.csv"):
        markers = read_estimates(tmp_path / name)[1][: len(run)]
        np.testing.assert_allclose(markers, expected, atol=0.1)


def test_python_predict_and_the_streaming_loop_equal_the_command(tmp_path):
    model, run, transform = load_demo_model(), get_deep_frames(20), make_random_rigid_transform(4)
    sensors = replace(run.header.sensors, tip_offset_mm=15.0)
    run = run.replace_header(
        colon=model.colon.apply_transform(transform), tracker_to_ct=transform, sensors=sensors
    )
    write_recording(run, tmp_path / "run.csv")
    assert run_kstmixer("predict", MODEL_PATH, tmp_path / "run.csv", "-o", tmp_path / "e.csv") == 0
    statuses, markers = read_estimates(tmp_path / "e.csv")

    run = read_recording(tmp_path / "run.csv")
    estimator = Estimator(model)
    tracks = (sensors.track_from_frames([frame]) for frame in run.frames())
    streamed, predicted = (
        Estimates.from_batches([*map(estimator.process, tracks)]),
        predict(model, run),
    )
    for estimates in (predicted, streamed):
        assert list(estimates.statuses) == statuses == ["ok"] * 20
        np.testing.assert_allclose(estimates.markers.reshape(20, -1), markers, atol=0.01)
    np.testing.assert_allclose(streamed.tips, predicted.tips, atol=0.01)


@pytest.mark.parametrize("seconds", [0.9, 2], ids=["before the stale timeout", "after it"])
def test_the_last_row_is_stale_when_the_sender_has_disconnected(tmp_path, capsys, seconds):
    output = tmp_path / "live.csv"
    with serve_recording(get_deep_frames(5)) as port:
        assert (
            run_kstmixer("track", MODEL_PATH, "--port", port, "--seconds", seconds, "-o", output)
            == 0
        )
    assert read_estimates(output)[0] == ["ok"] * 5 + ["stale"]
    assert "1 stale" in capsys.readouterr().out


def test_an_idle_stream_gives_one_stale_row_and_an_earlier_file_is_kept(tmp_path):
    output = tmp_path / "live.csv"
    output.write_text(format_header(load_demo_model()))
    with serve_recording(get_deep_frames(20), disconnect=False) as port:
        assert run_kstmixer("track", MODEL_PATH, "--port", port, "--seconds", 3, "-o", output) == 0
    assert read_estimates(output)[0] == ["ok"] * 20 + ["stale"]
    assert (tmp_path / "live-earlier-1.csv").read_text() == format_header(load_demo_model())


def test_no_server_is_named_as_the_cause(tmp_path, capsys):
    with closing(RecordingServer(get_deep_frames(), port=0)) as closed:
        port = closed.port
    output = tmp_path / "live.csv"
    assert run_kstmixer("track", MODEL_PATH, "--port", port, "--seconds", 0.5, "-o", output) == 1
    assert f"Cannot connect to 127.0.0.1:{port}" in capsys.readouterr().err
    assert not output.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="terminate() cannot be handled on Windows")
def test_ctrl_c_before_any_frame_reports_that_nothing_was_tracked(tmp_path, capsys):
    with closing(RecordingServer(get_deep_frames(), port=0)) as idle_server:
        argv = ["track", MODEL_PATH, "--port", idle_server.port, "-o", tmp_path / "live.csv"]
        command = [sys.executable, "-m", "KSTMixerLib.cli", *map(str, argv)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as track:
            assert "Connected" in track.stderr.readline()
            track.terminate()  # Handled as Ctrl+C is, which a background job would ignore.
            assert "Nothing was tracked" in track.stderr.read()
    assert track.returncode == 1


@pytest.mark.parametrize("speed", [1, 1000], ids=["still sending", "disconnected"])
def test_wrong_names_are_reported_with_the_received_names(tmp_path, capsys, speed):
    options = ("--names", "Tip,Body", "--seconds", 2.5, "-o", tmp_path / "live.csv")
    with serve_recording(get_deep_frames(), speed) as port:
        assert run_kstmixer("track", MODEL_PATH, "--port", port, *options) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert "Tip" in message
    assert "Sensor1ToTracker" in message
    assert "or out of range" in message


@pytest.mark.parametrize("damaged", ["model", "recording"])
def test_a_damaged_file_is_named_in_one_line(tmp_path, capsys, damaged):
    files = {"model": MODEL_PATH, "recording": tmp_path / "run.csv"}
    write_recording(get_deep_frames(5), files["recording"])
    damaged_path = tmp_path / f"damaged_path{files[damaged].suffix}"
    damaged_path.write_bytes(files[damaged].read_bytes()[:300] + b"\0\xff")
    assert (
        run_kstmixer(
            "predict", *{**files, damaged: damaged_path}.values(), "-o", tmp_path / "o.csv"
        )
        == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert damaged_path.name in line


def test_info_counts_frames_and_describes_a_model(tmp_path, capsys):
    write_recording(get_deep_frames(17), tmp_path / "run.csv")
    run_kstmixer("info", tmp_path / "run.csv", "--json")
    assert json.loads(capsys.readouterr().out)["frames"] == 17
    run_kstmixer("info", MODEL_PATH, "--json")
    assert json.loads(capsys.readouterr().out)["held_out_simulated"] is True


WITH_OTHER_PACKAGES_HIDDEN = """
import sys
from importlib.metadata import packages_distributions
allowed = {"kstmixer", "numpy", "scipy", "vtk", "charset-normalizer", "pyigtl", "crcmod"}
for name, distributions in packages_distributions().items():
    if allowed.isdisjoint(distributions):
        sys.modules[name] = None
assert sys.modules["tensorflow"] is sys.modules["SimpleITK"] is None
from KSTMixerLib.cli.main import main
sys.exit(main())
"""


def test_tracking_needs_only_pyigtl_and_packages_that_slicer_bundles(tmp_path):
    write_colon(load_demo_model().colon, tmp_path / "colon.mrk.json")
    with serve_recording(get_deep_frames()) as port:
        argv = ["track", "pretrained", "--centerline", tmp_path / "colon.mrk.json"]
        argv += ["--port", port, "--seconds", 3, "-o", tmp_path / "o.csv"]
        command = [sys.executable, "-c", WITH_OTHER_PACKAGES_HIDDEN, *map(str, argv)]
        subprocess.run(command, check=True)
    statuses = read_estimates(tmp_path / "o.csv")[0]
    assert (len(statuses), statuses[-1]) == (len(get_deep_frames()) + 1, "stale")
