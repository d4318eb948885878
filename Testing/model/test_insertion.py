import numpy as np
import pytest

from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.insertion import InsertionLengthEstimator
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.formats.dat_file import VOXEL_TO_RAS_MM
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.training.runs import checked_runs, get_common_colon, get_common_spacings
from Testing.shared_data import get_phantom_run_paths

BEND_MM = 300.0
OFFSETS_MM = np.array([0.0, 150, 300, 450])


def sample_path(arcs_mm):
    """Return positions and directions on a path that is straight outside and circular inside."""
    angles = np.maximum(arcs_mm, 0) / BEND_MM
    zero = np.zeros_like(angles)
    positions = BEND_MM * np.stack([1 - np.cos(angles), zero, np.sin(angles)], axis=-1)
    positions[..., 2] += np.minimum(arcs_mm, 0)
    return positions, np.stack([np.sin(angles), zero, np.cos(angles)], axis=-1)


ESTIMATOR = InsertionLengthEstimator(
    Colon.from_centerline(sample_path(np.arange(700.0))[0]), np.diff(OFFSETS_MM)
)


def make_track(lengths_mm, lost=()):
    lengths_mm = np.array(lengths_mm, dtype=float)
    positions, directions = sample_path(lengths_mm[:, None] - OFFSETS_MM)
    positions[:, lost] = directions[:, lost] = np.nan
    return ScopeTrack(np.arange(len(lengths_mm)) / 6, positions, directions)


@pytest.mark.parametrize("lost", [[], [0], [1], [2], [3], [1, 2], [1, 2, 3]])
def test_the_length_is_right_whichever_sensors_are_lost(lost):
    lengths_mm = np.arange(5.0, 600, 7)
    measured = ESTIMATOR.estimate_insertion(make_track(lengths_mm, lost))
    np.testing.assert_allclose(measured.lengths_mm, lengths_mm, atol=1.0)


def test_sensors_outside_add_no_length_wherever_they_lie():
    track = make_track([100])
    track.positions[0, 2:] = [[150, 0, -20], [200, 0, 120]]
    measured = ESTIMATOR.estimate_insertion(track)
    assert measured.lengths_mm[0] == pytest.approx(100, abs=0.5)
    assert measured.inside.tolist() == [[True, False, False, False]]


def test_a_scope_that_has_not_entered_has_no_length():
    measured = ESTIMATOR.estimate_insertion(make_track([-40]))
    assert measured.lengths_mm[0] == 0
    assert not measured.inside.any()


def test_the_untracked_length_is_reported():
    assert ESTIMATOR.estimate_insertion(make_track([600])).untracked_mm[0] == pytest.approx(
        150, abs=0.5
    )
    assert ESTIMATOR.estimate_insertion(make_track([310])).untracked_mm[0] == pytest.approx(
        10, abs=0.5
    )


def test_a_frame_without_sensors_has_no_length():
    measured = ESTIMATOR.estimate_insertion(make_track([200], lost=[0, 1, 2, 3]))
    assert np.isnan(measured.lengths_mm[0])


def read_published_lengths(path):
    lines = path.read_text().split("sensorinterpolate")[1].strip().splitlines()
    voxels = (np.array(line.split(), dtype=float).reshape(-1, 3) for line in lines)
    return [curves.compute_arc_lengths(points * VOXEL_TO_RAS_MM)[-1] for points in voxels]


def test_real_lengths_are_close_to_the_authors_curves():
    paths = get_phantom_run_paths()
    runs = checked_runs([read_recording(path) for path in paths])
    estimator = InsertionLengthEstimator(get_common_colon(runs), get_common_spacings(runs))
    estimated = np.concatenate([estimator.estimate_insertion(run.track).lengths_mm for run in runs])
    differences = np.abs(
        estimated - np.concatenate([read_published_lengths(path) for path in paths])
    )
    assert np.median(differences) < 5
    assert np.quantile(differences, 0.95) < 15
