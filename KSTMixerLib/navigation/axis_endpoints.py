"""A sensor as two points on its axis, so that one distance compares position and direction."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_squared_distances

AXIS_HALF_LENGTH_MM = 30.0


def compute_axis_endpoints(positions: Floats, directions: Floats) -> Floats:
    """Return the points (..., 2, 3) `AXIS_HALF_LENGTH_MM` ahead of and behind each sensor."""
    return np.stack(
        [positions + sign * AXIS_HALF_LENGTH_MM * directions for sign in (1, -1)], axis=-2
    )


def compute_squared_endpoint_distances(measured: Floats, expected: Floats) -> Floats:
    """Return the mean squared distances (T, G, N) of endpoints (T, N, 2, 3) and (G, N, 2, 3)."""
    first, second = (
        each.reshape(*each.shape[:2], 6).swapaxes(0, 1) for each in (measured, expected)
    )
    return compute_squared_distances(first, second).transpose(1, 2, 0) / 2
