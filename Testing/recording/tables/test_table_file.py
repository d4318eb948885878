import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording

COLUMNS = "s1_x,s1_y,s1_z,s1_dx,s1_dy,s1_dz"
HEADER = f"time_s,{COLUMNS}\n"
POSE = "1.5,2,3,0,0,1"
ROWS = f"0.5,{POSE}\n0.75,{POSE}\n"
TABLE = HEADER + ROWS
LAYOUTS = {
    "commented header": "# " + TABLE,
    "commented header after a comment": f"# first time, a, b\n#{HEADER}# in mm\n{ROWS}",
    "header repeated in a comment": f"# {HEADER}{TABLE}",
    "MATLAB comment": "% " + TABLE,
    "spaces": TABLE.replace(",", " "),
    "aligned": TABLE.replace(",", " \t  ").replace("\n", " \n  ").replace("time_s", "Time (s)"),
    "spaces and decimal commas": TABLE.replace(",", " ").replace(".", ","),
    "commas only in the header": f"# {HEADER}{ROWS.replace(',', ' ')}",
    "commas only in the rows": f"# {HEADER.replace(',', ' ')}{ROWS}",
    "title that names a time": f"Run 3, time, soft phantom\n2026-01-05\n{TABLE}",
    "header repeated between rows": TABLE.replace("\n0.75", f"\n{HEADER}0.75"),
    "port and frame columns": f"port,frame,{HEADER}%1,8,0.5,{POSE}\n%1,16,0.75,{POSE}\n",
    "no line end": TABLE.rstrip(),
    "no line end and no event cell": f"time_s,{COLUMNS},event\n{ROWS.rstrip()}",
    "row of units": f"time,{COLUMNS}\nms,mm,mm,mm,-,-,-\n500,{POSE}\n750,{POSE}\n",
}


def read_table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "run.csv").write_bytes(text.encode(encoding))
    return read_recording(tmp_path / "run.csv")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_change_the_values(tmp_path, layout):
    track = read_table(tmp_path, LAYOUTS[layout]).compute_scope_track()
    assert track.times_s.tolist() == [0.5, 0.75]
    assert track.positions.tolist() == [[[1.5, 2, 3]]] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["Polyp größer", "côlon à 5 €", "é"])
def test_text_is_decoded_at_any_file_offset(tmp_path, encoding, text):
    rows = f"0,{POSE},\n" * 300
    run = read_table(
        tmp_path, f"time_s,{COLUMNS},event\n0,{POSE},\n{rows}0,{POSE},{text}\n{rows}", encoding
    )
    assert run.events == ((0, text),)


@pytest.mark.parametrize(
    ("name", "first", "second", "first_time_s"),
    [
        ("Time (sec)", "2", "2.25", 2),
        ("t", "2", "2.25", 2),
        ("Seconds", "2", "2.25", 2),
        ("elapsed_time", "2", "2.25", 2),
        ("time_ms", "2000", "2250", 2),
        ("TimeInMilliseconds", "2000", "2250", 2),
        ("Timestamp [\N{MICRO SIGN}s]", "2000000", "2250000", 2),
        ("t_ns", "2e9", "2.25e9", 2),
        ("Time (min)", "1", str(1 + 0.25 / 60), 60),
        ("timestamp", "1700000000000", "1700000000250", 1.7e9),
        ("timestamps", "1700000000000000000", "1700000000250000000", 1.7e9),
        ("Time", "01:00:59.9", "01:01:00.15", 3659.9),
        ("Time", "02:03.0", "02:03.25", 123),
        ("datetime", "2023-11-14T22:13:20Z", "2023-11-14 23:13:20.25+01:00", 1.7e9),
    ],
)
def test_time_is_converted_to_seconds(tmp_path, name, first, second, first_time_s):
    run = read_table(tmp_path, f"{name},{COLUMNS}\n{first},{POSE}\n{second},{POSE}\n")
    np.testing.assert_allclose(run.times_s - first_time_s, [0, 0.25], atol=1e-6)


def test_time_column_with_a_unit_is_preferred(tmp_path):
    assert read_table(tmp_path, f"timestamp,{HEADER}77,0.5,{POSE}\n").times_s.tolist() == [0.5]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (f"time,{COLUMNS}\n0,{POSE}\n25,{POSE}\n", "no unit, and its rows are 25 apart"),
        (f"time,{COLUMNS}\n0:00:01,{POSE}\n2,{POSE}\n", "Line 3 .* time '2'"),
        (f"time_s,{HEADER}0,0,{POSE}\n", "time_s twice"),
        (TABLE.replace(",", " ") + "1 2 3\n", "Line 4 .* Write NaN"),
        (TABLE + "1,2,3", "Line 4 .* may be truncated"),
        ("\x81\x8d\xff", "not text in UTF-8"),
    ],
)
def test_ambiguous_table_is_rejected_with_its_cause(tmp_path, text, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        read_table(tmp_path, text, "latin-1")
