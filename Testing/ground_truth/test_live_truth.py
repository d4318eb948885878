import numpy as np
import pytest

from KSTMixerLib.ground_truth.live_truth import (
    count_streamed_markers,
    extract_frame_markers,
    parse_marker_number,
)
from KSTMixerLib.recording.frames import Frame
from Testing.geometry.random_poses import make_random_rigid_transform


@pytest.mark.parametrize("name", ["Marker03", "Marker3ToCamera", "marker_3", "M03", "Marker-3"])
def test_marker_number_is_parsed_from_name(name):
    assert parse_marker_number(name) == 3


def test_other_tools_are_not_markers():
    assert count_streamed_markers(["Sensor1ToTracker", "Marker", "Marker00", "Marker100"]) == 0
    assert count_streamed_markers(["Marker02", "Marker11ToCamera", "Stylus"]) == 11


def test_markers_are_ordered_and_transformed_with_gaps():
    pose, camera_to_ct = make_random_rigid_transform(1), make_random_rigid_transform(2)
    frame = Frame(0.0, {"Marker02ToCamera": pose, "Marker03": pose, "Sensor1ToTracker": pose})
    markers = extract_frame_markers([frame], 2, camera_to_ct)
    np.testing.assert_allclose(markers, [[[np.nan] * 3, (camera_to_ct @ pose)[:3, 3]]])


@pytest.mark.parametrize("placeholder", [(0, 0, 0), (-1, -1, -1), (12, 40, -9999)])
def test_streamed_placeholder_is_a_gap(placeholder):
    pose, hidden_pose = make_random_rigid_transform(1), np.eye(4)
    hidden_pose[:3, 3] = placeholder
    markers = extract_frame_markers([Frame(0.0, {"Marker01": hidden_pose, "Marker02": pose})], 2)
    np.testing.assert_array_equal(markers, [[[np.nan] * 3, pose[:3, 3]]])
