"""Detection by color and by label file, and back-projection through the depth image."""

import cv2
import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.rgbd.camera import Camera
from KSTMixerLib.ground_truth.rgbd.color_detector import ColorMarkerDetector
from KSTMixerLib.ground_truth.rgbd.detections import back_project_detections
from KSTMixerLib.ground_truth.rgbd.images import read_depth_image, write_png
from KSTMixerLib.ground_truth.rgbd.label_detector import LabelMarkerDetector

CAMERA = Camera((200, 100), np.array([1000.0, 1000.0]), np.array([100.0, 50.0]))
DETECTION = np.array([[120.0, 40.0, 7.0]])


def make_flat_depth():
    return np.full((100, 200), 1000, dtype=np.uint16)


@pytest.mark.parametrize("color", [(40, 20, 200), (20, 40, 200)])
def test_red_is_detected_at_both_ends_of_hue_range_and_cable_is_ignored(tmp_path, color):
    image = np.full((100, 200, 3), 120, dtype=np.uint8)
    cv2.circle(image, (120, 40), 7, color, -1)
    cv2.line(image, (10, 80), (150, 90), color, 4)
    write_png(image, tmp_path / "é.png")
    np.testing.assert_allclose(
        ColorMarkerDetector.from_color("Red")(tmp_path / "é.png", CAMERA), DETECTION, atol=0.3
    )


def test_more_confident_duplicate_box_is_kept(tmp_path):
    (tmp_path / "7.txt").write_text("1 0.61 0.41 0.07 0.14 0.3\n\n0 0.6025 0.405 0.07 0.14 0.9\n")
    labels = LabelMarkerDetector(tmp_path)
    np.testing.assert_allclose(labels(tmp_path / "7.jpg", CAMERA), DETECTION)
    assert labels(tmp_path / "8.jpg", CAMERA).shape == (0, 3)


@pytest.mark.parametrize("line", ["0 120 40 14 14", "0 0,6 0,4 0,1 0,1", "0 0.5 0.5"])
def test_labels_in_another_format_are_rejected(tmp_path, line):
    (tmp_path / "7.txt").write_text(line)
    with pytest.raises(KSTMixerError, match="Line 1"):
        LabelMarkerDetector(tmp_path)(tmp_path / "7.jpg", CAMERA)


def test_depth_hole_is_filled_from_its_border():
    depth = cv2.circle(make_flat_depth(), (120, 40), 10, 0, -1)
    np.testing.assert_allclose(
        back_project_detections(DETECTION, depth, 1.0, CAMERA), [[20, -10, 1000]]
    )


def test_partial_occluder_does_not_bias_depth():
    depth = make_flat_depth()
    depth[:, 123:] = 900
    assert back_project_detections(DETECTION, depth, 1.0, CAMERA)[0, 2] == 1000


def test_detection_without_depth_or_of_wrong_size_is_dropped():
    assert not len(back_project_detections(DETECTION, 0 * make_flat_depth(), 1.0, CAMERA))
    assert not len(
        back_project_detections(
            np.array([[99, 50, 1.0], [99, 50, 40]]), make_flat_depth(), 1.0, CAMERA
        )
    )


@pytest.mark.parametrize(
    ("image", "expected_message"),
    [(make_flat_depth().astype("u1"), "16-bit"), (make_flat_depth()[:50], "aligned")],
)
def test_8_bit_or_unaligned_depth_is_rejected(tmp_path, image, expected_message):
    write_png(image, tmp_path / "depth.png")
    with pytest.raises(KSTMixerError, match=expected_message):
        read_depth_image(tmp_path / "depth.png", CAMERA)
