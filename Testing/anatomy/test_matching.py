import itertools

import numpy as np
import pytest

from KSTMixerLib.anatomy.matching import match_colons
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import (
    compute_norms,
    make_rigid_transform,
    normalize_vectors,
    transform_points,
)
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.simulation.phantom import make_demo_phantom
from Testing.anatomy.shapes import make_omega_curve
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.shared_data import get_phantom_run_paths

COLON = make_demo_phantom().colon
MIRROR = np.diag([-1.0, 1, 1, 1])


def make_rescanned_colon(seed):
    """Return `COLON` with the sigmoid and transverse displaced by 10 to 30 mm, and noisy ends."""
    rng = np.random.default_rng(seed)
    points = COLON.centerline.copy()
    for start, end in COLON.segment_ends_mm[:4].reshape(2, 2):
        weights = np.sin(np.pi * np.clip((COLON.arcs_mm - start) / (end - start), 0, 1))
        points += weights[:, None] * rng.uniform(10, 30) * normalize_vectors(rng.normal(size=3))
    points[[0, -1]] += rng.normal(0, 2, (2, 3))
    return Colon.from_centerline(points[rng.integers(3) : len(points) - rng.integers(3)])


def measure_error_mm(match, truth):
    found = transform_points(match.trained_to_current, COLON.centerline)
    return compute_norms(found - transform_points(truth, COLON.centerline)).mean()


@pytest.mark.parametrize("seed", range(6))
def test_the_same_phantom_in_a_new_pose_is_aligned(seed):
    transform = make_random_rigid_transform(seed)
    assert (
        measure_error_mm(
            match_colons(COLON, make_rescanned_colon(seed).apply_transform(transform)), transform
        )
        < 2
    )


@pytest.mark.parametrize("seed", range(6))
def test_soft_tissue_deformation_gives_the_identity(seed):
    match = match_colons(COLON, make_rescanned_colon(seed))
    np.testing.assert_array_equal(match.trained_to_current, np.eye(4))
    assert 3 < match.rms_mm < 15


def test_a_small_translation_is_detected():
    transform = make_rigid_transform(np.eye(3), np.array([6.0, 5, 0]))
    assert (
        measure_error_mm(
            match_colons(COLON, make_rescanned_colon(0).apply_transform(transform)), transform
        )
        < 2
    )


def test_outer_wall_markers_do_not_bias_the_alignment():
    trained = Colon.from_markers(COLON.anus, COLON.markers + np.array([0, 20.0, 0]))
    np.testing.assert_array_equal(match_colons(trained, COLON).trained_to_current, np.eye(4))
    transform = make_random_rigid_transform(1)
    assert measure_error_mm(match_colons(trained, COLON.apply_transform(transform)), transform) < 4


@pytest.mark.parametrize(
    ("other", "expected_message"),
    [
        (Colon.from_centerline(make_omega_curve()), "another colon.*mm long.*train a model"),
        (Colon.from_centerline(make_omega_curve() * 2.3), "another colon.*apart.*train a model"),
        (Colon.from_centerline(COLON.centerline * 1.1), "another colon.*size"),
        (make_rescanned_colon(1).apply_transform(MIRROR), "mirror image"),
        (Colon.from_centerline(COLON.centerline[::-1]), "from the cecum to the anus"),
    ],
)
def test_another_colon_is_rejected_with_the_reason(other, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        match_colons(COLON, other.apply_transform(make_random_rigid_transform(3)))


def test_the_real_runs_are_of_one_unmoved_colon_and_not_of_its_mirror_image():
    colons = [read_recording(path).header.colon for path in get_phantom_run_paths()]
    assert len(colons) == 8
    for trained, current in itertools.permutations(colons, 2):
        np.testing.assert_array_equal(match_colons(trained, current).trained_to_current, np.eye(4))
    for trained, current in itertools.pairwise(colons):
        with pytest.raises(KSTMixerError):
            match_colons(trained, current.apply_transform(MIRROR))
