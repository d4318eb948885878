import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.scope_geometry import compute_neighbor_arcs, interpolate_scope_curve


def sample_circle(angles, radius_mm=100.0):
    cos, sin = np.cos(angles), np.sin(angles)
    return radius_mm * np.column_stack([cos, sin, 0 * cos]), np.column_stack([-sin, cos, 0 * cos])


def test_the_arc_between_neighbors_follows_the_bend():
    assert compute_neighbor_arcs(*sample_circle([3.0, 1.5, 1.0])) == pytest.approx([150, 50])


def test_the_curve_runs_from_the_tip_through_the_sensors_present():
    positions, directions = sample_circle([2.0, 1.5, 1.0, 0.0])
    positions[1] = directions[1] = np.nan
    curve = interpolate_scope_curve(positions, directions)
    np.testing.assert_allclose(curve[[0, -1]], positions[[0, -1]])
    np.testing.assert_allclose(compute_norms(curve), 100, atol=0.5)


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_sensors_for_a_curve_give_their_own_positions(count):
    positions, directions = sample_circle(np.arange(count))
    np.testing.assert_array_equal(interpolate_scope_curve(positions, directions), positions)


def test_known_spacings_reduce_the_curve_error_for_a_sharply_bent_scope():
    angles = np.linspace(0, 2.6, 60)
    bend = 60 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    ends = bend[[0, -1]], np.column_stack([np.sin(angles), -np.cos(angles), 0 * angles])[[0, -1]]
    without_offsets, with_offsets = (
        interpolate_scope_curve(*ends),
        interpolate_scope_curve(*ends, np.array([0, 60 * 2.6])),
    )
    errors = [
        np.abs(np.linalg.norm(curve, axis=1) - 60).max()
        for curve in (without_offsets, with_offsets)
    ]
    assert errors[1] < errors[0]
