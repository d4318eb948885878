"""The quasi-static equilibria of several runs, solved together.

All runs share one banded system, which spreads NumPy's call overhead. Each advances to its next
step as soon as its own iteration has converged, so no run depends on the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.simulation.banded_system import POINTS_PER_RING, BandedSystem
from KSTMixerLib.simulation.forces import CENTER, SCOPE, RingParameters, add_forces
from KSTMixerLib.simulation.maneuver import Step
from KSTMixerLib.simulation.mechanics import Mechanics
from KSTMixerLib.simulation.obstacles import Obstacles
from KSTMixerLib.simulation.tissue import Tissue

DAMPING = 0.004
"""N/mm. It grows for a point that oscillates, as one does on touching the wall."""
DAMPING_GROWTH = 5.0
MAX_STEP_MM = 6.0
CONVERGENCE_TOLERANCE_MM = 0.5
MAX_ITERATIONS = 60
MAX_BATCH_RINGS = 900
"""A larger system no longer fits the processor's cache."""


@dataclass(frozen=True, eq=False)
class Scenario:
    """The parameters that determine the motion of one run."""

    tissue: Tissue
    mechanics: Mechanics
    steps: Sequence[Step]


def solve_equilibria(scenarios: Sequence[Scenario]) -> Iterator[tuple[int, Floats]]:
    """Yield each scenario's index and points (steps, R, 2, 3), in the order of completion."""
    pending = list(enumerate(scenarios))[::-1]
    runs: list[_RunSolver] = []
    while pending or runs:
        while pending and sum(run.ring_count for run in runs) < MAX_BATCH_RINGS:
            runs.append(_RunSolver(*pending.pop()))
        _iterate_until_one_finishes(runs)
        yield from ((run.index, np.array(run.solutions)) for run in runs if run.is_finished)
        runs = [run for run in runs if not run.is_finished]


class _RunSolver:
    """The iteration state of one run. In a batch, its arrays are views of the batch's arrays."""

    def __init__(self, index: int, scenario: Scenario) -> None:
        self.index, self.solutions = index, list[Floats]()
        self._scenario, self._obstacles = scenario, Obstacles(scenario.tissue)
        self.ring_count = len(scenario.tissue.arcs_mm)
        self.rings = _make_ring_parameters(scenario.tissue, scenario.mechanics)
        self.points = np.stack([self.rings.rest_centers] * POINTS_PER_RING)
        self.last_step = np.zeros_like(self.points)
        self.dampings = np.empty((POINTS_PER_RING, self.ring_count))
        self._ring_indices = np.arange(self.ring_count)
        self._begin_step()

    @property
    def is_finished(self) -> bool:
        return len(self.solutions) == len(self._scenario.steps)

    def finish_iteration(self, step_mm: float) -> None:
        """Store the solution and load the next step if `step_mm` shows convergence."""
        self._iteration_count += 1
        if step_mm >= CONVERGENCE_TOLERANCE_MM and self._iteration_count < MAX_ITERATIONS:
            return
        tip = self._scenario.steps[len(self.solutions)].tip
        # The rings ahead hold the path that the tip will take.
        ahead = self.points[:, :, tip:]
        ahead[SCOPE] = ahead[CENTER] + (ahead[SCOPE, :, :1] - ahead[CENTER, :, :1])
        self.solutions.append(self.points.transpose(2, 0, 1).copy())
        if not self.is_finished:
            self._begin_step()

    def _begin_step(self) -> None:
        scenario, rings = self._scenario, self.rings
        step, mechanics = scenario.steps[len(self.solutions)], scenario.mechanics
        rings.rings_to_tip[:] = step.tip - self._ring_indices
        rings.tensions[: step.tip] = mechanics.compute_tensions(
            step.drag, step.tip, scenario.tissue.gap_mm
        )
        rings.tensions[step.tip :] = 0.0
        if mechanics.contact_stiffness:
            normals, rings.obstacle_offsets[:] = self._obstacles.find_planes(self.points[CENTER].T)
            rings.obstacle_normals[:] = normals.T
        self.dampings[:], self.last_step[:], self._iteration_count = DAMPING, 0.0, 0


def _make_ring_parameters(tissue: Tissue, mechanics: Mechanics) -> RingParameters:
    centers, gap_mm = np.ascontiguousarray(tissue.centers.T), tissue.gap_mm
    edges, ones = np.diff(centers, append=centers[:, -1:]), np.ones(len(tissue.arcs_mm))
    has_edge = np.append(ones[1:], 0.0)
    return RingParameters(
        rest_centers=centers,
        slips=np.ascontiguousarray(tissue.slips.T),
        rest_edges=edges,
        rest_lengths=np.linalg.norm(edges, axis=0),
        gaps=gap_mm * ones,
        clearances=tissue.clearances_mm,
        tethers=tissue.tethers,
        shear_stiffnesses=mechanics.shear_stiffness / gap_mm * has_edge,
        stretch_stiffnesses=mechanics.stretch_stiffness / gap_mm * has_edge,
        bending_stiffnesses=mechanics.bending_stiffness * ones,
        contact_stiffnesses=mechanics.contact_stiffness * gap_mm * ones,
        scope_weights=mechanics.scope_weight * gap_mm * ones,
        rings_to_tip=0 * ones,
        tensions=0 * ones,
        obstacle_normals=np.zeros_like(centers),
        obstacle_offsets=0 * ones,
    )


def _iterate_until_one_finishes(runs: Sequence[_RunSolver]) -> None:
    counts = [run.ring_count for run in runs]
    starts = np.cumsum([0, *counts[:-1]])
    parameters = {
        field.name: np.concatenate([getattr(run.rings, field.name) for run in runs], axis=-1)
        for field in fields(RingParameters)
    }
    rings = RingParameters(**parameters)
    points = np.concatenate([run.points for run in runs], axis=-1)
    last_step = np.concatenate([run.last_step for run in runs], axis=-1)
    dampings = np.concatenate([run.dampings for run in runs], axis=-1)
    for run, start in zip(runs, starts, strict=True):
        view = np.s_[..., start : start + run.ring_count]
        run.rings = RingParameters(**{name: values[view] for name, values in parameters.items()})
        run.points, run.last_step, run.dampings = points[view], last_step[view], dampings[view]

    system = BandedSystem(sum(counts))
    while not any(run.is_finished for run in runs):
        system.reset(dampings)
        add_forces(system, points, rings)
        step = system.solve_step()
        squared_lengths = np.einsum("pir,pir->pr", step, step).max(axis=0)
        longest_mm = np.sqrt(np.maximum.reduceat(squared_lengths, starts))
        points += step * np.repeat(MAX_STEP_MM / np.maximum(longest_mm, MAX_STEP_MM), counts)
        alignments = np.einsum("pir,pir->pr", step, last_step)
        dampings[alignments < -(CONVERGENCE_TOLERANCE_MM**2) / 4] *= DAMPING_GROWTH
        last_step[:] = step
        for run, step_mm in zip(runs, longest_mm.tolist(), strict=True):
            run.finish_iteration(step_mm)
