import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording

POSE_COLUMNS = "State,Q0,Qx,Qy,Qz,Tx,Ty,Tz,Error"
TRACKED = "OK,0.7071068,0,0.7071068,0,10,20,-30,0.1"  # 90 degrees about Y, so Z points along X.
MISSING = "Missing," + "-3.697314E28," * 7 + "0"


def read_lines(tmp_path, lines):
    (tmp_path / "run.csv").write_text("\n".join(lines) + "\n")
    return read_recording(tmp_path / "run.csv")


def format_export(frame_numbers):
    header = f"Tools,Port,Frame,Face,{POSE_COLUMNS},Port,Frame,Face,{POSE_COLUMNS}"
    return [header, *(f"2,1,{n},1,{TRACKED},2,{n},1,{TRACKED}" for n in frame_numbers)]


def test_export_with_times_and_marker_columns_is_read(tmp_path):
    ports = ("Port 0x0A: coil  s/n:01", "Port 0x0B: coil  s/n:02")
    columns = f"Frame,Time [sec],Face,{POSE_COLUMNS},Markers,State,Tx,Ty,Tz"
    lines = ["Tools," + ",".join(f"{port},{columns}" for port in ports)]
    for index, second in enumerate([TRACKED, MISSING, TRACKED.replace("OK", "Out of Volume")]):
        groups = zip(ports, (TRACKED, second), strict=True)
        lines.append("2," + ",".join(f"{p},{index},7.{index},1,{g},1,OK,1,2,3" for p, g in groups))
    run = read_lines(tmp_path, lines)
    track = run.compute_scope_track()
    assert run.header.sensors.names == ("Port 0x0A", "Port 0x0B")
    assert track.times_s.tolist() == [7.0, 7.1, 7.2]
    assert track.present.tolist() == [[True, True], [True, False], [True, False]]
    np.testing.assert_allclose(track.positions[0], [[10, 20, -30]] * 2)
    np.testing.assert_allclose(track.directions[0], [[1, 0, 0]] * 2, atol=1e-6)


@pytest.mark.parametrize("frame_numbers", [(803, 811, 827), (803, 804, 806)])
def test_frame_numbers_are_converted_at_the_aurora_rate(tmp_path, frame_numbers):
    run = read_lines(tmp_path, format_export(frame_numbers))
    assert run.times_s.tolist() == [0, 0.025, 0.075]
    assert run.header.tool_names == ("Port 1", "Port 2")
    assert "Aurora" in run.header.notes


@pytest.mark.parametrize(
    ("lines", "expected_message"),
    [
        (format_export([3, 6, 9]), "rise by 3"),
        ([line.replace("Q0", "Rz") for line in format_export([8])], "no column Q0"),
        ([*format_export([8]), f"2,2,16,1,{TRACKED},1,16,1,{TRACKED}"], "Line 3 .* another port"),
    ],
)
def test_unsupported_export_is_rejected_with_its_cause(tmp_path, lines, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        read_lines(tmp_path, lines)
