"""Measures the point that a tool's tip touches, for landmark registration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.recording.frames import Frame, stack_poses
from KSTMixerLib.recording.sensor_setup import SensorSetup

TOUCH_SECONDS = 0.5
_MAX_JITTER_MM = 3.0


def measure_scope_tip(frames: Sequence[Frame], sensors: SensorSetup) -> Floats:
    """Return the scope's tip (3,) in tracker coordinates, averaged over `frames`."""
    tips = sensors.track_from_frames(frames).compute_tips(sensors.tip_offset_mm)
    return _average_still_points(tips, sensors.names[0], sensors)


def measure_stylus_tip(
    frames: Sequence[Frame], sensors: SensorSetup, stylus: str, tip_to_stylus: Floats
) -> Floats:
    """Return the tip (3,) of the tool `stylus` in tracker coordinates, averaged over `frames`."""
    setup = replace(sensors, names=(stylus,), flipped=())
    poses = stack_poses(frames, setup.tool_names)
    poses[:, 0] = poses[:, 0] @ tip_to_stylus
    track = setup.convert_poses_to_track(np.zeros(len(poses)), poses)
    return _average_still_points(track.positions[:, 0], stylus, setup)


def _average_still_points(points: Floats, tool: str, sensors: SensorSetup) -> Floats:
    """Return the mean of `points` (T, 3). Raises KSTMixerError if `tool` is lost or moving."""
    tracked = points[~np.isnan(points[:, 0])]
    if 2 * len(tracked) <= len(points):
        tool_names = f"{tool} or {sensors.reference}" if sensors.reference else tool
        raise KSTMixerError(
            f"{tool_names} is not being tracked. Bring it into the tracker's field."
        )
    point = tracked.mean(axis=0)
    if compute_norms(tracked - point).mean() > _MAX_JITTER_MM:
        raise KSTMixerError(f"{tool} was moving. Hold it still for half a second, then touch.")
    return point
