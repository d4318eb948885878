import csv
import io
import re

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording, write_recording
from Testing.recording.sample_runs import (
    assert_same_recording,
    make_full_recording,
    make_withdrawal,
)

FULL = make_full_recording()
SINGLE_SENSOR = make_withdrawal(2).replace_header(spacings_mm=())
TIP = "s1_x,s1_y,s1_z,s1_dx,s1_dy,s1_dz"


@pytest.fixture
def path(tmp_path):
    write_recording(FULL, tmp_path / "run.csv")
    return tmp_path / "run.csv"


def read_cells(path, separator=","):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8")), delimiter=separator))


def read_text(path, text):
    path.write_text(text, encoding="utf-8")
    return read_recording(path)


def test_file_has_comments_header_and_one_row_per_frame(path):
    rows = read_cells(path)
    comments, (header, *frames) = rows[: -len(FULL) - 1], rows[-len(FULL) - 1 :]
    assert all(len(row) == 1 and row[0][0] == "#" and len(row[0]) < 256 for row in comments)
    first = dict(zip(header, frames[0], strict=True))
    assert float(first["time_s"]) == 1000
    assert float(first["Sensor1ToTracker_y"]) == pytest.approx(FULL.poses[0, 0, 1, 3], abs=1e-4)
    assert float(first["m02_a"]) == pytest.approx(FULL.markers[0, 1, 1], abs=1e-4)
    assert (first["status"], first["event"]) == ("ok", "start")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("text", ["=1+1", "-A1", "@SUM(1)", "+A1", "\t=A1", "a;=A1", 'a; "=A1'])
def test_no_cell_is_formula_with_any_separator(path, separator, text):
    run = FULL.replace_header(notes=text, tool_names=(*FULL.header.tool_names[:3], text))
    write_recording(type(run)(run.header, run.times_s, run.poses, events=((1000.0, text),)), path)
    cells = [cell.strip() for row in read_cells(path, separator) for cell in row]
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


@pytest.mark.parametrize("run", [FULL, SINGLE_SENSOR], ids=["full", "single sensor"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", "\t,", ",,"])
def test_spreadsheet_round_trip_preserves_recording(path, separator, decimal, quoting, run):
    write_recording(run, path)
    rows = read_cells(path)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for row in rows:
            cells = [c.replace(".", decimal) if re.fullmatch(r"[-\d.]+", c) else c for c in row]
            padding = [""] * (len(rows[-1]) + 2 - len(row))
            csv.writer(file, delimiter=separator, quoting=quoting).writerow(cells + padding)
    assert_same_recording(read_recording(path), run)


def test_column_names_ignore_case_and_punctuation(path):
    text = path.read_text(encoding="utf-8").replace("Sensor1ToTracker_", "SENSOR1 to tracker ")
    assert_same_recording(read_text(path, text), FULL)


def test_truncated_last_line_is_dropped(path):
    write_recording(FULL[:4].replace_header(colon=None), path)
    complete, data = read_recording(path), path.read_bytes()
    for end in range(data.rindex(b"\n", 0, -1), len(data) - 1, 3):
        path.write_bytes(data[:end])
        np.testing.assert_array_equal(read_recording(path).poses, complete.poses[:3])
    path.write_bytes(data[:-1])
    assert len(read_recording(path)) == 4


def test_plain_file_needs_only_positions_and_directions(path):
    run = read_text(
        path,
        f"# spacings_mm = 120\nTime (s),{TIP.replace('s1', 'Sensor 2')},{TIP}\n"
        "0,1,2,-120,0,3,4,1,2,3,0,0,2\n0.5,,,,,,,4,5,6,0,0,1",
    )
    track = run.compute_scope_track()
    assert run.header.sensors.names == ("Sensor1ToTracker", "Sensor2ToTracker")
    assert run.header.spacings_mm == (120,)
    assert track.positions[0].tolist() == [[1, 2, 3], [1, 2, -120]]
    assert track.directions[0, 1] == pytest.approx([0, 0.6, 0.8])
    assert track.present[1].tolist() == [True, False]


@pytest.mark.parametrize(
    ("names", "tip_first"),
    [(("tip", "rear coil"), ("tip", "rear coil")), (("em10", "em9"), ("em9", "em10"))],
)
def test_sensors_of_other_names_are_ordered_by_number_or_else_by_column(path, names, tip_first):
    columns = ",".join(TIP.replace("s1", name) for name in names)
    run = read_text(path, f"time_s,{columns}\n0,1,2,3,0,0,1,4,5,6,0,0,1\n")
    assert run.header.sensors.names == tip_first


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("time_s,m01_r,m01_a,m01_s\n0,1,2,3\n", "no sensor columns"),
        ("time_s,s1_x,s1_y,s1_z\n0,1,2,3\n", "no column s1_dx"),
        (f"time_s,{TIP}\n0,1,,3,0,0,1\n", "Line 2 .* only some"),
        (f"time_s,{TIP}\n0,1,2,3,0,0,0\n", "Line 2 .* no direction"),
        (f"time_s,{TIP}\n1,1,2,3,0,0,1\n0,1,2,3,0,0,1\n", "Line 3 .* earlier"),
        (f"time_s,{TIP},sensor1_x\n", "two tools of one name"),
        (f"# tracker_to_ct = 1 0 0\ntime_s,{TIP}\n", "'tracker_to_ct' lines"),
        (f"# colon_radii_mm = 1 2\ntime_s,{TIP}\n", "'colon_centerline' lines"),
        (f"# simulated = perhaps\ntime_s,{TIP}\n", "'simulated' lines"),
    ],
)
def test_invalid_file_is_rejected_with_cause(path, text, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        read_text(path, text)


@pytest.mark.parametrize(
    "placeholder",
    ["0,0,0,0,0,1", "0,0,0,0,0,0", "0,0,0,,,", "-9999,-9999,-9999,0,0,0", "-3.70E+28," * 5],
)
def test_placeholder_pose_counts_as_lost(path, placeholder):
    run = read_text(path, f"time_s,{TIP}\n0,0,0,1,0,0,1\n1,{placeholder}\n2,0,0,0,0,0.6,0.8\n")
    assert run.compute_scope_track().present[:, 0].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("suffixes", "quaternion"),
    [
        ("x y z qw qx qy qz", "0.8,0.6,0,0"),
        ("x y z qx qy qz qw", "0.6,0,0,0.8"),
        ("Tx Ty Tz Q0 Qx Qy Qz", "0.8,0.6,0,0"),
        ("x y z q0 q1 q2 q3", "-0.8,-0.6,0,0"),
    ],
)
def test_quaternion_columns_give_the_rotation(path, suffixes, quaternion):
    header = ",".join(["time_s", *(f"s1_{suffix}" for suffix in suffixes.split())])
    run = read_text(path, f"{header}\n0,1,2,3,{quaternion}\n1,0,0,0,1,0,0,0\n")
    expected = [[1, 0, 0, 1], [0, 0.28, -0.96, 2], [0, 0.96, 0.28, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(run.poses[0, 0], expected, atol=1e-12)
    assert np.isnan(run.poses[1]).all()
    with pytest.raises(KSTMixerError, match=r"Line 2 .* norm"):
        read_text(path, f"{header}\n0,1,2,3,10,20,30,0\n")
