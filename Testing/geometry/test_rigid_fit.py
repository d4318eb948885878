import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.geometry.rigid_fit import fit_rigid_transform
from KSTMixerLib.geometry.transforms import transform_points
from Testing.geometry.random_poses import make_random_rigid_transform


@given(st.integers(0, 10_000), st.integers(3, 20), st.sampled_from([0.0, 100.0]))
def test_a_rigid_transform_is_recovered_even_from_coplanar_points(seed, count, height):
    points = np.random.default_rng(seed).normal(size=(count, 3)) * [100, 100, height]
    transform = make_random_rigid_transform(seed)
    np.testing.assert_allclose(
        fit_rigid_transform(points, transform_points(transform, points)), transform, atol=1e-6
    )


def test_a_mirror_image_is_fitted_by_a_rotation():
    points = np.random.default_rng(0).normal(size=(8, 3))
    assert np.linalg.det(fit_rigid_transform(points, points * [-1, 1, 1])) == pytest.approx(1)


def test_a_point_with_zero_weight_is_ignored():
    points = np.random.default_rng(0).normal(size=(5, 3))
    target = points.copy()
    target[0] += 50
    fit = fit_rigid_transform(points, target, np.array([0.0, 1, 2, 3, 4]))
    np.testing.assert_allclose(fit, np.eye(4), atol=1e-9)
