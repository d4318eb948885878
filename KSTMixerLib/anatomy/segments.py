"""An initial estimate of the boundaries of the colon's anatomical segments."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import normalize_vectors

RECTUM_MM = 140.0
CECUM_MM = 45.0
_PERCENT = np.linspace(0.0, 1.0, 101)


def estimate_segment_ends(centerline: Floats) -> Floats:
    """Return the arc lengths (5,) of the segment ends on `centerline` (P, 3), anus first.

    The two flexures and the end of the sigmoid are extreme points in the coronal plane. That
    plane's axes are derived from `centerline`, since a phantom may be scanned in any pose.
    """
    length = curves.compute_arc_lengths(centerline)[-1]
    points = curves.interpolate_points(centerline, length * _PERCENT)
    up = normalize_vectors(points[50:90].mean(axis=0) - points[0])
    across = points[85:].mean(axis=0) - points[35:55].mean(axis=0)
    right = normalize_vectors(across - (across @ up) * up)

    def find_corner(direction: Floats, first: int, last: int) -> int:
        return first + int((points[first:last] @ direction).argmax())

    splenic = find_corner(up - right / 2, 40, 72)
    hepatic = find_corner(up + right / 2, splenic + 12, 92)
    sigmoid = find_corner(-up - right, 20, splenic - 8)
    corners = length * _PERCENT[[sigmoid, splenic, hepatic]]
    return np.array([min(RECTUM_MM, 0.13 * length), *corners, length - min(CECUM_MM, length / 20)])
