"""The demo's phantom: a colon that is generated, not measured."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import normalize_vectors

# R, A, S and radius in millimeters, from the anus on: one tuple for each segment.
_KNOTS_BY_SEGMENT = (
    ((0, -35, 0, 10), (0, -42, 25, 15), (0, -58, 55, 20), (0, -56, 90, 19), (6, -30, 115, 15)),
    (
        (28, 6, 122, 14),
        (42, 44, 142, 14),
        (22, 66, 176, 14),
        (-16, 62, 176, 14),
        (-38, 46, 140, 14),
        (-62, 26, 113, 14),
        (-94, 4, 124, 14),
    ),
    ((-110, -13, 165, 15), (-115, -25, 220, 16), (-117, -33, 285, 16), (-104, -24, 336, 17)),
    (
        (-78, 12, 334, 18),
        (-62, 44, 296, 19),
        (-35, 66, 258, 19),
        (5, 72, 246, 20),
        (44, 63, 266, 20),
        (68, 38, 300, 20),
        (96, 2, 310, 20),
    ),
    ((114, -18, 272, 21), (114, -15, 222, 22), (106, -1, 178, 23)),
    ((94, 16, 140, 24),),
)
# Each polyp's fraction of the colon's length, and its RAS direction from the centerline.
_POLYPS = {"Descending polyp": (0.44, (-1.0, 0.5, 0.0)), "Transverse polyp": (0.72, (0, 0.5, 1.0))}


@dataclass(frozen=True, eq=False)
class Phantom:
    colon: Colon
    polyps: dict[str, Floats]
    """The RAS center of each polyp, just inside the wall, by name."""


def make_demo_phantom() -> Phantom:
    """Return a colon of about 1.2 m with two polyps; the result is deterministic."""
    knots = np.concatenate(_KNOTS_BY_SEGMENT, dtype=float)
    chords = curves.compute_arc_lengths(knots[:, :3])
    samples = curves.compute_even_arcs(chords[-1], 1.0)
    centerline = CubicSpline(chords, knots[:, :3], bc_type="natural")(samples)
    last_knots = np.cumsum([len(segment) for segment in _KNOTS_BY_SEGMENT[:-1]]) - 1
    colon = Colon.from_centerline(
        centerline,
        PchipInterpolator(chords, knots[:, 3])(samples),
        segment_ends_mm=np.interp(
            chords[last_knots], samples, curves.compute_arc_lengths(centerline)
        ),
    )
    polyps = {
        name: _compute_wall_point(colon, fraction, np.array(side))
        for name, (fraction, side) in _POLYPS.items()
    }
    return Phantom(colon, polyps)


def _compute_wall_point(colon: Colon, fraction: float, side: Floats) -> Floats:
    """Return a point just inside the wall at `fraction` of the length, toward `side` (3,)."""
    index = int(fraction * len(colon.centerline))
    tangent = curves.compute_tangents(colon.centerline)[index]
    outward = normalize_vectors(side - (side @ tangent) * tangent)
    return colon.centerline[index] + 0.9 * colon.radii_mm[index] * outward
