import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording import writer as writer_module
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.recording import RecordingHeader
from KSTMixerLib.recording.writer import RecordingWriter
from Testing.recording.sample_runs import (
    assert_same_recording,
    make_full_recording,
    make_withdrawal,
)

WRITER_SCRIPT = """
import itertools, pathlib, sys
import numpy as np
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.recording import RecordingHeader
from KSTMixerLib.recording.writer import RecordingWriter

if len(sys.argv) > 2:
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    writer = RecordingWriter(pathlib.Path(sys.argv[1]), RecordingHeader(("Tip",)))
    for number in itertools.count():
        writer.append([Frame(number / 1000, {"Tip": np.full((4, 4), number)})], ["ok"])
        writer.add_event(f"frame {number}")
        print(number + 1, flush=True)
except KSTMixerError as error:
    print(error)
"""
needs_size_limit = pytest.mark.skipif(sys.platform == "win32", reason="no limit on file size")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new földer" / "run.csv"


def open_tip_writer(path):
    return RecordingWriter(path, RecordingHeader(("Tip",)))


def record_until_disk_full(path, size):
    command = [sys.executable, "-B", "-c", WRITER_SCRIPT, path, str(size)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_frames_events_and_markers_are_readable_before_close(path):
    run = make_full_recording()
    frames, writer = list(run.frames()), RecordingWriter(path, run.header, marker_count=12)
    writer.add_event(run.events[0][1])
    writer.append([], [])
    writer.append(frames[:5], run.statuses[:5], run.markers[:5])
    for _, text in run.events[1:]:
        writer.add_event(text)
    writer.append(frames[5:], run.statuses[5:], run.markers[5:])
    assert_same_recording(read_recording(path), run)
    writer.close()
    writer.close()
    assert_same_recording(read_recording(path), run)


def test_killed_process_loses_no_frame_that_it_had_appended(path):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER_SCRIPT, path], stdout=subprocess.PIPE
    ) as child:
        for _ in range(500):
            child.stdout.readline()
        child.kill()
        appended = 500 + child.stdout.read().count(b"\n")
    run = read_recording(path)
    assert len(run) >= appended
    assert run.poses[:, 0, 0, 3].tolist() == list(range(len(run)))
    assert run.events[appended - 1][1] == f"frame {appended - 1}"


def test_single_sensor_layout_is_preserved(path):
    run = make_withdrawal(3).replace_header(spacings_mm=())
    with closing(RecordingWriter(path, run.header, marker_count=12)) as writer:
        writer.append(list(run.frames()), [""] * len(run), run.markers)
    assert_same_recording(read_recording(path), run)


@needs_size_limit
def test_full_disk_is_reported_and_leaves_complete_rows(path):
    message = record_until_disk_full(path, 5000)[-1]
    assert f"first {len(read_recording(path))} frames are kept. Free some disk space" in message
    assert path.read_bytes().endswith(b"\n")


@needs_size_limit
def test_disk_too_full_for_the_header_leaves_no_file(path):
    assert "Cannot write" in record_until_disk_full(path, 50)[-1]
    assert not path.exists()


def test_existing_file_is_not_overwritten(tmp_path):
    (tmp_path / "run.csv").write_text("yesterday")
    with pytest.raises(KSTMixerError, match="exists already"):
        open_tip_writer(tmp_path / "run.csv")
    assert (tmp_path / "run.csv").read_text() == "yesterday"


def test_decreasing_time_infinite_pose_and_unknown_tool_keep_file_readable(path):
    writer = open_tip_writer(path)
    writer.append([Frame(2.0, {"Tip": np.eye(4), "Other": np.eye(4)})], ["ok"])
    writer.append([Frame(1.0, {"Tip": np.diag([np.inf, 1, 1, 1])})], ["ok"])
    writer.close()
    run = read_recording(path)
    assert run.times_s.tolist() == [2, 2]
    assert [list(frame.poses) for frame in run.frames()] == [["Tip"], []]


def test_writer_enforces_reader_size_limits(path, monkeypatch):
    writer = open_tip_writer(path)
    writer.append([Frame(0.0, {})], ["ok"])
    with pytest.raises(KSTMixerError, match="Shorten"):
        writer.add_event("long" * 3000)
    monkeypatch.setattr(writer_module, "MAX_TEXT_BYTES", path.stat().st_size)
    with pytest.raises(KSTMixerError, match="Start a new one"):
        writer.append([Frame(1.0, {})], ["ok"])
    writer.close()
    assert len(read_recording(path)) == 1
