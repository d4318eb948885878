import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import make_rigid_transform, transform_points
from KSTMixerLib.scene.cross_sections import compute_section_motions, compute_section_weights

STRAIGHT_COLON = Colon.from_centerline(np.array([[0.0, 0, 0], [0, 0, 800]]))


def compute_rigid_section_motions(matrix):
    stations = STRAIGHT_COLON.interpolate_centerline(STRAIGHT_COLON.station_arcs_mm)
    return compute_section_motions(STRAIGHT_COLON, transform_points(matrix, stations) - stations)


@pytest.mark.parametrize("angle_deg", [0, 30, 90, 150])
def test_rigid_motion_of_the_centerline_moves_points_and_directions_rigidly(angle_deg):
    rotation = Rotation.from_rotvec(np.array([0.6, 0.8, 0]) * angle_deg, degrees=True).as_matrix()
    matrix = make_rigid_transform(rotation, np.array([5.0, -20, 30]))
    motions = compute_rigid_section_motions(matrix)
    arcs = np.linspace(0, 800, 37)
    offsets = np.random.default_rng(0).normal(0, 15, (len(arcs), 3))
    points = STRAIGHT_COLON.interpolate_centerline(arcs) + offsets
    moved_points = points + compute_section_weights(STRAIGHT_COLON, arcs, points) @ motions
    np.testing.assert_allclose(moved_points, transform_points(matrix, points), atol=1e-6)
    weights = compute_section_weights(STRAIGHT_COLON, arcs, offsets, are_directions=True)
    np.testing.assert_allclose(offsets + weights @ motions, offsets @ rotation.T, atol=1e-6)


def test_reversed_tangent_gives_finite_motions():
    assert np.isfinite(compute_rigid_section_motions(np.diag([1.0, -1, -1, 1]))).all()
