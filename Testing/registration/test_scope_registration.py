from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms, make_rigid_transform, transform_points
from KSTMixerLib.model.pretrained.pretrained_model import load_pretrained_model
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.registration.scope_registration import register_scope
from KSTMixerLib.simulation.runs import simulate_runs
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.runs import checked_runs
from Testing.demo_data import get_pretrained_model, load_demo_model
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.shared_data import get_phantom_run_paths

for_both_models = pytest.mark.parametrize("get_model", [load_demo_model, get_pretrained_model])


@pytest.fixture(scope="module")
def untraced_model():
    """Return the version 1 model with an untraced colon, which skips the fit to the lumen."""
    model = load_demo_model()
    return replace(model, colon=replace(model.colon, traced=False))


@pytest.fixture(scope="module")
def simulated_tracks():
    model = load_demo_model()
    return [
        run.compute_scope_track() for run in simulate_runs(model.colon, 2, 3, model.spacings_mm)
    ]


@pytest.fixture(scope="module")
def real_folds():
    """Return each real run's track, with a look-up model of the other seven."""
    runs = checked_runs([read_recording(path) for path in get_phantom_run_paths()])
    return [(fit_baseline([r for r in runs if r is not run]), run.track) for run in runs]


def measure_error_mm(model, track, seed=0, initial_error=None):
    """Move `track` to a random pose, register it, and return the mean error at the markers."""
    ct_to_tracker = make_random_rigid_transform(seed)
    positions = transform_points(ct_to_tracker, track.positions)
    moved = ScopeTrack(track.times_s, positions, track.directions @ ct_to_tracker[:3, :3].T)
    initial = None if initial_error is None else initial_error @ np.linalg.inv(ct_to_tracker)
    residual = register_scope(model, moved, initial).tracker_to_ct @ ct_to_tracker
    markers = model.colon.markers
    return compute_norms(transform_points(residual, markers) - markers).mean()


def make_typical_frame(model, depth_fraction):
    lookup = model.lookup
    length = np.array([depth_fraction * lookup.max_length_mm])
    inside = np.where(np.cumsum([0, *model.spacings_mm]) < length, 1.0, np.nan)[:, None]
    return ScopeTrack(
        length,
        lookup.interpolate_sensors(length) * inside,
        lookup.interpolate_directions(length) * inside,
    )


def select_sensors(track, count):
    return ScopeTrack(track.times_s, track.positions[:, :count], track.directions[:, :count])


def assert_bad_units_and_order_rejected(model, track):
    in_meters = ScopeTrack(track.times_s, track.positions / 1000, track.directions)
    in_reverse = ScopeTrack(track.times_s, track.positions[:, ::-1], -track.directions[:, ::-1])
    for invalid_track in (in_meters, in_reverse):
        with pytest.raises(KSTMixerError, match="landmarks"):
            register_scope(model, invalid_track)


@pytest.mark.parametrize("seed", range(3))
def test_one_frame_of_the_typical_scope_is_registered_from_any_pose(untraced_model, seed):
    assert measure_error_mm(untraced_model, make_typical_frame(untraced_model, 0.9), seed) < 1.5


@for_both_models
def test_held_out_simulated_runs_are_registered(simulated_tracks, get_model):
    assert max(measure_error_mm(get_model(), track) for track in simulated_tracks) < 15


@pytest.mark.parametrize("sensor_count", [5, 9])
def test_unstated_spacings_are_measured(simulated_tracks, sensor_count):
    model = load_pretrained_model(load_demo_model().colon)
    assert measure_error_mm(model, select_sensors(simulated_tracks[0], sensor_count)) < 15


@pytest.mark.parametrize(("sensor_count", "spacings"), [(1, ()), (1, None), (3, (160.0, 160.0))])
def test_too_few_sensors_are_rejected(simulated_tracks, sensor_count, spacings):
    model = load_pretrained_model(load_demo_model().colon, spacings)
    with pytest.raises(KSTMixerError, match=f"at least 4 sensors.* has {sensor_count}.*landmarks"):
        register_scope(model, select_sensors(simulated_tracks[0], sensor_count))


def test_the_pretrained_model_needs_a_sweep_in_an_untraced_colon(untraced_model, simulated_tracks):
    model = load_pretrained_model(untraced_model.colon, untraced_model.spacings_mm)
    assert measure_error_mm(model, simulated_tracks[1]) < 20
    with pytest.raises(KSTMixerError, match="whole insertion or withdrawal"):
        register_scope(model, simulated_tracks[1][:1])


def test_an_approximate_registration_is_refined(untraced_model):
    rotation = Rotation.from_euler("y", 8, degrees=True).as_matrix()
    error = make_rigid_transform(rotation, np.array([15, -10, 10]))
    frame = make_typical_frame(untraced_model, 0.9)
    assert measure_error_mm(untraced_model, frame, initial_error=error) < 3


def test_held_out_real_runs_are_registered_without_a_flip(real_folds):
    run_errors = [measure_error_mm(*fold, seed) for seed, fold in enumerate(real_folds)]
    frame_errors = [
        measure_error_mm(model, track[:1], seed) for seed, (model, track) in enumerate(real_folds)
    ]
    assert np.mean(run_errors) < 7
    assert max(run_errors + frame_errors) < 16


@pytest.mark.parametrize("depth_fraction", [0.05, 0.2, 0.4])
def test_a_shallow_scope_is_rejected(untraced_model, depth_fraction):
    with pytest.raises(KSTMixerError, match="Insert the scope"):
        register_scope(untraced_model, make_typical_frame(untraced_model, depth_fraction))


@for_both_models
def test_a_straight_scope_is_rejected(get_model):
    model = get_model()
    forward = np.tile([1.0, 0, 0], (1, model.sensor_count, 1))
    positions = -forward * np.cumsum([0, *model.spacings_mm])[:, None]
    with pytest.raises(KSTMixerError, match="landmarks"):
        register_scope(model, ScopeTrack(np.zeros(1), positions, forward))


def test_real_runs_in_meters_or_in_reverse_order_are_rejected(real_folds):
    for model, track in real_folds[:3]:
        assert_bad_units_and_order_rejected(model, track)


def test_meters_and_reverse_order_are_rejected_without_a_stated_layout(simulated_tracks):
    model = load_pretrained_model(load_demo_model().colon)
    assert_bad_units_and_order_rejected(model, simulated_tracks[0])


def test_an_initial_registration_rotated_by_180_degrees_is_replaced(real_folds):
    model, track = real_folds[0]
    center, rotation = model.colon.markers.mean(axis=0), np.diag([-1.0, -1, 1])
    error = make_rigid_transform(rotation, center - rotation @ center)
    assert measure_error_mm(model, track, initial_error=error) < 10


@for_both_models
def test_a_different_sensor_count_is_rejected(simulated_tracks, get_model):
    with pytest.raises(KSTMixerError, match="and 4 are named"):
        register_scope(get_model(), select_sensors(simulated_tracks[0], 4))


@for_both_models
def test_single_frames_of_a_shallow_simulated_scope_are_rejected(simulated_tracks, get_model):
    model = get_model()
    for track in simulated_tracks:
        fractions = Estimator(model).process(track).tip_arcs_mm / model.colon.length_mm
        frames = np.flatnonzero((fractions >= 0.3) & (fractions < 0.5))
        assert len(frames) >= 8
        for frame in frames[:: len(frames) // 8]:
            with pytest.raises(KSTMixerError, match="landmarks"):
                register_scope(model, track[frame : frame + 1])
