import numpy as np
import pytest

from KSTMixerLib.ground_truth.rgbd.marker_identity import track_markers
from KSTMixerLib.ground_truth.rgbd.marker_order import KeyFrame

FRAMES = 60
ROW = np.outer(np.arange(6), [40.0, 0, 0])


def make_stationary_markers():
    return np.tile(ROW, (FRAMES, 1, 1))


def track_shuffled_markers(markers, others=None, key_frame=0):
    """Track points (T, K, 3), NaN if hidden, after shuffling every frame but the key frame."""
    rng = np.random.default_rng(0)
    all_points = markers if others is None else np.concatenate([markers, others], axis=1)
    detections = [frame[~np.isnan(frame[:, 0])] for frame in all_points]
    detections = [
        points if i == key_frame else rng.permutation(points) for i, points in enumerate(detections)
    ]
    is_visible = ~np.isnan(markers[key_frame, :, 0])
    key = KeyFrame(key_frame, np.where(is_visible, is_visible.cumsum() - 1, -1), ROW)
    return track_markers(np.arange(FRAMES) / 6, detections, key)


def test_occluded_sliding_markers_keep_their_numbers():
    markers = (
        make_stationary_markers()
        + np.outer(np.clip(np.arange(FRAMES) - 10, 0, 20), [2, 0, 0])[:, None]
    )
    markers[10:35, 2:4] = np.nan
    np.testing.assert_array_equal(track_shuffled_markers(markers), markers)


def test_marker_that_is_hidden_in_the_key_frame_is_found_before_and_after():
    markers = make_stationary_markers()
    markers[20:40, 1] = np.nan
    np.testing.assert_array_equal(track_shuffled_markers(markers, key_frame=30), markers)


def test_markers_are_recovered_after_total_occlusion():
    markers = make_stationary_markers()
    markers[20:30] = np.nan
    markers[30:] += [5, 10, 0]
    np.testing.assert_array_equal(track_shuffled_markers(markers), markers)


def test_clutter_beside_hidden_marker_is_not_assigned():
    markers, clutter = make_stationary_markers(), np.tile(ROW[2] + [0, 25, 0], (FRAMES, 1, 1))
    markers[20:, 2] = clutter[20:30] = np.nan
    np.testing.assert_array_equal(track_shuffled_markers(markers, clutter), markers)


def test_false_positive_near_hidden_marker_is_ignored():
    markers, false_positive = make_stationary_markers(), np.full((FRAMES, 1, 3), np.nan)
    markers[20:40, 2], false_positive[30] = np.nan, ROW[2] + [0, 25, 0]
    np.testing.assert_array_equal(track_shuffled_markers(markers, false_positive), markers)


def test_detection_between_two_hidden_markers_is_unassigned():
    markers, detection = make_stationary_markers(), np.full((FRAMES, 1, 3), np.nan)
    markers[20:, 2:4], detection[30:] = np.nan, ROW[2:4].mean(axis=0)
    np.testing.assert_array_equal(track_shuffled_markers(markers, detection), markers)


def make_sliding_chain(slide_mm):
    """Return 30 markers, 30 mm apart, whose middle slides along the chain in frames 10 to 40."""
    chain = np.outer(np.arange(30), [30.0, 0, 0])
    profile = np.interp(np.arange(30), [4, 12, 17, 25], [0, 1, 1, 0])
    progress = np.interp(np.arange(FRAMES), [10, 40], [0, 1])
    return chain + np.multiply.outer(np.outer(progress, profile), [slide_mm, 0, 0])


def track_chain(visible):
    detections = [frame[~np.isnan(frame[:, 0])] for frame in visible]
    return track_markers(np.arange(FRAMES) / 2, detections, KeyFrame(0, np.arange(30), visible[0]))


@pytest.mark.parametrize("slide_mm", [-55, -30, 30, 55])
def test_hidden_stretch_that_slid_along_the_chain_gets_no_wrong_number(slide_mm):
    markers = make_sliding_chain(slide_mm)
    markers[8:45, 5:25] = np.nan
    found = track_chain(markers)
    is_found = ~np.isnan(found)
    np.testing.assert_array_equal(found[is_found], markers[is_found])
    assert is_found[:, :5].all()


def test_hidden_stretch_that_moved_60_mm_sideways_is_numbered_from_its_ends():
    markers = make_sliding_chain(0)
    markers[..., 1] = (make_sliding_chain(60) - markers)[..., 0]
    markers[8:45, 5:25] = np.nan
    np.testing.assert_array_equal(track_chain(markers), markers)


@pytest.mark.parametrize("slide_mm", [-30, 30])
def test_markers_uncovered_in_the_middle_of_a_hidden_stretch_stay_blank(slide_mm):
    markers = make_sliding_chain(slide_mm)
    expected = markers.copy()
    expected[8:, 5:25] = markers[8:45, 5:25] = markers[8:, 5:13] = markers[8:, 17:25] = np.nan
    np.testing.assert_array_equal(track_chain(markers), expected)
