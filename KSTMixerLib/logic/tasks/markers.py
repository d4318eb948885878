"""Finds markers in a directory of color and depth images."""

import math
from pathlib import Path

import numpy as np

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_suffix
from KSTMixerLib.base.outputs import OutputKind, check_output_path, tag_image
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.geometry.colon import DEFAULT_MARKER_COUNT
from KSTMixerLib.ground_truth.marker_table import write_marker_table
from KSTMixerLib.ground_truth.rgbd.camera_markers import draw_marker_numbers, find_markers
from KSTMixerLib.ground_truth.rgbd.color_detector import ColorMarkerDetector
from KSTMixerLib.ground_truth.rgbd.image_sequence import open_image_sequence
from KSTMixerLib.ground_truth.rgbd.images import write_png
from KSTMixerLib.ground_truth.rgbd.label_detector import LabelMarkerDetector
from KSTMixerLib.recording.files import read_recording

_MIN_DETECTED_FRACTION = 0.5
"""The summary names each marker that is detected in a smaller fraction of the frames."""


def extract_marker_table(
    directory: Path,
    output: Path,
    *,
    centerline: Path | None = None,
    recording: Path | None = None,
    count: int | None = None,
    color: str = "green",
    labels: Path | None = None,
    fps: float | None = None,
    depth_scale: float | None = None,
    image: Path | None = None,
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> str:
    """Write the markers' camera coordinates to `output`, and one annotated frame to `image`.

    The rest markers of `centerline` or `recording` identify them; else `count` are numbered.
    """
    for option, value in (("--fps", fps), ("--depth-scale", depth_scale)):
        if value is not None and not 0 < value < math.inf:
            raise KSTMixerError(f"{option} is {value:g}. Give a number above zero.")
    images = open_image_sequence(directory, fps, depth_scale)
    inputs = centerline, recording, *images.color_paths, *images.depth_paths
    for path, suffix, kind in (
        (image, ".png", OutputKind.IMAGE),
        (output, ".csv", OutputKind.MARKER_TABLE),
    ):
        if path:
            require_suffix(path, suffix)
            check_output_path(path, kind, inputs, force=force)
    detector = LabelMarkerDetector(labels) if labels else ColorMarkerDetector.from_color(color)
    colon = read_colon(centerline) if centerline else None
    if recording and (colon := read_recording(recording).header.colon) is None:
        raise KSTMixerError(f"{recording} holds no colon at rest. Give --centerline.")
    count = DEFAULT_MARKER_COUNT if count is None else count
    result = find_markers(images, detector, colon.markers if colon else count, progress)
    write_marker_table(result.table, output)
    if image:
        write_png(draw_marker_numbers(images, result), image)
        tag_image(image)

    detected = ~np.isnan(result.table.positions[..., 0])
    lines = [
        f"Wrote {len(detected):,} frames of {detected.shape[1]} markers, in the camera's "
        f"coordinates, to {output}; {1 - detected.mean():.1%} of the positions are gaps."
    ]
    for number, fraction in enumerate(detected.mean(axis=0), start=1):
        if fraction < _MIN_DETECTED_FRACTION:
            lines.append(f"Marker {number} was found in only {fraction:.0%} of the frames.")
    if colon is None:
        lines.append("Numbered clockwise, as a camera in front of the phantom sees cecum to anus.")
    return "\n".join(lines)
