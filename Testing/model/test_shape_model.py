from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.model.description import describe_accuracy
from KSTMixerLib.model.linear_residual import LinearResidualModel
from KSTMixerLib.model.lookup import interpolate_rows
from KSTMixerLib.model.shape_model import Calibration
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.recording.frames import ScopeTrack
from Testing.evaluation.hairpin_runs import COLON, make_hairpin_run
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.model.small_models import make_random_model

TRACK = make_hairpin_run(9).compute_scope_track()
CURRENT = replace(COLON, markers=COLON.markers + np.array([0, 6, 0]))


def estimate_markers(model, track=TRACK):
    return Estimator(model).process(track).markers


@pytest.mark.parametrize("relative", [True, False])
@pytest.mark.parametrize("rest_known", [True, False])
def test_a_transformed_model_gives_transformed_estimates(relative, rest_known):
    old_to_new = make_random_rigid_transform(4)
    model = make_random_model(relative)
    moved = model.apply_transform(old_to_new)
    if rest_known:
        model = model.adapt_to_rest_shape(CURRENT)
        moved = moved.adapt_to_rest_shape(CURRENT.apply_transform(old_to_new))
    track = ScopeTrack(
        TRACK.times_s,
        transform_points(old_to_new, TRACK.positions),
        TRACK.directions @ old_to_new[:3, :3].T,
    )
    expected = transform_points(old_to_new, estimate_markers(model))
    np.testing.assert_allclose(estimate_markers(moved, track), expected, atol=0.01)


@pytest.mark.parametrize("relative", [True, False])
def test_targets_are_the_outputs_that_give_the_markers(relative):
    encoder = make_random_model(relative).apply_transform(make_random_rigid_transform(1)).encoder
    markers, lookup_markers = np.random.default_rng(0).normal(0, 50, (2, 5, 12, 3))
    decoded = encoder.decode_markers(
        encoder.encode_targets(markers, lookup_markers), lookup_markers
    )
    np.testing.assert_allclose(decoded, markers, atol=0.1)


def test_the_gains_scale_the_corrections_to_the_look_up():
    model = make_random_model()
    lookup_only = estimate_markers(replace(model, network=None))
    network = estimate_markers(replace(model, calibration=Calibration(1.0, 0.0))) - lookup_only
    linear = estimate_markers(replace(model, calibration=Calibration(0.0, 1.0))) - lookup_only
    assert min(np.abs(network).max(), np.abs(linear).max()) > 0.1
    np.testing.assert_allclose(
        estimate_markers(model), lookup_only + 0.7 * network + 0.2 * linear, atol=1e-4
    )


def test_the_linear_residual_imputes_only_a_sensor_that_must_be_inside():
    kernels, matrices = np.zeros((2, 13, 3)), np.zeros((2, 13, 13))
    kernels[:, 3, 0], matrices[:, 0, 3] = 1.0, 2.0
    features = 5 * np.eye(13)[[0, 0]]
    outputs = LinearResidualModel(kernels, matrices)(
        features, np.array([90, 110]), np.array([0, 100])
    )
    assert outputs[:, 0, 0].tolist() == [0, 10]


def test_the_colon_beyond_the_tip_has_the_current_rest_shape():
    model = replace(make_random_model(), network=None)
    shifts = estimate_markers(model.adapt_to_rest_shape(CURRENT)) - estimate_markers(model)
    np.testing.assert_allclose(shifts[-1, 0], [0, 6, 0], atol=0.01)


def test_only_the_last_adaptation_has_an_effect():
    model = make_random_model()
    twice = model.adapt_to_rest_shape(
        replace(COLON, markers=COLON.markers + 9)
    ).adapt_to_rest_shape(CURRENT)
    np.testing.assert_allclose(
        estimate_markers(twice), estimate_markers(model.adapt_to_rest_shape(CURRENT))
    )


def test_a_table_is_interpolated_and_clamped():
    values = interpolate_rows(np.array([0.0, 2.0, 6.0]), np.array([-5, 5, 15, 99, np.nan]))
    assert values == pytest.approx([0, 1, 4, 6, 0], abs=1e-4)


def test_a_simulated_error_is_labeled_so():
    model = make_random_model()
    assert "4.5 mm (simulated" in describe_accuracy(model)
    assert "real runs" in describe_accuracy(replace(model, calibration=Calibration(error_mm=4.5)))
    assert "unknown" in describe_accuracy(replace(model, calibration=Calibration()))
