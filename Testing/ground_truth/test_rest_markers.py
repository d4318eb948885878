import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.rest_markers import assign_measured_markers, fit_camera
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.recording.sample_runs import make_withdrawal

RUN = make_withdrawal(300, rate_hz=30)
COLON = RUN.header.colon


def test_camera_is_fitted_at_rest_despite_noise_and_hidden_marker():
    noise = np.random.default_rng(0).normal(0, 2, RUN.markers.shape)
    measured = transform_points(make_random_rigid_transform(5), RUN.markers) + noise
    measured[200:, 3] = np.nan
    fit = fit_camera(MarkerTable(RUN.times_s, measured), COLON)
    round_trip = fit.registration.source_to_target @ make_random_rigid_transform(5)
    assert transform_points(round_trip, COLON.markers) == pytest.approx(COLON.markers, abs=0.7)
    assert fit.time_s > 9.5
    assert fit.marker_numbers == (1, 2, 3, *range(5, 13))


def test_mirrored_camera_or_too_few_markers_are_rejected():
    with pytest.raises(KSTMixerError, match="mirror"):
        fit_camera(MarkerTable(RUN.times_s, RUN.markers * [-1, 1, 1]), COLON)
    measured = RUN.markers.copy()
    measured[:, 2:] = np.nan
    with pytest.raises(KSTMixerError, match="never shows 3 markers"):
        fit_camera(MarkerTable(RUN.times_s, measured), COLON)


def test_marker_placement_requires_tip_near_anus():
    with pytest.raises(KSTMixerError, match="near the anus"):
        assign_measured_markers(COLON, RUN[:100])
