from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import invert_rigid_transform, transform_points
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.truth import join_truth
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.recording.sample_runs import make_withdrawal

TRUTH = make_withdrawal()
UNLABELED = replace(TRUTH, markers=None)
TIMES, MARKERS, REST = TRUTH.times_s, TRUTH.markers, TRUTH.header.colon.markers


def make_drifting_markers(times_s):
    return REST + np.multiply.outer(times_s, [1.0, -2.0, 0.5])[:, None]


def test_valid_table_with_rounded_times_is_unchanged():
    joined = join_truth(UNLABELED, MarkerTable(np.round(TIMES, 3), MARKERS))
    np.testing.assert_array_equal(joined.recording.markers, MARKERS)
    assert (joined.changes, joined.flagged_frames) == ([], ())


@pytest.mark.parametrize("rate_hz", [1, 7, 30, 500])
def test_table_is_resampled_from_any_rate_clock_and_coordinates(rate_hz):
    times_s = np.arange(-1.03, 12, 1 / rate_hz)
    camera_to_ct = make_random_rigid_transform(4)
    measured = transform_points(
        invert_rigid_transform(camera_to_ct), make_drifting_markers(times_s)
    )
    joined = join_truth(UNLABELED, MarkerTable(times_s + 500, measured), -500, camera_to_ct)
    np.testing.assert_allclose(joined.recording.markers, make_drifting_markers(TIMES), atol=0.005)


def test_blank_cells_missing_rows_and_the_time_beyond_the_table_stay_gaps():
    times_s = np.arange(0, 8.01, 0.05)
    times_s = times_s[(times_s < 4.02) | (times_s > 4.98)]
    positions = make_drifting_markers(times_s)
    positions[(times_s > 1.02) & (times_s < 1.98), 5] = np.nan
    joined = join_truth(UNLABELED, MarkerTable(times_s, positions))
    expected = make_drifting_markers(TIMES)
    expected[7:12, 5] = expected[25:30] = expected[49:] = np.nan
    np.testing.assert_allclose(joined.recording.markers, expected)
    assert "Left 16 of 60 frames blank" in joined.changes[0]
    assert "Left gaps in 5 of 60" in joined.changes[1]


def test_jump_is_flagged_and_replacement_is_reported():
    positions = MARKERS.copy()
    positions[30, 4, 2] += 50
    joined = join_truth(TRUTH, MarkerTable(TIMES, positions))
    np.testing.assert_array_equal(joined.recording.markers, positions)
    assert joined.flagged_frames == (30,)
    assert joined.changes == ["Replaced the markers that the recording had."]


@pytest.mark.parametrize("colon", [TRUTH.header.colon, None])
@pytest.mark.parametrize(
    ("table", "expected_message"),
    [
        (MarkerTable(TIMES + 100, MARKERS), "do not overlap .* -100.000 s"),
        (MarkerTable(TIMES * 1000, MARKERS), "milliseconds"),
        (MarkerTable(TIMES, MARKERS / 1000), "units"),
        (MarkerTable(TIMES, MARKERS / 10), "units"),
        (MarkerTable(TIMES, MARKERS * 10), "units"),
        (MarkerTable(TIMES, MARKERS * np.nan), "fewer than two markers"),
        (MarkerTable(TIMES, np.add(MARKERS, [0, 0, 900])), "camera's coordinates"),
    ],
)
def test_mismatched_table_is_rejected_with_cause(colon, table, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        join_truth(UNLABELED.replace_header(colon=colon), table)


@pytest.mark.parametrize(
    ("positions", "expected_message"),
    [
        (MARKERS[:, :11], "11 markers and the recording's colon has 12"),
        (MARKERS[:, ::-1], "Marker 1 of the table lies where marker 12 belongs"),
        (MARKERS * [-1, -1, 1], "not LPS"),
    ],
)
def test_markers_of_another_colon_are_rejected(positions, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        join_truth(UNLABELED, MarkerTable(TIMES, positions))
