"""Interoperability of the receiver with other OpenIGTLink implementations."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from KSTMixerLib.recording.frames import stack_poses
from Testing.tracker.wire import NAMES, collect_frame_count

TEST_DIRECTORY = Path(__file__).parent
HEADERS = Path("/usr/include/openigtlink")


@pytest.fixture(scope="module")
def cxx_sender(tmp_path_factory):
    if not (HEADERS.is_dir() and shutil.which("c++")):
        pytest.skip("needs a C++ compiler and Debian's libopenigtlink-dev")
    program = tmp_path_factory.mktemp("sender") / "sender"
    subprocess.run(
        ["c++", TEST_DIRECTORY / "sender.cxx", "-I", HEADERS, "-lOpenIGTLink", "-o", program],
        check=True,
    )
    return program


def assert_numbered_frames(frames, count):
    assert [frame.time_s for frame in frames] == [number / 4 for number in range(count)]
    expected = [[[number, sensor, -30] for sensor in range(1, 7)] for number in range(count)]
    assert_allclose(stack_poses(frames, NAMES)[..., :3, 3], expected)


@pytest.mark.parametrize("message_type", ["TRANSFORM", "POSITION", "TDATA", "QTDATA"])
def test_messages_of_reference_library_are_decoded(cxx_sender, open_receiver, message_type):
    tracker = open_receiver(0, listen=True)
    subprocess.run([cxx_sender, str(tracker.port), message_type], check=True, timeout=30)
    frames = collect_frame_count(tracker, 10)
    assert_numbered_frames(frames, 10)
    rotation = Rotation.from_quat([0.1, -0.5, 0.5, 0.7]).as_matrix()
    assert_allclose(frames[9].poses[NAMES[0]][:3, :3], rotation, atol=1e-6)
    assert_allclose(frames[9].poses["Marker01"][:3, 3], [9, 8, 9])


@pytest.mark.parametrize("version", ["1", "2"])
def test_messages_of_pyigtl_server_are_decoded(open_receiver, version):
    command = [sys.executable, TEST_DIRECTORY / "pyigtl_server.py", version]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            assert_numbered_frames(
                collect_frame_count(open_receiver(int(child.stdout.readline())), 5), 5
            )
        finally:
            child.kill()
