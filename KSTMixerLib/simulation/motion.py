"""The equilibrium at each step of a maneuver, and frames interpolated between the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import compute_norms, normalize_vectors
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.simulation.equilibrium import Scenario, solve_equilibria
from KSTMixerLib.simulation.forces import CENTER, SCOPE
from KSTMixerLib.simulation.tissue import Tissue

SAMPLES_PER_RING = 4
MIN_TRAVEL_MM = 4.0
STRAIGHT_SHAFT_MM = 40.0
"""The length of shaft outside the anus that the sphincter keeps straight."""


@dataclass(frozen=True, eq=False)
class Motion:
    """S states of scope and colon."""

    tissue: Tissue
    times_s: Floats
    """(S,), increasing."""
    tips: Floats
    """(S,) the ring that holds the tip."""
    points: Floats
    """(S, R, 2, 3) each ring's center, and the point where the scope crosses the ring."""

    @classmethod
    def from_equilibria(cls, scenario: Scenario, points: Floats) -> Self:
        """Time the equilibria (steps, R, 2, 3) by the steps' speeds, and insert the pauses."""
        steps, scope = scenario.steps, points[:, :, SCOPE]
        tips = np.array([step.tip for step in steps])
        depths = (
            compute_norms(np.diff(scope, axis=1)) * (np.arange(scope.shape[1] - 1) < tips[:, None])
        ).sum(1)
        tip_points = scope[np.arange(len(steps)), tips]
        tip_travel = compute_norms(np.diff(tip_points, axis=0, prepend=tip_points[:1]))
        travel = np.maximum(np.abs(np.diff(depths, prepend=0.0)), tip_travel).clip(MIN_TRAVEL_MM)
        durations = np.array(
            [(mm / step.speed_mm_s, step.pause_s) for mm, step in zip(travel, steps, strict=True)]
        ).ravel()
        states = np.flatnonzero(durations) // 2
        times_s = np.cumsum(durations[durations > 0])
        return cls(scenario.tissue, times_s, tips[states].astype(float), points[states])

    @property
    def withdrawal_start_s(self) -> float:
        """The last time at which the tip is in the cecum."""
        return float(self.times_s[self.tips == self.tips.max()][-1])

    def compute_tip_arcs(self, times_s: Floats) -> Floats:
        """Return the tip's arc length (T,) along the rest centerline."""
        return self.interpolate_states(self.tips, times_s) * self.tissue.gap_mm

    def compute_wall_points(self, times_s: Floats, points: Floats, arcs_mm: Floats) -> Floats:
        """Return the positions (T, M, 3) of rest `points` (M, 3), which lie at `arcs_mm` (M,)."""
        moved = self.tissue.move_wall_points(points, arcs_mm, self.points[:, :, CENTER])
        return self.interpolate_states(moved, times_s)

    def compute_sensors(
        self, times_s: Floats, offsets_mm: Floats, shaft_curvatures: Floats | float = 0.0
    ) -> tuple[ScopeTrack, Floats]:
        """Return the scope at `offsets_mm` (N,) behind its tip, and the depths (T, N) there.

        Outside the anus, where depths are negative, the shaft follows a circular arc whose
        curvature vector in 1/mm is `shaft_curvatures` (T, 3), minus its component along the shaft.
        """
        ring_count = self.points.shape[1]
        rings = curves.compute_even_arcs(ring_count - 1, 1 / SAMPLES_PER_RING)
        weights = CubicSpline(np.arange(ring_count), np.eye(ring_count), bc_type="natural")(rings)
        paths = weights @ self.interpolate_states(self.points[:, :, SCOPE], times_s)
        arcs = np.zeros(paths.shape[:2])
        arcs[:, 1:] = compute_norms(np.diff(paths, axis=1)).cumsum(axis=1)

        # Each frame's samples are shifted past the previous frame's, so one search serves all.
        frames, samples = np.arange(len(paths))[:, None], np.arange(arcs.size)
        tips = self.interpolate_states(self.tips, times_s)[:, None] * SAMPLES_PER_RING
        depths = np.interp(tips + frames * len(rings), samples, arcs.ravel()) - offsets_mm
        shifts = frames * (arcs.max() + 1)
        indices = np.interp(depths.clip(0) + shifts, (arcs + shifts).ravel(), samples)
        first, points = frames * len(rings), paths.reshape(-1, 3)
        behind, positions, ahead = (
            curves.interpolate_rows(points, (indices + step).clip(first, first + len(rings) - 1))
            for step in (-1, 0, 1)
        )
        curvatures = np.broadcast_to(shaft_curvatures, (len(paths), 3))[:, None]
        shaft = _compute_outer_shaft(
            normalize_vectors(ahead - behind), (-depths).clip(0), curvatures
        )
        return ScopeTrack(times_s, positions + shaft[0], shaft[1]), depths

    def interpolate_states(self, values: Floats, times_s: Floats) -> Floats:
        """Return per-state `values` (S, ...) at `times_s` (T,)."""
        indices = np.interp(times_s, self.times_s, np.arange(len(self.times_s)))
        return curves.interpolate_rows(values, indices)


def simulate_motions(scenarios: Sequence[Scenario]) -> Iterator[tuple[int, Motion]]:
    """Yield each scenario's index and motion, in the order of completion."""
    for index, points in solve_equilibria(scenarios):
        yield index, Motion.from_equilibria(scenarios[index], points)


def _compute_outer_shaft(
    directions: Floats, distances_mm: Floats, curvatures: Floats
) -> tuple[Floats, Floats]:
    """Return offsets from the anus and directions (T, N, 3), `distances_mm` (T, N) outside."""
    lateral = curvatures - np.vecdot(curvatures, directions)[..., None] * directions
    curvature, side = compute_norms(lateral)[..., None] + 1e-9, normalize_vectors(lateral)
    straight = np.minimum(distances_mm, STRAIGHT_SHAFT_MM)[..., None]
    # A shaft that lies on the table turns away from the phantom by at most a right angle.
    angles = np.minimum((distances_mm[..., None] - straight) * curvature, np.pi / 2)
    remainder = distances_mm[..., None] - straight - angles / curvature
    turned = np.cos(angles) * directions - np.sin(angles) * side
    arc = ((1 - np.cos(angles)) * side - np.sin(angles) * directions) / curvature
    return arc - straight * directions - remainder * turned, turned
