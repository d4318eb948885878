import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.ground_truth.rgbd.marker_order import order_by_layout, order_by_rest_shape
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.simulation.phantom import make_demo_phantom
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.ground_truth.rgbd.rgbd_scene import ANTERIOR_VIEW_ROTATION
from Testing.shared_data import get_phantom_run_paths

REST = make_demo_phantom().colon.markers


@given(st.integers(0, 10_000), st.integers(0, 11))
def test_markers_are_matched_among_clutter_in_any_pose_with_one_hidden(seed, hidden):
    rng = np.random.default_rng(seed)
    on_table = rng.uniform([-250, -130, 0], [250, -120, 450], (6, 3))
    points = np.vstack([np.delete(REST, hidden, axis=0) + rng.normal(0, 3, (11, 3)), on_table])
    permutation = rng.permutation(len(points))
    key = order_by_rest_shape(
        [transform_points(make_random_rigid_transform(seed), points[permutation])], REST
    )
    assert key.detections[hidden] == -1
    assert permutation[np.delete(key.detections, hidden)].tolist() == list(range(11))


def test_frame_most_like_the_rest_shape_is_chosen():
    deformed = REST + np.random.default_rng(0).normal(0, 12, REST.shape)
    assert order_by_rest_shape([deformed, REST[:2], REST, deformed], REST).index == 2


@pytest.mark.parametrize("detections", [REST * 2, REST[:5], REST[:2]])
def test_detections_of_another_shape_are_rejected(detections):
    with pytest.raises(KSTMixerError, match="do not match"):
        order_by_rest_shape([detections], REST)


def test_mirrored_images_are_rejected():
    with pytest.raises(KSTMixerError, match="mirror image"):
        order_by_rest_shape([REST * [1, 1, -1]], REST)


def test_symmetric_layout_is_rejected_because_it_also_fits_in_reverse():
    angles = np.linspace(0, np.pi, 8)
    arch = 150 * np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])
    with pytest.raises(KSTMixerError, match="either of two"):
        order_by_rest_shape([arch + np.random.default_rng(0).normal(0, 1, arch.shape)], arch)


def test_real_markers_are_numbered_without_rest_shape():
    markers = read_recording(get_phantom_run_paths()[0]).markers @ ANTERIOR_VIEW_ROTATION.T
    permutation = np.random.default_rng(0).permutation(12)
    assert permutation[order_by_layout(markers[:, permutation], 12).detections].tolist() == list(
        range(12)
    )


def test_colon_whose_loops_touch_needs_its_rest_shape():
    with pytest.raises(KSTMixerError, match="is ambiguous"):
        order_by_layout([REST @ ANTERIOR_VIEW_ROTATION.T], 12)
