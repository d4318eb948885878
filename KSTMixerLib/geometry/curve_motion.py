"""Estimation of the rigid motion of a whole curve, which may also have been edited locally."""

from itertools import product

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.rigid_fit import fit_rigid_transform
from KSTMixerLib.geometry.transforms import compute_norms, make_rigid_transform, transform_points

_ANCHOR_COUNT = 40
_EXACT_TOLERANCE_MM = 0.01
"""Tried first, so that the small steps of an interactive drag are not taken for no motion."""
_TOLERANCE_MM = 0.5
_ICP_ITERATIONS = 50


def sample_anchors(polyline: Floats) -> Floats:
    """Return (K, 3) points at equal arc-length intervals along polyline (P, 3)."""
    length_mm = curves.compute_arc_lengths(polyline)[-1]
    return curves.interpolate_points(polyline, np.linspace(0, length_mm, _ANCHOR_COUNT))


def estimate_curve_motion(anchors: Floats, polyline: Floats) -> Floats | None:
    """Return the 4 x 4 old_to_new of a curve that was sampled as anchors and is now polyline.

    A local edit gives the identity. Returns None if no rigid motion puts half of the anchors on
    polyline, as after scaling, mirroring or warping.
    """
    current = sample_anchors(polyline)
    translation = make_rigid_transform(np.eye(3), (current - anchors).mean(axis=0))
    motion = fit_rigid_transform(anchors, current)
    # Fewest degrees of freedom first: a straight curve does not determine a rotation about itself.
    candidates = (np.eye(4), translation, motion)
    for tolerance_mm, candidate in product((_EXACT_TOLERANCE_MM, _TOLERANCE_MM), candidates):
        if compute_norms(transform_points(candidate, anchors) - current).max() < tolerance_mm:
            return candidate
    if np.median(curves.project_points(polyline, anchors)[1]) < _TOLERANCE_MM:
        return np.eye(4)
    for _ in range(_ICP_ITERATIONS):
        arcs, distances = curves.project_points(polyline, transform_points(motion, anchors))
        weights = 1 / (_TOLERANCE_MM**2 + distances**2)
        motion = fit_rigid_transform(anchors, curves.interpolate_points(polyline, arcs), weights)
    return motion if np.median(distances) < _TOLERANCE_MM else None
