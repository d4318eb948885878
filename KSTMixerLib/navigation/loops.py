"""Detects a loop in the inserted scope."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import compute_norms

_STEP_MM = 15.0
_LOOP_LENGTHS_MM = (180.0, 650.0)
# The distance of two points over the scope's length between them; a hairpin flexure gives 0.25.
_MAX_CHORD_RATIO = 0.16
# A sagging transverse colon may pass near a bowed sigmoid, but the scope does not cross there.
_MAX_CHORD_MM = 50.0


def has_loop(scope: Floats, insertion_mm: float) -> bool:
    """Return whether the curve `scope` (P, 3), tip first, nearly closes inside the colon."""
    min_length_mm, max_length_mm = _LOOP_LENGTHS_MM
    if len(scope) < 2 or not insertion_mm > min_length_mm:
        return False
    arcs = np.arange(0.0, min(insertion_mm, curves.compute_arc_lengths(scope)[-1]), _STEP_MM)
    points = curves.interpolate_points(scope, arcs)
    separations = arcs - arcs[:, None]
    closed = compute_norms(points - points[:, None]) < np.minimum(
        _MAX_CHORD_RATIO * separations, _MAX_CHORD_MM
    )
    return bool((closed & (separations >= min_length_mm) & (separations <= max_length_mm)).any())
