import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.marker_table import MarkerTable, read_marker_table, write_marker_table
from Testing.recording.sample_runs import make_withdrawal

HEADER = "time_s,m01_r,m01_a,m01_s\n"
ROWS = "0.5,1.5,-2,-1300.25\n1,,,\n"
VARIANTS = {
    "plain": HEADER + ROWS,
    "byte order mark and CRLF": "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
    "decimal commas": (HEADER + ROWS).replace(",", ";").replace(".", ","),
    "tabs": (HEADER + ROWS).replace(",", "\t"),
    "spaces": (HEADER + ROWS).replace(",", " , "),
    "title and empty rows": f"Run 3, first time, soft phantom\n,,,\n{HEADER}\n,,,\n{ROWS},,,\n",
    "units and comments": f"{HEADER}[s],mm,mm,mm\n# lid off, again\n{ROWS}#end\n",
    "other names": "Time (s),Marker 1 X (mm),MARKER1_Y,m1.z\n" + ROWS,
    "other order": 'note,m01_s,m01_a,m01_r,time_s\nhand,,,,1\n"a,\nb",-1300.25,-2,1.5,.5\n',
    "thousands": HEADER + '0.5,1.5,\N{MINUS SIGN}2,"-1,300.25"\n1,NaN,#N/A,NA\n',
    "European thousands": "time_s;m01_r;m01_a;m01_s\n5E-1;1,5;-2;-1.300,25\n1\n",
    "zeros for a hole": HEADER + "0.5,1.5,-2,-1300.25\n1,0,0,0",
}


def read_text(tmp_path, text):
    (tmp_path / "markers.csv").write_bytes(text.encode())
    return read_marker_table(tmp_path / "markers.csv")


def test_round_trip_preserves_table_with_gaps(tmp_path):
    run = make_withdrawal()
    run.markers[3:9, 2] = np.nan
    write_marker_table(MarkerTable(run.times_s, run.markers), tmp_path / "markers.csv")
    table = read_marker_table(tmp_path / "markers.csv")
    np.testing.assert_allclose(table.positions, run.markers, atol=1e-4)
    np.testing.assert_allclose(table.times_s, run.times_s, atol=1e-6)


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_variants_give_same_table(tmp_path, variant):
    table = read_text(tmp_path, VARIANTS[variant])
    assert table.times_s.tolist() == [0.5, 1]
    np.testing.assert_array_equal(table.positions, [[[1.5, -2, -1300.25]], [[np.nan] * 3]])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (ROWS, "no header row"),
        (HEADER, "no rows"),
        ("time_s,a,b\n1,2,3\n", "no marker columns"),
        ("time_s,m02_r,m02_a,m02_s\n", "no column m01_r"),
        ("time_s,m00_r,m00_a,m00_s\n", "marker 0"),
        ("time_s,m01_r,m1_r,m01_a,m01_s\n", "m1_r twice"),
        (HEADER + "0,1,,3\n", "Line 2 .* only some of the numbers of marker 1"),
        (HEADER + ROWS + ",1,2,3\n", "Line 4 .* no time"),
        (HEADER + ROWS + "2,1,two,3\n", "Line 4 .* 'two' under m01_a"),
        (HEADER + ROWS + "#REF!,1,2,3\n", "Line 4 .* '#REF!' under time_s"),
        (HEADER + ROWS + "2,1,inf,3\n", "too large"),
        (HEADER + ROWS + '2,1,"1,234",3\n', "'1,234' .* unclear"),
        (HEADER + "0,5,1,5,2,0,3,0\n", "more cells than the header"),
        (HEADER + '0,"1,2,3\n' + ROWS, "Line 2 .* stray quote"),
    ],
)
def test_invalid_or_ambiguous_table_is_rejected_with_cause(tmp_path, text, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        read_text(tmp_path, text)
