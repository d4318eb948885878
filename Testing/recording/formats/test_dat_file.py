import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording
from Testing.recording.sample_runs import format_dat_text, make_helix_colon
from Testing.shared_data import get_data_path, get_phantom_run_paths

TIP = [100, 200, 300, 0, 0, 0.83]


def read_text(tmp_path, text):
    (tmp_path / "run.dat").write_text(text)
    return read_recording(tmp_path / "run.dat")


def test_voxels_become_millimeters_ras_in_six_slots_at_six_hertz(tmp_path):
    run = read_text(tmp_path, format_dat_text([TIP, TIP]))
    track = run.compute_scope_track()
    assert track.positions[0, 0] == pytest.approx([-73.8, -147.6, -361.4235])
    assert track.directions[0, 0] == pytest.approx([0, 0, -1])
    assert track.present.tolist() == [[True] + [False] * 5] * 2
    assert run.times_s == pytest.approx([0, 1 / 6])
    assert run.markers is None
    assert run.header.colon is None


def test_rest_shape_is_the_mean_of_the_last_six_frames_and_starts_at_the_anus(tmp_path):
    markers = make_helix_colon().markers + np.arange(9)[:, None, None]
    run = read_text(
        tmp_path, format_dat_text([TIP] * 9, markers) + "sensorinterpolate\n1 2 3 200 0 0\n"
    )
    assert run.header.colon.markers == pytest.approx(run.markers[3:].mean(axis=0))
    assert run.header.colon.anus == pytest.approx([-147.6, 0, 0])


def test_run_with_degenerate_markers_is_read_without_colon(tmp_path):
    run = read_text(tmp_path, format_dat_text([TIP], np.ones((1, 12, 3))))
    assert run.header.colon is None
    assert len(run) == 1


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("1 2 3\n", "no frames"),
        (format_dat_text([TIP, TIP[:4]]), "Line 3 .* triples"),
        (format_dat_text([TIP * 7]), "1 to 6 positions"),
        (format_dat_text([[1, 2, 3, 0, 0, 0]]), "direction"),
        (format_dat_text([[np.nan] * 6]), "not a voxel index"),
        (format_dat_text([TIP], np.ones((2, 12, 3))), "2 frames of markers and 1 of sensors"),
        (format_dat_text([TIP] * 2, [np.ones(36), np.ones(33)]), "11 markers, not 12"),
    ],
)
def test_malformed_file_is_rejected_with_cause(tmp_path, text, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        read_text(tmp_path, text)


def test_real_sensors_keep_their_slots():
    tracks = [read_recording(path).compute_scope_track() for path in get_phantom_run_paths()]
    assert sum(map(len, tracks)) == 1388
    for track in tracks:
        assert np.nanmax(np.linalg.norm(np.diff(track.positions, axis=0), axis=2)) < 40
        assert np.nanmax(np.linalg.norm(np.diff(track.positions, axis=1), axis=2)) < 160


def test_real_run_five_loses_its_second_sensor_once_and_its_tip_once():
    run = read_recording(get_data_path("phantom-runs", "colonoscope5_modified2.dat"))
    present = run.compute_scope_track().present
    assert np.flatnonzero(present[28]).tolist() == [0, 2, 3, 4]
    assert np.flatnonzero(present[55]).tolist() == [1, 2, 3]


@pytest.mark.parametrize("frames", [56, 88, 96, 209])
def test_removing_later_frames_and_the_ground_truth_changes_no_pose(tmp_path, frames):
    path = get_data_path("phantom-runs", "colonoscope2_modified2.dat")
    lines = path.read_text().splitlines()
    start = lines.index("sensorposanddir")
    truncated = read_text(tmp_path, "\n".join(lines[start : start + 1 + frames]))
    np.testing.assert_array_equal(truncated.poses, read_recording(path).poses[:frames])
