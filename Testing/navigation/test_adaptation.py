from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.anatomy.markers import distribute_markers_evenly
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.navigation.adaptation import adapt_model, adapt_to_recording
from KSTMixerLib.navigation.estimator import estimate_recording, predict
from Testing.demo_data import get_deep_frames, load_demo_model, simulate_held_out_run
from Testing.geometry.random_poses import make_random_rigid_transform


@pytest.mark.parametrize("seed", range(3))
def test_the_same_phantom_in_a_new_pose_gives_the_same_estimates_moved(seed):
    model, run, move = load_demo_model(), get_deep_frames(), make_random_rigid_transform(seed)
    adapted = adapt_model(model, model.colon.apply_transform(move))
    moved = estimate_recording(adapted, run.replace_header(tracker_to_ct=move))
    expected = transform_points(move, predict(model, run).markers)
    assert compute_norms(moved.markers - expected).max() < 1.0


def test_a_moved_rest_marker_moves_the_estimate_beyond_the_tip():
    model = load_demo_model()
    markers = model.colon.markers.copy()
    markers[3] += [0, 12, 0]
    adapted = adapt_model(model, replace(model.colon, markers=markers))
    before, after = (
        estimate_recording(each, simulate_held_out_run()[:30]).markers[-1]
        for each in (model, adapted)
    )
    np.testing.assert_allclose(after[3] - before[3], [0, 12, 0], atol=1.5)


def test_evenly_spaced_markers_of_another_count_are_replaced_by_the_models():
    model = load_demo_model()
    adapted = adapt_model(model, distribute_markers_evenly(model.colon, 20))
    np.testing.assert_allclose(adapted.colon.markers, model.colon.markers, atol=0.1)


def test_placed_markers_of_another_count_are_refused():
    colon = load_demo_model().colon
    placed = Colon.from_centerline(colon.centerline, markers=colon.markers[[0, 1, 2, 7]])
    with pytest.raises(KSTMixerError, match="12 markers and this colon has 4"):
        adapt_model(load_demo_model(), placed)


def test_another_colon_is_refused_with_a_remedy():
    straight = Colon.from_centerline(np.array([[0.0, 0, 0], [0, 0, 1200]]))
    with pytest.raises(KSTMixerError, match=r"another colon.*train a model"):
        adapt_model(load_demo_model(), straight)


def test_a_rest_shape_that_came_from_ground_truth_is_not_used():
    model = load_demo_model()
    from_truth = Colon.from_markers(model.colon.anus, model.colon.markers + 5)
    assert adapt_to_recording(model, replace(get_deep_frames().header, colon=from_truth)) is model
