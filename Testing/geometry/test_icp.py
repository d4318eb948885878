import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from KSTMixerLib.geometry.icp import (
    PointPairs,
    compute_transform_distance_mm,
    iterate_closest_points,
)
from KSTMixerLib.geometry.transforms import make_rigid_transform, transform_points

CLOUD = np.random.default_rng(0).uniform(-150, 150, (200, 3))
PERTURBATION = make_rigid_transform(
    Rotation.from_euler("z", 6, degrees=True).as_matrix(), np.array([8, -5, 4])
)


def test_an_approximate_pose_is_refined_despite_outliers():
    source = np.vstack([CLOUD[:80], CLOUD[80:85] + 600])

    def find_pairs(pose):
        return PointPairs(source, CLOUD[KDTree(CLOUD).query(transform_points(pose, source))[1]])

    assert (
        compute_transform_distance_mm(
            iterate_closest_points(find_pairs, PERTURBATION), np.eye(4), CLOUD
        )
        < 1
    )


def test_two_pairs_return_the_initial_pose():
    assert (
        iterate_closest_points(lambda pose: PointPairs(CLOUD[:2], CLOUD[2:4]), PERTURBATION)
        is PERTURBATION
    )


def test_transform_distance_is_measured_at_the_points():
    shift = make_rigid_transform(np.eye(3), np.array([3, 4, 0]))
    assert compute_transform_distance_mm(
        shift @ PERTURBATION, PERTURBATION, CLOUD
    ) == pytest.approx(5)
