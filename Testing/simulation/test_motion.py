"""Invariants of the mechanics."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.simulation.equilibrium import Scenario
from KSTMixerLib.simulation.forces import CENTER, SCOPE
from KSTMixerLib.simulation.maneuver import make_steady_maneuver
from KSTMixerLib.simulation.mechanics import Mechanics
from KSTMixerLib.simulation.motion import simulate_motions
from KSTMixerLib.simulation.obstacles import Obstacles
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.scenarios import sample_scenario
from KSTMixerLib.simulation.tissue import Tissue
from Testing.geometry.random_poses import make_random_rigid_transform

COLON = make_demo_phantom().colon
parametrize_seed = pytest.mark.parametrize("seed", range(3))


def simulate_motion(scenario):
    ((_, motion),) = simulate_motions([scenario])
    return motion


@cache
def simulate_random_motion(seed):
    return simulate_motion(sample_scenario(COLON, np.random.default_rng(seed)))


@cache
def simulate_steady_motion(colon=COLON, **changes):
    tissue = Tissue.from_colon(colon)
    steps = make_steady_maneuver(len(tissue.arcs_mm), 30.0)
    return simulate_motion(Scenario(tissue, Mechanics(**changes), steps))


def get_frame_times(motion, step_s=0.5):
    return np.arange(motion.times_s[0], motion.times_s[-1], step_s)


def find_segment_rings(motion, name):
    return np.array([COLON.get_segment_name(arc) == name for arc in motion.tissue.arcs_mm])


def get_cecum_states(motion):
    """Return the states at the cecum after pushing and after pulling."""
    return motion.points[motion.tips == motion.tips.max()][[0, -1]]


@parametrize_seed
def test_the_scope_keeps_its_length_between_sensors(seed):
    motion = simulate_random_motion(seed)
    track, _ = motion.compute_sensors(get_frame_times(motion), np.arange(0.0, 1001.0, 4.0))
    lengths = compute_norms(np.diff(track.positions, axis=1)).sum(axis=1)
    np.testing.assert_allclose(lengths, 1000.0, rtol=0.005)


@parametrize_seed
def test_directions_point_along_the_scope_to_its_tip(seed):
    motion = simulate_random_motion(seed)
    track, _ = motion.compute_sensors(get_frame_times(motion), np.array([300.0, 302.0]))
    chords = (track.positions[:, 0] - track.positions[:, 1]) / 2
    assert np.vecdot(chords, track.directions[:, 1]).min() > 0.95


@parametrize_seed
def test_the_scope_enters_at_the_anus_and_stays_inside_the_lumen(seed):
    motion = simulate_random_motion(seed)
    radii = np.interp(motion.tissue.arcs_mm, COLON.arcs_mm, COLON.radii_mm)
    assert compute_norms(motion.points[:, 0, SCOPE] - COLON.anus).max() < 5.0
    for points, tip in zip(motion.points, motion.tips.astype(int), strict=True):
        _, distances = curves.project_points(points[:, CENTER], points[: tip + 1, SCOPE])
        assert (distances < radii[: tip + 1]).all()


@parametrize_seed
def test_the_scope_never_kinks(seed):
    motion = simulate_random_motion(seed)
    for points, tip in zip(motion.points, motion.tips.astype(int), strict=True):
        edges = np.diff(points[: tip + 1, SCOPE], axis=0)
        assert (np.vecdot(edges[1:], edges[:-1]) > 0).all()


@parametrize_seed
def test_the_colon_returns_to_rest_after_withdrawal(seed):
    motion = simulate_random_motion(seed)
    displacements = compute_norms(
        motion.compute_wall_points(motion.times_s, COLON.markers, COLON.marker_arcs_mm)
        - COLON.markers
    )
    assert displacements.max() > 30.0
    assert displacements[-1].max() < 1.0


@parametrize_seed
def test_the_scope_moves_in_both_directions_at_up_to_40_mm_per_second(seed):
    motion = simulate_random_motion(seed)
    _, depths = motion.compute_sensors(motion.times_s, np.zeros(1))
    speeds = np.diff(depths[:, 0]) / np.diff(motion.times_s)
    assert -42.0 < speeds.min() < -25.0
    assert 25.0 < speeds.max() < 42.0


def test_the_colon_far_ahead_of_the_tip_is_at_rest():
    motion = simulate_steady_motion()
    ahead = np.arange(len(motion.tissue.arcs_mm)) > motion.tips[:, None] + 20
    assert compute_norms(motion.points[:, :, CENTER] - motion.tissue.centers)[ahead].max() < 1.0


def test_the_sigmoid_bows_on_insertion_and_pleats_on_withdrawal():
    motion = simulate_steady_motion()
    sigmoid = find_segment_rings(motion, "Sigmoid")
    pushed, pulled = (
        curves.compute_arc_lengths(state[sigmoid, CENTER])[-1] for state in get_cecum_states(motion)
    )
    at_rest = curves.compute_arc_lengths(motion.tissue.centers[sigmoid])[-1]
    assert pushed > at_rest > 1.3 * pulled


@pytest.mark.parametrize("mobile", ["Sigmoid", "Transverse"])
@pytest.mark.parametrize("fixed", ["Rectum", "Descending", "Ascending"])
def test_mobile_segments_move_more_than_fixed_ones(mobile, fixed):
    motion = simulate_steady_motion()
    moves = compute_norms(get_cecum_states(motion)[1, :, CENTER] - motion.tissue.centers)
    assert (
        moves[find_segment_rings(motion, mobile)].mean()
        > moves[find_segment_rings(motion, fixed)].mean()
    )


def test_a_stiffer_scope_bends_less():
    def compute_bending(stiffness):
        scope = get_cecum_states(simulate_steady_motion(bending_stiffness=stiffness))[0, :, SCOPE]
        return (
            np.diff(curves.compute_tangents(curves.resample_polyline(scope, 20.0)), axis=0) ** 2
        ).sum()

    assert compute_bending(60_000.0) < 0.8 * compute_bending(6_000.0)


def test_a_straight_colon_is_not_pushed_sideways():
    motion = simulate_steady_motion(
        Colon.from_centerline(np.array([[0.0, 0.0, 0.0], [0.0, 0.0, 400.0]])), scope_weight=0.0
    )
    assert np.abs(motion.points[..., :2]).max() < 1e-6
    assert np.abs(motion.points[:, :, CENTER] - motion.tissue.centers).max() > 1.0


def test_without_gravity_the_motion_is_independent_of_the_phantoms_pose():
    old_to_new = make_random_rigid_transform(1)
    moved = simulate_steady_motion(COLON.apply_transform(old_to_new), scope_weight=0.0)
    expected = transform_points(old_to_new, simulate_steady_motion(scope_weight=0.0).points)
    assert np.median(compute_norms(moved.points - expected)) < 0.01


def test_markers_on_the_outer_wall_keep_their_distance_from_the_centerline():
    motion = simulate_steady_motion()
    on_wall = replace(COLON, markers=COLON.markers + np.array([0.0, 20.0, 0.0]))
    times = get_frame_times(motion)
    offsets = motion.compute_wall_points(
        times, on_wall.markers, on_wall.marker_arcs_mm
    ) - motion.compute_wall_points(times, COLON.markers, COLON.marker_arcs_mm)
    np.testing.assert_allclose(offsets[0], on_wall.markers - COLON.markers, atol=0.01)
    assert np.median(np.abs(compute_norms(offsets) - 20.0)) < 0.1
    assert np.ptp(offsets, axis=0).max() > 5.0


def test_the_weight_of_the_scope_moves_the_colon_posteriorly():
    heavy, weightless = (
        get_cecum_states(simulate_steady_motion(scope_weight=weight))[1, :, CENTER].mean(axis=0)
        for weight in (0.004, 0.0)
    )
    assert heavy[1] < weightless[1] - 0.5
    assert np.abs(heavy - weightless).argmax() == 1


def test_contact_keeps_two_adjacent_loops_apart():
    knots = np.array(
        [[0.0, 0, 0], [0, 0, 150], [0, 0, 300], [20, 0, 325], [40, 0, 300], [40, 0, 60]]
    )
    hairpin = Colon.from_centerline(curves.interpolate_smooth_curve(knots, 4.0), 24.0)
    tissue = Tissue.from_colon(hairpin)
    # The anchors of both limbs slip to the plane between them.
    tissue = replace(
        tissue, slips=(20.0 - tissue.centers) * [1, 0, 0] * (tissue.arcs_mm > 80)[:, None]
    )
    steps = make_steady_maneuver(len(tissue.arcs_mm), 30.0)

    def compute_penetration(stiffness):
        motion = simulate_motion(Scenario(tissue, Mechanics(contact_stiffness=stiffness), steps))
        obstacles, depths = Obstacles(motion.tissue), []
        for centers in motion.points[:, :, CENTER]:
            normals, offsets = obstacles.find_planes(centers)
            depths.append((offsets - np.vecdot(normals, centers)).max())
        return max(depths)

    assert compute_penetration(0.0) > 4.0
    assert compute_penetration(0.03) < compute_penetration(0.0) / 2


def test_the_shaft_outside_the_anus_bends_and_keeps_its_length():
    motion = simulate_steady_motion()
    offsets, curvature = np.arange(100.0, 900.0, 5.0), np.array([1 / 200, 0.0, 0.0])
    track, _ = motion.compute_sensors(motion.times_s[:1], offsets, curvature)
    chords = -np.diff(track.positions[0], axis=0)
    np.testing.assert_allclose(compute_norms(chords), 5.0, rtol=1e-3)
    assert np.vecdot(chords / 5, track.directions[0, 1:]).min() > 0.999
    assert abs(track.directions[0, -1, 0]) > 0.99


def test_a_run_is_the_same_alone_and_in_a_batch():
    short = Colon.from_centerline(COLON.centerline[:80])
    scenarios = [sample_scenario(colon, np.random.default_rng(0)) for colon in (short, COLON)]
    batch = dict(simulate_motions(scenarios))
    np.testing.assert_allclose(batch[1].points, simulate_random_motion(0).points, atol=1e-6)
