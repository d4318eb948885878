import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.registration.landmarks import register_landmarks
from Testing.geometry.random_poses import make_random_rigid_transform

ON_CT = np.array(
    [
        [-150.0, 0, -120],
        [140, 10, -100],
        [120, 90, 160],
        [-90, -20, 130],
        [10, 110, -10],
        [0, 0, 60],
    ]
)


def simulate_measurement(points, seed=0, noise_mm=0.7):
    noise = np.random.default_rng(seed).normal(0, noise_mm, points.shape)
    return transform_points(make_random_rigid_transform(seed), points + noise)


@given(st.integers(0, 10_000))
def test_noisy_landmarks_register_within_two_millimeters(seed):
    fit = register_landmarks(simulate_measurement(ON_CT, seed), ON_CT)
    polyp = np.array([60.0, 40, 80])
    assert (
        compute_norms(
            transform_points(fit.source_to_target @ make_random_rigid_transform(seed), polyp)
            - polyp
        )
        < 2
    )
    assert fit.rms_mm == pytest.approx(np.sqrt(np.mean(fit.residuals_mm**2)))
    assert fit.rms_mm < fit.leave_one_out_mm < 5


@given(st.integers(0, 10_000), st.integers(3, 6), st.sampled_from([0.0, 0.02, 1.0]))
def test_noisy_coplanar_landmarks_are_accepted(seed, count, height):
    on_ct = ON_CT[:count] * [1, height, 1]
    assert register_landmarks(simulate_measurement(on_ct, seed, noise_mm=2.0), on_ct).rms_mm < 7


def test_an_outlier_has_the_largest_residual():
    perturbed = ON_CT.copy()
    perturbed[4] += [12, 0, 0]
    assert register_landmarks(simulate_measurement(perturbed), ON_CT).residuals_mm.argmax() == 4


def test_three_landmarks_have_no_leave_one_out_error():
    assert register_landmarks(simulate_measurement(ON_CT[:3]), ON_CT[:3]).leave_one_out_mm is None


def test_the_only_landmark_off_a_line_is_never_left_out():
    on_ct = np.array([[0.0, 0, 0], [100, 0, 0], [220, 0, 0], [80, 150, 0]])
    assert register_landmarks(simulate_measurement(on_ct), on_ct).leave_one_out_mm < 5


LINE = np.outer([0.0, 80, 170, 300], [1, 0.5, 0.2])
WITH_MISSING_POINT = np.vstack([ON_CT[:5], np.full(3, np.nan)])


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        (simulate_measurement(LINE), LINE, "collinear"),
        (simulate_measurement(ON_CT[[0, 1, 1, 3]]), ON_CT[:4], "2 and 3 as measured .* repeated"),
        (
            simulate_measurement(ON_CT[[0, 1, 2, 0]]),
            ON_CT[[0, 1, 2, 0]],
            "1 and 4 on the CT .* repeated",
        ),
        (simulate_measurement(ON_CT * [-1, 1, 1]), ON_CT, "mirror"),
        (simulate_measurement(ON_CT[:4] * [1, 1, -1]), ON_CT[:4], "mirror"),
        (simulate_measurement(ON_CT) / 1000, ON_CT, "meters"),
        (simulate_measurement(ON_CT[::-1]), ON_CT, "reverse order"),
        (simulate_measurement(ON_CT[[0, 3, 2, 1, 4, 5]]), ON_CT, "2 and 4 seem to be swapped"),
        (simulate_measurement(np.roll(ON_CT, 2, axis=0)), ON_CT, "do not match"),
        (ON_CT[:2], ON_CT[:2], "needs 3"),
        (ON_CT[:4], ON_CT, "4 landmarks were measured and 6"),
        (WITH_MISSING_POINT, ON_CT, "Landmark 6 has no position"),
    ],
)
def test_an_invalid_set_is_rejected_with_its_cause(source, target, reason):
    with pytest.raises(KSTMixerError, match=reason):
        register_landmarks(source, target)
