"""Detection of markers as round regions of one hue."""

import colorsys
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.rgbd.camera import Camera
from KSTMixerLib.ground_truth.rgbd.detections import MAX_DETECTIONS
from KSTMixerLib.ground_truth.rgbd.images import Image, read_color_image

HUES = {"red": 0, "yellow": 56, "green": 130, "cyan": 185, "blue": 222, "magenta": 305}
HUE_TOLERANCE_DEGREES = 28
MIN_SATURATION = 0.25
MIN_BRIGHTNESS = 0.18
MIN_AREA_PIXELS = 4
MAX_ELONGATION = 4.0


@dataclass(frozen=True)
class ColorMarkerDetector:
    """A `MarkerDetector` that thresholds hue, saturation and brightness."""

    hue_degrees: float

    @classmethod
    def from_color(cls, color: str) -> Self:
        """Create a detector from a name in `HUES` or a hexadecimal RRGGBB code."""
        if color.lower() in HUES:
            return cls(HUES[color.lower()])
        if code := re.fullmatch("#?([0-9a-fA-F]{6})", color):
            hue, saturation, _ = colorsys.rgb_to_hsv(*bytes.fromhex(code[1]))
            if saturation >= MIN_SATURATION:
                return cls(360 * hue)
        raise KSTMixerError(
            f"'{color}' is not a saturated color. Give {', '.join(HUES)}, or RRGGBB."
        )

    def __call__(self, color_path: Path, camera: Camera) -> Floats:
        mask = self._compute_mask(read_color_image(color_path, camera))
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        detections = [
            detection for contour in contours if (detection := _measure_round_contour(contour))
        ]
        if len(detections) > MAX_DETECTIONS:
            raise KSTMixerError(
                f"{color_path} has {len(detections)} regions of the markers' color. "
                "Use markers of a color that the scene lacks."
            )
        return np.array(detections).reshape(-1, 3)

    def _compute_mask(self, image: Image) -> Image:
        hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
        # OpenCV's hue is in steps of two degrees, and red lies at both of its ends.
        low, high = (
            (self.hue_degrees + sign * HUE_TOLERANCE_DEGREES) % 360 // 2 for sign in (-1, 1)
        )
        lower_bounds = round(255 * MIN_SATURATION), round(255 * MIN_BRIGHTNESS)

        def select_hue_range(first: float, last: float) -> Image:
            return cv2.inRange(hsv, (first, *lower_bounds), (last, 255, 255))

        return (
            select_hue_range(low, high)
            if low < high
            else select_hue_range(low, 180) | select_hue_range(0, high)
        )


def _measure_round_contour(contour: Image) -> tuple[float, float, float] | None:
    """Return the column, row and radius of `contour`, or None if it is tiny or elongated."""
    moments = cv2.moments(contour)
    area = moments["m00"]
    if area < MIN_AREA_PIXELS:
        return None
    mean = (moments["mu20"] + moments["mu02"]) / 2
    skew = np.hypot((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"])
    if mean + skew > MAX_ELONGATION**2 * (mean - skew):
        return None
    # The contour runs through the centers of the edge pixels, half a pixel inside the patch.
    return moments["m10"] / area, moments["m01"] / area, np.sqrt(area / np.pi) + 0.5
