import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.simulation.runs import simulate_demo_run, simulate_runs
from KSTMixerLib.simulation.sensor_layout import choose_spacings

MARKERS = np.array([[120.0, 0, 200], [60, 10, 260], [-40, 0, 200], [30, 20, 130], [0, 0, 70]])
COLON = Colon.from_markers(np.zeros(3), MARKERS)


@pytest.fixture(scope="module")
def runs():
    return simulate_runs(COLON, 12, seed=3)


def test_a_run_carries_all_that_training_needs(runs):
    for run in runs:
        assert run.header.simulated
        assert run.header.colon is COLON
        assert run.header.spacings_mm == choose_spacings(COLON)
        assert np.isfinite(run.markers).all()
        np.testing.assert_allclose(run.times_s, np.arange(len(run)) / 6)


def test_runs_begin_in_turn_at_the_anus_and_the_cecum_and_end_at_the_anus(runs):
    for index, run in enumerate(runs):
        track = run.compute_scope_track()
        tips = track.positions[track.present[:, 0], 0]
        assert compute_norms(tips[0] - (MARKERS[0] if index % 2 else COLON.anus)) < 50.0
        assert compute_norms(tips[-1] - COLON.anus) < 50.0


def test_the_same_seed_gives_the_same_runs_and_another_gives_others(runs):
    repeated = simulate_runs(COLON, 2, seed=3)[1]
    np.testing.assert_array_equal(repeated.poses, runs[1].poses)
    np.testing.assert_array_equal(repeated.markers, runs[1].markers)
    assert not np.array_equal(simulate_runs(COLON, 1, seed=4)[0].markers, runs[0].markers)


def test_sensors_outside_the_anus_are_reported_in_some_runs_only(runs):
    assert {bool(run.compute_scope_track().present[-1, -1]) for run in runs} == {True, False}


def test_sensors_inside_drop_out_now_and_then(runs):
    tip_present = np.concatenate([run.compute_scope_track().present[:, 0] for run in runs])
    assert 0.9 < tip_present.mean() < 1.0


def test_the_demo_run_is_smooth_and_loses_no_sensor():
    run = simulate_demo_run(COLON, (100.0, 150.0, 250.0), seed=0)
    track = run.compute_scope_track()
    assert track.present.all()
    assert np.diff(run.times_s).max() < 1 / 20
    assert compute_norms(np.diff(track.positions[:, 0], axis=0)).max() < 3.0
    assert compute_norms(track.positions[:, 0] - track.positions[:, 1]).max() < 100.01


def test_the_scope_runs_beside_a_curve_through_outer_wall_markers():
    run = simulate_demo_run(COLON, choose_spacings(COLON), seed=0)
    tips = run.compute_scope_track().positions[::30, 0]
    centerlines = COLON.deformed_centerline(run.markers[::30])
    distances = [
        curves.project_points(line, tip)[1] for line, tip in zip(centerlines, tips, strict=True)
    ]
    assert 5.0 < np.mean(distances) < 30.0


def test_the_shortest_colon_can_be_simulated():
    stub = Colon.from_centerline(np.array([[0.0, 0.0, 0.0], [0.0, 10.0, 50.0]]))
    assert all(len(run) and np.isfinite(run.markers).all() for run in simulate_runs(stub, 4))


@pytest.mark.parametrize("settings", [{"count": 0}, {"count": 10**9}, {"seed": -1}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(KSTMixerError):
        simulate_runs(COLON, **settings)
