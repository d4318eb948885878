"""Assignment of sensor indices to position lists that omit lost sensors."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry.transforms import compute_norms

SLOT_COUNT = 6
MAX_NEIGHBOR_DISTANCE_MM = 165.0
"""The paper's sensors are 120 to 157 mm apart."""

# Costs are millimeters of unexplained distance. Neighbors are farther apart than any cost, so
# a sensor near its previous position always keeps its slot.
_JUMP_COST = 80.0
_REAPPEARANCE_COST = 70.0
_EMPTY_SLOT_COST = 12.0


def assign_slots(frames: Iterable[Floats]) -> Iterator[Ints]:
    """Yield n ascending slot indices for each frame's positions (n, 3), tip first.

    The assignment is causal. A large distance between neighbors reveals a lost middle sensor, but
    only the previous frame reveals a lost tip, or two neighbors lost in a bend.
    """
    previous = np.full((SLOT_COUNT, 3), np.nan)
    for positions in frames:
        assignments = _list_assignments(len(positions))
        slots = assignments[_compute_costs(assignments, positions, previous).argmin()]
        previous = np.full((SLOT_COUNT, 3), np.nan)
        previous[slots] = positions
        yield slots


@cache
def _list_assignments(count: int) -> Ints:
    return np.array(list(combinations(range(SLOT_COUNT), count)))


def _compute_costs(assignments: Ints, positions: Floats, previous: Floats) -> Floats:
    displacements = np.minimum(compute_norms(positions - previous[assignments]), _JUMP_COST)
    displacements[np.isnan(displacements)] = _REAPPEARANCE_COST
    excess_distances = compute_norms(
        np.diff(positions, axis=0)
    ) - MAX_NEIGHBOR_DISTANCE_MM * np.diff(assignments)
    empty_slots = assignments[:, -1] + 1 - len(positions)
    return (
        displacements.sum(axis=1)
        + np.clip(excess_distances, 0.0, _JUMP_COST / 2).sum(axis=1)
        + _EMPTY_SLOT_COST * empty_slots
    )
