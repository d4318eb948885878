"""Ground truth from markers that are streamed beside the sensors."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.ground_truth.placeholders import is_invalid_position
from KSTMixerLib.recording.frames import Frame

_MARKER_NAME = re.compile(r"m(?:arker)?[-_ ]?0*([1-9]\d?)(?:_?To\w*)?", re.IGNORECASE)


@lru_cache(maxsize=1024)
def parse_marker_number(tool_name: str) -> int | None:
    """Return 1 for Marker01, Marker1ToCamera, marker_1 or M01; None for a non-marker name."""
    match = _MARKER_NAME.fullmatch(tool_name)
    return int(match[1]) if match else None


def count_streamed_markers(tool_names: Iterable[str]) -> int:
    """Return the highest marker number in `tool_names`, or 0 if there is none."""
    return max((parse_marker_number(name) or 0 for name in tool_names), default=0)


def extract_frame_markers(
    frames: Sequence[Frame], marker_count: int, camera_to_ct: Floats | None = None
) -> Floats:
    """Return markers (T, M, 3), with NaN where a frame has none or has a placeholder."""
    markers = np.full((len(frames), marker_count, 3), np.nan)
    for row, frame in zip(markers, frames, strict=True):
        for name, pose in frame.poses.items():
            number = parse_marker_number(name)
            if number and number <= marker_count:
                row[number - 1] = pose[:3, 3]
    markers[is_invalid_position(markers)] = np.nan
    return markers if camera_to_ct is None else transform_points(camera_to_ct, markers)
