"""The bundled weights, on simulated runs of the demo phantom, which training never saw."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.model.model_file import deserialize_model, serialize_model
from KSTMixerLib.model.pretrained.pretrained_model import load_pretrained_model
from KSTMixerLib.navigation.adaptation import adapt_to_recording
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.estimator import Estimator, find_warm_up_frames, predict
from KSTMixerLib.navigation.scope_path import ScopePathEstimator
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.scope_layout import SCOPE_PRESETS
from KSTMixerLib.simulation.runs import simulate_demo_run
from Testing.demo_data import get_deep_frames, get_pretrained_model, simulate_held_out_run
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.navigation.test_status import FAULTS, get_most_common_status
from Testing.shared_data import get_phantom_run_paths

COLON = get_pretrained_model().colon


@cache
def simulate_dense_run():
    """Return a run at 3 Hz with 64 sensors 20 mm apart, from which layouts are selected."""
    return simulate_demo_run(COLON, (20.0,) * 63, seed=7)[::10]


def select_sensors(indices):
    run = simulate_dense_run()
    track = run.compute_scope_track()
    track = ScopeTrack(track.times_s, track.positions[:, indices], track.directions[:, indices])
    return Recording.from_scope_track(track, run.markers, COLON, tuple(20.0 * np.diff(indices)))


def compute_error_ratio(estimates, run):
    error = np.nanmean(compute_norms(estimates.markers - run.markers))
    return error / compute_norms(COLON.markers - run.markers).mean()


@pytest.mark.parametrize(
    ("indices", "max_ratio"),
    [
        ([0], 0.6),
        ([0, 7, 15, 22, 30, 37], 0.4),
        ([0, 2, 3, 12, 20, 41, 45, 60], 0.45),
        (list(range(64)), 0.4),
    ],
    ids=["tip", "short", "uneven", "64"],
)
def test_any_layout_is_tracked_without_training(indices, max_ratio):
    run = select_sensors(indices)
    estimates = predict(load_pretrained_model(COLON), run)
    assert compute_error_ratio(estimates, run) < max_ratio
    assert estimates.statuses.count(Status.OK) > 0.95 * len(run)
    assert np.mean(compute_norms(estimates.markers - run.markers) < estimates.radii_mm) > 0.85


def test_radii_grow_where_no_sensor_constrains_the_colon():
    covering, tip_only = (
        predict(load_pretrained_model(COLON), select_sensors(indices))
        for indices in (list(range(0, 64, 8)), [0])
    )
    deep = covering.tip_arcs_mm > 0.8 * COLON.length_mm
    sigmoid = np.array([COLON.get_segment_name(arc) == "Sigmoid" for arc in COLON.station_arcs_mm])
    radii = [each.station_radii_mm[deep][:, sigmoid].mean() for each in (covering, tip_only)]
    assert radii[1] > 1.5 * radii[0]


def test_the_insertion_is_estimated_without_a_sensor_near_the_anus():
    covering, tip_only = (
        predict(load_pretrained_model(COLON), select_sensors(indices))
        for indices in (list(range(0, 64, 4)), [0])
    )
    assert covering.insertion_mm.max() > 800
    assert np.abs(tip_only.insertion_mm - covering.insertion_mm).mean() < 80


def test_measured_spacings_give_nearly_the_estimates_of_stated_ones():
    run = select_sensors([0, 6, 15, 22, 30, 40])
    stated = predict(load_pretrained_model(COLON), run)
    measured = predict(load_pretrained_model(COLON), run.replace_header(spacings_mm=None))
    assert compute_norms(measured.markers - stated.markers).mean() < 0.5
    assert measured.statuses.count(Status.OK) > 0.97 * len(run)


@pytest.mark.parametrize("spacings_mm", [None, get_pretrained_model().spacings_mm])
def test_estimates_are_causal_and_independent_of_batching(spacings_mm):
    model = load_pretrained_model(COLON, spacings_mm)
    track = simulate_held_out_run()[600:1600:10].compute_scope_track()
    track.positions[30:35] = track.directions[30:35] = track.positions[50:60, 0] = np.nan
    track.directions[50:60, 0] = np.nan
    estimator = Estimator(model)
    singly = Estimates.from_batches([estimator.process(track[i : i + 1]) for i in range(80)])
    batched = Estimator(model).process(track)[:80]
    np.testing.assert_allclose(singly.markers, batched.markers, atol=0.01)
    np.testing.assert_allclose(singly.tip_arcs_mm, batched.tip_arcs_mm, atol=0.01)
    assert singly.statuses == batched.statuses
    assert np.isnan(batched.markers[30:35]).all()
    assert np.isfinite(batched.markers[35:]).all()


def test_the_pose_of_the_phantom_changes_no_estimate():
    run, move = get_deep_frames(40), make_random_rigid_transform(2)
    moved_colon = COLON.apply_transform(move)
    moved_run = run.replace_header(tracker_to_ct=move, colon=moved_colon)
    moved = predict(get_pretrained_model(), moved_run, moved_colon)
    expected = transform_points(move, predict(get_pretrained_model(), run).markers)
    assert compute_norms(moved.markers - expected).max() < 0.05


def test_the_warm_up_frames_restore_the_estimate_after_a_seek():
    model, track = get_pretrained_model(), simulate_held_out_run()[::5].compute_scope_track()[:300]
    frames = np.array([*find_warm_up_frames(model, track[:-1]), len(track) - 1])
    assert len(frames) < 0.6 * len(track)
    played, after_seek = (Estimator(model).process(each) for each in (track, track[frames]))
    np.testing.assert_allclose(after_seek.markers[-1], played.markers[-1], atol=0.01)


def test_after_a_jump_the_estimate_is_that_of_a_new_stream():
    model, track = get_pretrained_model(), simulate_held_out_run()[::5].compute_scope_track()
    jumped = Estimator(model).process(track[np.r_[20:60, 170:180]])[40:]
    fresh = Estimator(model).process(track[170:180])
    np.testing.assert_allclose(jumped.markers, fresh.markers, atol=0.01)


def test_a_tip_offset_locates_the_tip_ahead_of_the_first_sensor():
    at_tip, behind = select_sensors(list(range(0, 60, 8))), select_sensors(list(range(2, 60, 8)))
    behind = behind.replace_header(sensors=replace(behind.header.sensors, tip_offset_mm=40.0))
    expected, found = (predict(load_pretrained_model(COLON), run) for run in (at_tip, behind))
    assert abs(np.median(found.tip_arcs_mm - expected.tip_arcs_mm)) < 5


@pytest.mark.parametrize(
    "fault", sorted(FAULTS.keys() - {"most sensors lost", "a scope in too deep"})
)
def test_each_setup_fault_has_its_status(fault):
    change, expected = FAULTS[fault]
    track = get_deep_frames(240)[::8].compute_scope_track()
    assert get_most_common_status(get_pretrained_model(), track, change) is expected


def test_a_recording_replaces_the_colon_and_layout_of_a_stored_model_only():
    run, shifted = select_sensors([0, 7, 14, 21])[40:50], np.eye(4)
    shifted[0, 3] = 5.0
    chosen = load_pretrained_model(COLON.apply_transform(shifted), (100.0, 100.0, 100.0))
    kept = adapt_to_recording(chosen, run.header)
    replaced = adapt_to_recording(deserialize_model(serialize_model(chosen), "stored"), run.header)
    assert (kept.colon, kept.spacings_mm) == (chosen.colon, (100.0,) * 3)
    assert (replaced.colon, replaced.spacings_mm) == (COLON, (140.0,) * 3)


def test_a_pose_that_is_not_finite_counts_as_lost():
    track = get_deep_frames(40)[::8].compute_scope_track()
    track.directions[1, 2, 0], track.positions[2, 3, 1] = np.nan, np.inf
    assert np.isfinite(Estimator(get_pretrained_model()).process(track).markers).all()


def test_more_sensors_than_the_stated_layout_are_refused():
    model = load_pretrained_model(COLON, SCOPE_PRESETS["aurora-6"].spacings_mm)
    with pytest.raises(KSTMixerError, match="8 sensors, and the stated spacing is for 6"):
        predict(model, select_sensors(list(range(8))))


@pytest.mark.parametrize("length_mm", [50.0, 9000.0])
def test_the_shortest_and_longest_colons_give_finite_estimates(length_mm):
    colon = Colon.from_centerline(np.array([[0.0, 0, 0], [0, 0, length_mm]]))
    track = ScopeTrack(np.zeros(1), np.array([[[0.0, 0, 30]]]), np.array([[[0.0, 0, 1]]]))
    assert np.isfinite(Estimator(load_pretrained_model(colon)).process(track).markers).all()


def test_the_scope_path_passes_near_the_sensors_and_stays_inside_the_wall():
    track = simulate_held_out_run()[::30].compute_scope_track()
    estimates, paths = Estimator(get_pretrained_model()).process(track), ScopePathEstimator(COLON)
    residuals = []
    for index in range(3, len(track) - 3):
        rows = slice(index, index + 1)
        path = paths.estimate_path(track[rows], estimates[rows])
        residuals.append(curves.project_points(path, track.positions[index])[1])
        centerline = COLON.displace_centerline(estimates.displacements[index])
        inserted = path[: compute_norms(path - centerline[0]).argmin()]
        distances = compute_norms(inserted[:, None] - centerline) - COLON.radii_mm
        assert distances.min(axis=1).max() < 0
    assert np.mean(residuals) < 1.5


def test_the_scope_path_follows_the_sensors_in_an_untraced_colon():
    track = simulate_held_out_run()[::30].compute_scope_track()
    estimates = Estimator(get_pretrained_model()).process(track)
    rows = slice(len(track) // 2, len(track) // 2 + 1)
    assert estimates[rows].statuses[0] is Status.OK
    paths = ScopePathEstimator(replace(COLON, traced=False))
    path = paths.estimate_path(track[rows], estimates[rows])
    assert np.isfinite(path).all()
    assert curves.project_points(path, track.positions[rows][0])[1].mean() < 1.5


def test_real_runs_are_estimated_better_than_by_their_rest_shape():
    ratios, statuses, coverage = [], [], []
    for run in map(read_recording, get_phantom_run_paths()):
        colon = run.header.colon
        estimates = predict(load_pretrained_model(colon), run)
        errors = [
            compute_norms(m - run.markers)[:-18].mean() for m in (estimates.markers, colon.markers)
        ]
        ratios.append(errors[0] / errors[1])
        statuses += estimates.statuses
        coverage.append(
            np.mean(compute_norms(estimates.markers - run.markers) < estimates.radii_mm)
        )
    assert np.mean(ratios) < 0.87
    assert 0.85 < np.mean(coverage) < 0.95
    assert statuses.count(Status.OK) > 0.9 * len(statuses)
