from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from KSTMixerLib.navigation.estimator import Estimator, predict
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.simulation.runs import simulate_demo_run
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.runs import checked_runs
from Testing.demo_data import get_deep_frames, load_demo_model, simulate_held_out_run
from Testing.shared_data import get_phantom_run_paths


def make_sensor_loss(*sensors):
    def apply_fault(positions, directions, anus):
        lost = np.where(np.isin(np.arange(positions.shape[1]), sensors), np.nan, 1.0)[:, None]
        return positions * lost, directions * lost

    return apply_fault


def swap_second_and_fourth(positions, directions, anus):
    order = [0, 3, 2, 1, *range(4, positions.shape[1])]
    return positions[:, order], directions[:, order]


def make_shift(*by_mm):
    return lambda positions, directions, anus: (positions + np.array(by_mm), directions)


def make_rotation(*degrees):
    matrix = Rotation.from_rotvec(degrees, degrees=True).as_matrix().T
    return lambda points, directions, anus: (anus + (points - anus) @ matrix, directions @ matrix)


MIRROR = np.array([-1, 1, 1])
FAULTS = {
    "nothing": (lambda p, d, anus: (p, d), Status.OK),
    "one middle sensor lost": (make_sensor_loss(2), Status.OK),
    "the tip lost": (make_sensor_loss(0), Status.TIP_LOST),
    "most sensors lost": (make_sensor_loss(1, 2, 3), Status.SPARSE),
    "meters": (lambda p, d, anus: (p / 1000, d), Status.SPACING),
    "a wrong order": (swap_second_and_fourth, Status.SPACING),
    "a shift": (make_shift(0, 70, 0), Status.UNFAMILIAR),
    "a mirror": (lambda p, d, anus: (anus + (p - anus) * MIRROR, d * MIRROR), Status.UNFAMILIAR),
    "flipped axes": (lambda p, d, anus: (p, -d), Status.SPACING),
    "a scope on the table": (make_shift(0, 0, -900), Status.OUTSIDE),
    "a scope in too deep": (make_shift(0, 0, 900), Status.UNCOVERED),
}


def get_most_common_status(model, track, change):
    changed = ScopeTrack(
        track.times_s, *change(track.positions, track.directions, model.colon.anus)
    )
    return Counter(Estimator(model).process(changed).statuses).most_common(1)[0][0]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_has_its_reason(fault):
    change, expected = FAULTS[fault]
    assert (
        get_most_common_status(load_demo_model(), get_deep_frames().compute_scope_track(), change)
        is expected
    )


def test_one_repeated_pose_is_frozen_until_it_moves_again():
    run = get_deep_frames(150)
    poses = run.poses.copy()
    poses[:100, 1] = poses[0, 1]
    statuses = predict(load_demo_model(), replace(run, poses=poses)).statuses
    assert Status.FROZEN not in statuses[:55] + statuses[100:]
    assert set(statuses[65:100]) == {Status.FROZEN}


def test_an_unregistered_run_has_that_status_and_keeps_its_coordinates():
    estimates = predict(load_demo_model(), get_deep_frames().replace_header(registered=False))
    assert set(estimates.statuses) == {Status.UNREGISTERED}
    assert np.isfinite(estimates.markers).all()


def test_a_single_tip_sensor_near_the_anus_is_ok():
    track = simulate_held_out_run()[20:50].compute_scope_track()
    assert (
        get_most_common_status(load_demo_model(), track, make_sensor_loss(*range(1, 64)))
        is Status.OK
    )


def test_held_out_real_runs_are_ok_unless_shifted_or_mirrored():
    runs = checked_runs([read_recording(path) for path in get_phantom_run_paths()])
    statuses = []
    for run in runs:
        model = fit_baseline([other for other in runs if other is not run])
        statuses += Estimator(model).process(run.track).statuses
        for fault in ("a shift", "a mirror"):
            assert (
                get_most_common_status(model, run.track[:60], FAULTS[fault][0]) is Status.UNFAMILIAR
            )
    assert statuses.count(Status.OK) >= 0.95 * len(statuses)


def test_another_phantoms_run_is_not_ok():
    run = read_recording(get_phantom_run_paths()[0])
    model, track = load_demo_model(), run.compute_scope_track()[:60]

    def move_to_model_anus(positions, directions, anus):
        return positions - run.header.colon.anus + anus, directions

    assert get_most_common_status(model, track, move_to_model_anus) is not Status.OK


def test_a_scope_whose_sensors_are_closer_than_the_models_is_not_ok():
    model = load_demo_model()
    run = simulate_demo_run(model.colon, tuple(0.75 * mm for mm in model.spacings_mm), seed=7)
    statuses = predict(model, run[len(run) // 3 : len(run) // 2 : 5]).statuses
    assert set(statuses) == {Status.SPACING}


def test_a_quantized_position_at_rest_is_not_frozen():
    track = get_deep_frames(1).compute_scope_track()[np.zeros(200, dtype=int)]
    directions = track.directions + np.random.default_rng(0).normal(0, 2e-4, track.directions.shape)
    at_rest = ScopeTrack(np.arange(200) / 40, track.positions, directions)
    assert set(Estimator(load_demo_model()).process(at_rest).statuses) == {Status.OK}
