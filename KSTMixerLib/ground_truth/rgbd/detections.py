"""Back-projection of marker candidates from an image to camera coordinates."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.ground_truth.rgbd.camera import Camera

MarkerDetector = Callable[[Path, Camera], Floats]
"""Maps a color image's path to its detections (K, 3): column, row and radius, in pixels."""

MAX_DETECTIONS = 300
DIAMETER_LIMITS_MM = (4.0, 50.0)
CORE_FRACTION = 0.6
# In a depth hole, the nearest measured pixels within this many radii are used.
SEARCH_RADIUS_RATIO = 2.5
MIN_DEPTH_SAMPLES = 12
SURFACE_TOLERANCE_MM = 8.0
"""Depths within this tolerance belong to one surface."""


def back_project_detections(
    detections: Floats, depth: Ints, unit_mm: float, camera: Camera
) -> Floats:
    """Return camera coordinates (K, 3) of the detections with a depth and a plausible diameter."""
    depths_mm = np.array(
        [_estimate_depth_mm(depth, unit_mm, *detection) for detection in detections.tolist()]
    )
    diameters = 2 * detections[:, 2] * depths_mm / camera.focal.mean()
    has_marker_size = (diameters >= DIAMETER_LIMITS_MM[0]) & (diameters <= DIAMETER_LIMITS_MM[1])
    return camera.back_project_pixels(detections[has_marker_size, :2], depths_mm[has_marker_size])


def _estimate_depth_mm(
    depth: Ints, unit_mm: float, column: float, row: float, radius: float
) -> float:
    """Return a detection's depth, or NaN if it has too few samples or spans a depth edge."""
    search_radius = min(SEARCH_RADIUS_RATIO * radius, radius + 20) + 1
    top, left = max(int(row - search_radius), 0), max(int(column - search_radius), 0)
    patch = depth[top : int(row + search_radius) + 1, left : int(column + search_radius) + 1]
    rows, columns = np.nonzero(patch)
    if len(rows) < MIN_DEPTH_SAMPLES:
        return np.nan
    distances = np.hypot(rows + (top - row), columns + (left - column))
    core = max(
        CORE_FRACTION * radius,
        np.partition(distances, MIN_DEPTH_SAMPLES - 1)[MIN_DEPTH_SAMPLES - 1],
    )
    values = np.sort(patch[rows, columns][distances <= core]) * unit_mm
    # The narrowest third of the depths excludes the background, occluders and edge pixels.
    third = len(values) // 3
    widths = values[third:] - values[:-third]
    start = int(widths.argmin())
    if widths[start] > SURFACE_TOLERANCE_MM:
        return np.nan
    return float(values[np.abs(values - values[start + third // 2]) <= SURFACE_TOLERANCE_MM].mean())
