"""The scope's path between its sensors, consistent with the estimated colon."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.scope_geometry import interpolate_scope_curve
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack

WALL_MARGIN_MM = 6.5
"""The scope's radius: its axis stays this far inside the wall, where the lumen is wide enough."""
_STRIDE = 2
"""The path has a point for every second point of the centerline."""
_MATCH_COST_PER_MM = 0.15
"""Matching a sensor to a path point costs their distance, plus this per mm of depth mismatch."""
_OUTSIDE_MM = 10.0
_INFLUENCE_MM = 45.0


class ScopePathEstimator:
    """Threads the scope through the deformed lumen, as near its sensors as the wall allows."""

    def __init__(self, colon: Colon) -> None:
        self._colon = colon
        # An untraced colon has no wall. Infinite radii would interpolate to NaN.
        radii_mm = colon.radii_mm if colon.traced else np.full_like(colon.radii_mm, colon.length_mm)
        self._clearances_mm = np.maximum(radii_mm - WALL_MARGIN_MM, 0.0)

    def estimate_path(self, track: ScopeTrack, estimates: Estimates) -> Floats:
        """Return the scope (P, 3), tip first, in the last frame of `track` and `estimates`.

        Unless that frame is `ok`, the path follows the sensors alone, and shows where they are.
        """
        present = track.present[-1]
        positions, directions = track.positions[-1, present], track.directions[-1, present]
        tip_arc_mm, colon = estimates.tip_arcs_mm[-1], self._colon
        if estimates.statuses[-1] is not Status.OK or not tip_arc_mm > colon.arcs_mm[_STRIDE]:
            curve = interpolate_scope_curve(positions, directions)
            return np.vstack([estimates.tips[-1:], curve]) if present[0] else curve

        tip_index = np.interp(tip_arc_mm, colon.arcs_mm, np.arange(len(colon.arcs_mm)))
        indices = np.append(np.arange(tip_index, _STRIDE / 2, -_STRIDE), 0.0)
        weights = colon.centerline_station_weights
        centers = colon.centerline + weights @ estimates.displacements[-1]
        columns = [centers, weights @ estimates.scope_offsets[-1], curves.compute_tangents(centers)]
        table = np.column_stack([*columns, self._clearances_mm])
        centers, offsets, tangents, clearances = np.hsplit(
            curves.interpolate_rows(table, indices), [3, 6, 9]
        )
        is_outside = _find_outside_sensors(positions, directions, centers + offsets)
        inside = np.vstack([estimates.tips[-1:], positions[1:][~is_outside[1:]]])
        offsets += _spread_residuals(centers + offsets, inside)
        offsets -= np.vecdot(offsets, tangents)[:, None] * tangents
        offsets *= np.minimum(clearances / (compute_norms(offsets)[:, None] + 1e-9), 1.0)
        path = centers + offsets
        if not is_outside.any():
            return path
        shaft = interpolate_scope_curve(
            np.vstack([path[-1], positions[is_outside]]),
            np.vstack([curves.compute_tangents(path[:-3:-1])[0], directions[is_outside]]),
        )
        return np.vstack([path, shaft[1:]])


def _find_outside_sensors(positions: Floats, directions: Floats, path: Floats) -> np.ndarray:
    """Return which sensors (N,) follow the first that is nearest the anus end, and behind it."""
    nearest = compute_norms(positions[:, None] - path).argmin(axis=1)
    is_behind = np.vecdot(path[-1] - positions, directions) > _OUTSIDE_MM
    is_outside = np.logical_or.accumulate(is_behind & (nearest >= len(path) - 3))
    is_outside[0] = False
    return is_outside


def _spread_residuals(path: Floats, sensors: Floats) -> Floats:
    """Return a smooth correction (P, 3) that takes `path` through `sensors` (N, 3), tip first."""
    arcs = curves.compute_arc_lengths(path)
    costs = compute_norms(sensors[:, None] - path)
    # Neighboring loops can be as near as the right one, but they are far off along the scope.
    costs += _MATCH_COST_PER_MM * np.maximum(curves.compute_arc_lengths(sensors)[:, None] - arcs, 0)
    costs[0, 1:] = np.inf
    matches = curves.find_monotonic_alignment(costs)
    weights = 1 / (1e-3 + ((arcs[:, None] - arcs[matches]) / _INFLUENCE_MM) ** 2) ** 2
    return weights @ (sensors - path[matches]) / (1 + weights.sum(axis=1, keepdims=True))
