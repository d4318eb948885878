from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.navigation.adaptation import adapt_model
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.simulation.runs import simulate_runs
from Testing.demo_data import load_demo_model, simulate_held_out_run
from Testing.navigation.test_status import FAULTS, make_rotation, make_shift

WRONG = {
    "shifted up the rectum": make_shift(0, 0, 50),
    "shifted down the rectum": make_shift(0, 0, -50),
    "shifted sideways": make_shift(40, 0, 0),
    "turned": make_rotation(0, 20, 0),
    "mirrored": FAULTS["a mirror"][0],
}


def make_faulty_track(change, frames=slice(None)):
    """Return the held-out run at 6 Hz, with `change` applied to `frames`."""
    track = simulate_held_out_run()[::5].compute_scope_track()
    positions, directions = track.positions.copy(), track.directions.copy()
    positions[frames], directions[frames] = change(
        positions[frames], directions[frames], load_demo_model().colon.anus
    )
    return ScopeTrack(track.times_s, positions, directions)


def find_ok_frames(track):
    return np.array(Estimator(load_demo_model()).process(track).statuses) == Status.OK


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_registration_is_never_ok_once_the_scope_is_through_the_sigmoid(fault):
    ok = find_ok_frames(make_faulty_track(WRONG[fault]))
    assert not ok[len(ok) // 4 :].any()


@pytest.mark.parametrize("axis", range(3))
def test_a_registration_that_is_five_millimeters_off_is_ok(axis):
    assert find_ok_frames(make_faulty_track(make_shift(*5 * np.eye(3)[axis]))).all()


@pytest.mark.parametrize("start", [(250, 0, 300), (0, 150, 300), (-150, 60, 200)])
def test_poses_outside_the_phantom_do_not_flag_the_later_run(start):
    model, run = load_demo_model(), make_faulty_track(make_shift(0, 0, 0))
    path = model.colon.anus + np.array([start, (*start[:2], -60), (0, 0, -60), (0, 0, -5)])
    positions = curves.resample_polyline(path, 15.0)[:, None] - np.outer(
        model.insertion_estimator.offsets_mm, [0, 0, 1]
    )
    directions = np.broadcast_to([0, 0, 1.0], positions.shape)
    track = ScopeTrack(
        np.arange(len(positions) + len(run)) / 6,
        np.concatenate([positions, run.positions]),
        np.concatenate([directions, run.directions]),
    )
    assert find_ok_frames(track)[len(positions) :].all()


def test_a_changed_rest_shape_is_no_wrong_registration():
    model = load_demo_model()

    def bend_points(points):
        from_descending = compute_norms(points - model.colon.interpolate_centerline(560.0))
        return points + np.outer(np.exp(-((from_descending / 120) ** 2) / 2), [-40, 0, 0])

    line, markers = bend_points(model.colon.centerline), bend_points(model.colon.markers)
    arcs = curves.project_points(line, markers)[0]
    current = replace(model.colon, centerline=line, markers=markers, marker_arcs_mm=arcs)
    for run in simulate_runs(current, 3, seed=4, spacings_mm=model.spacings_mm):
        statuses = (
            Estimator(adapt_model(model, current)).process(run.compute_scope_track()).statuses
        )
        assert statuses.count(Status.UNFAMILIAR) < 0.03 * len(statuses), run.name


def test_one_outlier_frame_flags_no_later_frame():
    assert find_ok_frames(make_faulty_track(make_shift(45, 0, 0), slice(80, 81)))[81:].all()


def test_a_phantom_shift_during_a_run_is_detected():
    ok = find_ok_frames(make_faulty_track(make_shift(0, 0, 50), slice(100, None)))
    assert ok[:100].all()
    assert not ok[180:].any()


def test_the_flag_clears_after_the_scope_advances_with_the_shift_removed():
    ok = find_ok_frames(make_faulty_track(make_shift(0, 0, 50), slice(100)))
    assert not ok[50:100].any()
    assert ok[180:].all()


def test_the_status_is_independent_of_batching():
    track, estimator = (
        make_faulty_track(make_shift(0, 0, 50), slice(100, None))[:200],
        Estimator(load_demo_model()),
    )
    singly = [estimator.process(track[at : at + 1]).statuses[0] for at in range(len(track))]
    assert [status is Status.OK for status in singly] == find_ok_frames(track).tolist()
    assert set(singly) == {Status.OK, Status.UNFAMILIAR}
