import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import (
    compute_squared_distances,
    invert_rigid_transform,
    make_poses,
    normalize_vectors,
    require_rigid_transform,
    transform_points,
)
from Testing.geometry.random_poses import make_random_rigid_transform

vectors = st.tuples(*[st.integers(-500, 500)] * 3).map(lambda parts: np.array(parts, dtype=float))


@given(st.integers(0, 9999), vectors)
def test_the_inverse_restores_a_point(seed, point):
    a_to_b = make_random_rigid_transform(seed)
    restored = transform_points(invert_rigid_transform(a_to_b), transform_points(a_to_b, point))
    np.testing.assert_allclose(restored, point, atol=1e-9)


@given(vectors, vectors.filter(np.any))
def test_a_pose_along_a_direction_is_a_rotation_with_that_z(position, direction):
    (pose,) = make_poses(position[None], direction[None])
    np.testing.assert_allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-9)
    assert np.linalg.det(pose) > 0
    np.testing.assert_allclose(pose[:3, 2:].T, [normalize_vectors(direction), position])


@given(st.integers(0, 9999), vectors)
def test_squared_distances_are_those_of_every_pair_and_never_negative(seed, center):
    points = center + np.random.default_rng(seed).normal(0, 100, (2, 5, 3))
    squares = compute_squared_distances(points[:, :3], points)
    pairs = ((points[:, :3, None] - points[:, None]) ** 2).sum(axis=-1)
    np.testing.assert_allclose(squares, pairs, atol=1e-6)
    assert (squares >= 0).all()


@given(st.integers(0, 9999))
def test_rigidity_check_accepts_rounding_and_rejects_scale_shear_and_reflection(seed):
    transform = make_random_rigid_transform(seed)
    require_rigid_transform(transform.round(2), "It")
    for factor, expected_message in (
        (np.diag([1, 1, 1.02, 1]), "scales"),
        (np.eye(4) + 0.04 * np.eye(4, k=1), "shears"),
        (np.diag([1, -1, 1, 1]), "mirrors"),
    ):
        with pytest.raises(KSTMixerError, match=expected_message):
            require_rigid_transform(transform @ factor, "It")


def test_nan_positions_propagate_to_poses():
    poses = make_poses(np.array([[np.nan] * 3, [1.0, 2, 3]]), np.array([[0, 0, 1.0]] * 2))
    assert np.isnan(invert_rigid_transform(poses)[:, :3]).all(axis=(1, 2)).tolist() == [True, False]


def test_a_zero_vector_has_a_zero_direction():
    np.testing.assert_array_equal(normalize_vectors(np.zeros(3)), 0)
