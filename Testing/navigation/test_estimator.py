from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.estimator import Estimator, predict
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack
from Testing.demo_data import get_deep_frames, load_demo_model, simulate_held_out_run


def test_a_held_out_run_has_half_the_error_of_the_rest_shape():
    model, run = load_demo_model(), simulate_held_out_run()
    estimates = predict(model, run)
    error = compute_norms(estimates.markers - run.markers).mean()
    assert error < 0.5 * compute_norms(model.colon.markers - run.markers).mean()
    assert estimates.statuses.count(Status.OK) > 0.95 * len(run)


def test_frames_give_the_same_estimates_one_by_one_as_all_at_once():
    track = get_deep_frames(150).compute_scope_track()
    estimator = Estimator(load_demo_model())
    singly = Estimates.from_batches(
        [estimator.process(track[index : index + 1]) for index in range(len(track))]
    )
    single_batch = Estimator(load_demo_model()).process(track)
    np.testing.assert_allclose(singly.markers, single_batch.markers, atol=1e-3)
    np.testing.assert_allclose(singly.tip_arcs_mm, single_batch.tip_arcs_mm, atol=1e-2)
    assert singly.statuses == single_batch.statuses


def test_removing_later_frames_or_the_ground_truth_changes_no_estimate():
    run = get_deep_frames(200)
    complete = predict(load_demo_model(), run)
    truncated = predict(load_demo_model(), replace(run[:77], markers=None))
    np.testing.assert_allclose(truncated.markers, complete.markers[:77], atol=1e-3)


@pytest.mark.parametrize("present", range(1, 7))
def test_the_first_frame_has_an_estimate_with_any_number_of_sensors(present):
    track = get_deep_frames(1).compute_scope_track()
    truncated_track = ScopeTrack(
        track.times_s, track.positions[:, :present], track.directions[:, :present]
    )
    assert np.isfinite(Estimator(load_demo_model()).process(truncated_track).markers).all()


def test_a_frame_without_sensors_is_nan_and_affects_no_other():
    run = get_deep_frames()
    poses = run.poses.copy()
    poses[10] = np.nan
    estimates = predict(load_demo_model(), replace(run, poses=poses))
    assert np.isnan(estimates.markers[10]).all()
    assert np.isfinite(np.delete(estimates.markers, 10, axis=0)).all()


def test_the_tip_offset_moves_the_tip_but_not_the_colon():
    track = get_deep_frames().compute_scope_track()
    plain, offset = (Estimator(load_demo_model(), mm).process(track) for mm in (0.0, 20.0))
    np.testing.assert_allclose(offset.markers, plain.markers)
    assert np.mean(offset.tip_arcs_mm - plain.tip_arcs_mm) == pytest.approx(20, abs=6)


def test_the_tip_passes_along_the_whole_colon_without_a_jump():
    arcs = predict(load_demo_model(), simulate_held_out_run()).tip_arcs_mm
    assert arcs.max() > 0.95 * load_demo_model().colon.length_mm
    assert np.abs(np.diff(arcs)).max() < 30


def test_more_sensors_than_the_models_layout_are_refused():
    track = get_deep_frames(1).compute_scope_track()
    doubled = [np.hstack([values, values]) for values in (track.positions, track.directions)]
    with pytest.raises(KSTMixerError, match="sensors and the model was trained for"):
        Estimator(load_demo_model()).process(ScopeTrack(track.times_s, *doubled))
