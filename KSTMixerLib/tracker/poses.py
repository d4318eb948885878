"""Conversion of message values to poses, in scalar arithmetic, which is faster for one pose."""

import math
from collections.abc import Sequence

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import find_rigidity_error

NO_ROTATION = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
IDENTITY = (*NO_ROTATION, 0.0, 0.0, 0.0)
"""In message order: the X, Y and Z axes, then the position. Senders use it for a lost tool."""
MAX_DISTANCE_MM = 1e6


def find_pose_error(numbers: Sequence[float]) -> str:
    """Return why twelve `numbers` in message order are not a valid pose, or "" if they are."""
    if not math.isfinite(sum(numbers)):
        return "holds NaN or infinity"
    if math.hypot(*numbers[9:]) > MAX_DISTANCE_MM:
        return "is more than a kilometer away"
    error = find_rigidity_error(numbers[:9])
    return f"is not rigid (it {error})" if error else ""


def make_pose(numbers: Sequence[float]) -> Floats:
    xr, xa, xs, yr, ya, ys, zr, za, zs, r, a, s = numbers
    return np.array((xr, yr, zr, r, xa, ya, za, a, xs, ys, zs, s, 0.0, 0.0, 0.0, 1.0)).reshape(4, 4)


def convert_quaternion_to_axes(x: float, y: float, z: float, w: float) -> tuple[float, ...]:
    """Return the X, Y and Z axes, which are scaled if the quaternion's norm is not 1."""
    return (
        *(w * w + x * x - y * y - z * z, 2 * (x * y + z * w), 2 * (x * z - y * w)),
        *(2 * (x * y - z * w), w * w - x * x + y * y - z * z, 2 * (y * z + x * w)),
        *(2 * (x * z + y * w), 2 * (y * z - x * w), w * w - x * x - y * y + z * z),
    )
