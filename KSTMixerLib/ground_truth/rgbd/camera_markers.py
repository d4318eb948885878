"""Extraction of a marker table, in camera coordinates, from an RGB-D image sequence."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.rgbd.detections import MarkerDetector, back_project_detections
from KSTMixerLib.ground_truth.rgbd.image_sequence import ImageSequence
from KSTMixerLib.ground_truth.rgbd.images import Image, read_color_image, read_depth_image
from KSTMixerLib.ground_truth.rgbd.marker_identity import track_markers
from KSTMixerLib.ground_truth.rgbd.marker_order import (
    MIN_MARKERS,
    order_by_layout,
    order_by_rest_shape,
)

DECODING_THREADS = 4
DISTANCE_LIMITS_MM = (300.0, 3000.0)


@dataclass(frozen=True, eq=False)
class CameraMarkers:
    table: MarkerTable
    key_frame: int
    """The index of the frame in which the markers were numbered."""


def find_markers(
    images: ImageSequence,
    detector: MarkerDetector,
    rest_or_count: Floats | int,
    progress: ProgressCallback = ignore_progress,
) -> CameraMarkers:
    """Detect, number and track the markers in `images`.

    `rest_or_count` is the colon's rest markers (M, 3) in any pose, or else their count M.
    """
    count = rest_or_count if isinstance(rest_or_count, int) else len(rest_or_count)
    if count < MIN_MARKERS:
        raise KSTMixerError(f"{count} markers cannot be identified. Use {MIN_MARKERS} or more.")
    _check_distance(images)
    detections = _detect_points(images, detector, progress)
    if not any(map(len, detections)):
        raise KSTMixerError(
            "No marker was found in any image. Check the markers' color, or that each label "
            "file has the same name as its color image."
        )
    if isinstance(rest_or_count, int):
        key = order_by_layout(detections, rest_or_count)
    else:
        key = order_by_rest_shape(detections, rest_or_count)
    positions = track_markers(images.times_s, detections, key)
    return CameraMarkers(MarkerTable(images.times_s, positions), key.index)


def draw_marker_numbers(images: ImageSequence, found: CameraMarkers) -> Image:
    """Return the key frame's color image with each visible marker labeled by its number."""
    image = read_color_image(images.color_paths[found.key_frame], images.camera)
    scale = images.camera.size[1] / 720
    pixels = images.camera.project_points(found.table.positions[found.key_frame])
    for marker in np.flatnonzero(~np.isnan(pixels[:, 0])):
        corner = (pixels[marker] + np.array([10, -10]) * scale).astype(int).tolist()
        size = cv2.getTextSize(str(marker + 1), cv2.FONT_HERSHEY_SIMPLEX, scale, 2)[0]
        cv2.rectangle(image, corner, (corner[0] + size[0], corner[1] - size[1]), (0, 0, 0), -1)
        cv2.putText(image, str(marker + 1), corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 2)
    return image


def _check_distance(images: ImageSequence) -> None:
    """Raise if the middle image's median depth is implausible, as with a wrong depth scale."""
    depth = read_depth_image(images.depth_paths[len(images.depth_paths) // 2], images.camera)
    min_mm, max_mm = DISTANCE_LIMITS_MM
    if depth.any():
        distance = np.median(depth[depth > 0]) * images.depth_unit_mm
        if not min_mm <= distance <= max_mm:
            raise KSTMixerError(
                f"At {1000 / images.depth_unit_mm:g} depth units per meter the scene is "
                f"{distance:,.0f} mm away, not {min_mm:.0f} to {max_mm:,.0f}. Correct "
                "--depth-scale: 1000 for millimeters."
            )


def _detect_points(
    images: ImageSequence, detector: MarkerDetector, progress: ProgressCallback
) -> list[Floats]:
    def detect_frame_points(frame: int) -> Floats:
        detections = detector(images.color_paths[frame], images.camera)
        depth = read_depth_image(images.depth_paths[frame], images.camera)
        return back_project_detections(detections, depth, images.depth_unit_mm, images.camera)

    count, found = len(images.times_s), []
    pool = ThreadPoolExecutor(DECODING_THREADS)
    try:
        for detections in pool.map(detect_frame_points, range(count)):
            found.append(detections)
            progress(len(found) / count, "Finding markers")
    finally:
        pool.shutdown(cancel_futures=True)
    return found
