"""The tip's arc length along the rest centerline, for a look-up model."""

import math

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.navigation.coarse_colon import CoarseColon

# An edge's cost is its distance from the tip, plus penalties in millimeters for an opposite
# direction, an arc that does not match the insertion length, and a jump from the previous arc.
_CROSSING_COST_MM = 8.0
_DEPTH_TOLERANCE = 0.12
_DEPTH_TOLERANCE_MM = 40.0
_DEPTH_COST = 0.1
_STEP_TOLERANCE_MM = 25.0
_STEP_COST = 0.5
_MAX_STEP_COST_MM = 25.0
# In a bend several edges cost about the same. Their weighted mean changes smoothly.
_BLEND_MM = 4.0
_BLENDED_EDGES = 6
# Per frame, the arc changes by at most this factor times the tip's movement, plus a constant.
_MAX_SPEED_FACTOR = 4.0
_MIN_STEP_LIMIT_MM = 2.0


class TipLocator:
    """Maps a stream's tips, in order, through the deformed centerline to the rest one."""

    def __init__(self, colon: CoarseColon) -> None:
        self._colon = colon
        self._starts, self._step = colon.arcs_mm[:-1], colon.arcs_mm[1]
        self._midpoints = self._starts + self._step / 2
        self._previous_arc = np.nan
        self._previous_tip: Floats | None = None

    def locate_tips(
        self, deformed: Floats, tips: Floats, directions: Floats, lengths_mm: Floats
    ) -> Floats:
        """Return the arcs (T,) of `tips` along the rest centerline; NaN for a lost tip.

        `deformed` (T, P, 3) is the coarse colon in each frame.
        """
        fractions, costs = curves.project_onto_edges(deformed, tips)
        heading = np.vecdot(
            normalize_vectors(deformed[:, 1:] - deformed[:, :-1]), directions[:, None]
        )
        costs += _CROSSING_COST_MM * (1 - heading)
        expected_arcs = self._colon.convert_depths_to_arcs(lengths_mm)[:, None]
        tolerance = _DEPTH_TOLERANCE_MM + _DEPTH_TOLERANCE * expected_arcs
        costs += _DEPTH_COST * np.maximum(np.abs(self._midpoints - expected_arcs) - tolerance, 0.0)

        edge_arcs, arcs = self._starts + fractions * self._step, np.full(len(tips), np.nan)
        for frame in np.flatnonzero(~np.isnan(costs[:, 0])):
            jumps = np.fmax(np.abs(self._midpoints - self._previous_arc) - _STEP_TOLERANCE_MM, 0.0)
            total = costs[frame] + np.minimum(_STEP_COST * jumps, _MAX_STEP_COST_MM)
            best = int(total.argmin())
            near = slice(max(best - _BLENDED_EDGES, 0), best + _BLENDED_EDGES + 1)
            weights = np.exp((total[best] - total[near]) / _BLEND_MM)
            arcs[frame] = self._limit_step(
                weights @ edge_arcs[frame, near] / weights.sum(), tips[frame]
            )
        return arcs

    def _limit_step(self, arc_mm: float, tip: Floats) -> float:
        if self._previous_tip is not None:
            limit = _MAX_SPEED_FACTOR * math.dist(tip, self._previous_tip) + _MIN_STEP_LIMIT_MM
            arc_mm = min(max(arc_mm, self._previous_arc - limit), self._previous_arc + limit)
        self._previous_arc, self._previous_tip = arc_mm, tip
        return arc_mm
