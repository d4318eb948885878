"""Marker placement: evenly spaced, or at given points."""

from dataclasses import replace

import numpy as np

from KSTMixerLib.anatomy.errors import LocatedError
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import (
    MIN_MARKER_GAP_MM,
    Colon,
    check_marker_count,
    compute_even_marker_arcs,
)

MAX_WALL_DISTANCE_MM = 30.0


def distribute_markers_evenly(colon: Colon, count: int | None = None) -> Colon:
    """Return `colon` with evenly spaced markers on its centerline, the first at the cecum.

    Args:
        colon: The rest shape.
        count: 2 to 99. The default is 12, or one per 100 mm if that is more.

    Raises:
        KSTMixerError: If `count` is out of range, or the markers would be under 1 mm apart.
    """
    arcs = compute_even_marker_arcs(colon.length_mm, count)
    return replace(colon, markers=colon.interpolate_centerline(arcs), marker_arcs_mm=arcs)


def assign_clicked_markers(colon: Colon, points: Floats) -> Colon:
    """Return `colon` with markers at `points`, sorted from the cecum to the anus.

    Args:
        colon: The rest shape.
        points: (M, 3) in millimeters RAS, in any order, in the lumen or on the outer wall. A point
            between two loops is assigned to the loop whose wall is nearer.

    Raises:
        KSTMixerError: If M is not 2 to 99, a point is over 30 mm outside the wall, or two points
            are under 1 mm apart along the centerline.
    """
    check_marker_count(len(points))
    fractions, distances = curves.project_onto_edges(colon.centerline, points)
    beyond_wall = distances - colon.radii_mm[:-1]
    nearest_wall = colon.arcs_mm[beyond_wall.argmin(axis=1), None]
    is_on_loop = np.abs(colon.arcs_mm[:-1] - nearest_wall) <= colon.radii_mm.max()
    edges = np.where(is_on_loop, distances, np.inf).argmin(axis=1)
    rows = np.arange(len(points))
    arcs = colon.arcs_mm[edges] + fractions[rows, edges] * np.diff(colon.arcs_mm)[edges]

    errors_mm = beyond_wall.min(axis=1)
    if errors_mm.max() > MAX_WALL_DISTANCE_MM:
        raise LocatedError(
            f"A marker lies {errors_mm.max():.0f} mm from the colon's wall. Move it closer.",
            points[errors_mm.argmax()],
        )
    order = np.argsort(-arcs)
    gaps = -np.diff(arcs[order])
    if gaps.min() < MIN_MARKER_GAP_MM:
        raise LocatedError(
            "Two markers are at the same position along the colon. Move or delete one.",
            points[order[gaps.argmin()]],
        )
    return replace(colon, markers=points[order], marker_arcs_mm=arcs[order])
