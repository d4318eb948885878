"""Constraints that decide whether a detection can be only one of the hidden markers.

Hidden markers can slide onto each other's expected positions, so proximity alone proves nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from KSTMixerLib.base.arrays import Bools, Floats

MAX_SPEED_MM_PER_S = 40.0
MIN_DRIFT_MM = 18.0
"""A marker is always feasible this close to its expected position."""
MAX_DRIFT_MM = 120.0
MAX_DRIFT_PER_ARC = 0.65
"""A hidden marker's drift from its expected position, per mm of chain to a visible marker."""
MIN_OFFSET_RATIO = 1.5
"""Every other hidden marker must be expected this many times farther from the detection."""
NEIGHBOR_STEPS = 2
DISTANCE_RATIO_LIMITS = (0.65, 1.55)
"""Bounds on the change of the distance between markers at most `NEIGHBOR_STEPS` apart."""


@dataclass(frozen=True, eq=False)
class ChainState:
    """The M markers in one frame."""

    positions: Floats
    """(M, 3) measured if visible, else expected."""
    is_visible: Bools
    hidden_s: Floats
    """(M,) time since each marker was last visible."""
    arcs_mm: Floats
    """(M,) distance along the chain of markers in the key frame."""


def select_certain_pairs(
    pairs: list[tuple[int, int]], points: Floats, is_excluded: Bools, chain: ChainState
) -> list[tuple[int, int]]:
    """Return the (point index, marker index) `pairs` for which no other marker is feasible.

    `is_excluded` (K, M) rules markers out for `points` (K, 3). Another feasible marker is ignored
    if `pairs` covers its whole stretch of hidden markers, since a shift of identities along the
    chain would leave one end of that stretch without a point.
    """
    is_unpaired = ~chain.is_visible
    is_unpaired[[marker for _, marker in pairs]] = False
    stretch_indices = np.cumsum(chain.is_visible)
    is_unresolved = ~chain.is_visible & np.isin(stretch_indices, stretch_indices[is_unpaired])
    is_feasible = _find_feasible_markers(points, chain) & ~is_excluded
    indices = np.arange(len(chain.is_visible))
    steps = np.abs(indices[:, None] - indices[chain.is_visible])
    anchor_steps = steps.min(axis=1, initial=len(indices))
    certain_pairs = []
    for row, marker in pairs:
        is_candidate = is_unresolved
        if anchor_steps[marker] == 1 and is_unresolved[marker]:
            anchors = chain.positions[chain.is_visible & (np.abs(indices - marker) == 1)]
            if row not in cdist(anchors, points).argmin(axis=1):
                continue  # The chain may have contracted, and a nearer point be this marker.
            # The colon's own width keeps distant parts of it away from a visible marker.
            is_candidate = is_unresolved & (anchor_steps <= NEIGHBOR_STEPS)
        offsets_mm = cdist(points[[row]], chain.positions)[0]
        is_as_near = ~is_excluded[row] & (offsets_mm < MIN_OFFSET_RATIO * offsets_mm[marker])
        is_alternative = (is_feasible[row] & is_candidate) | (is_as_near & is_unresolved)
        is_alternative[marker] = False
        if not is_alternative.any() and (is_feasible[row, marker] or not is_unresolved[marker]):
            certain_pairs.append((row, marker))
    return certain_pairs


def _find_feasible_markers(points: Floats, chain: ChainState) -> Bools:
    """Return which markers (K, M) can have moved to each of `points` (K, 3)."""
    visible = np.flatnonzero(chain.is_visible)
    anchor_arcs_mm = np.abs(chain.arcs_mm[:, None] - chain.arcs_mm[visible])
    drifts_mm = np.minimum(
        MAX_SPEED_MM_PER_S * chain.hidden_s,
        MAX_DRIFT_PER_ARC * anchor_arcs_mm.min(axis=1, initial=np.inf),
    )
    offsets_mm = cdist(points, chain.positions)
    is_feasible = offsets_mm <= np.minimum(drifts_mm, MAX_DRIFT_MM)
    min_ratio, max_ratio = DISTANCE_RATIO_LIMITS
    for marker in np.flatnonzero(~chain.is_visible):
        neighbors = chain.positions[visible[np.abs(visible - marker) <= NEIGHBOR_STEPS]]
        expected_mm = cdist(chain.positions[[marker]], neighbors)
        distances_mm = cdist(points, neighbors)
        is_feasible[:, marker] &= (
            (distances_mm >= min_ratio * expected_mm) & (distances_mm <= max_ratio * expected_mm)
        ).all(axis=1)
    return np.asarray(is_feasible | (offsets_mm <= MIN_DRIFT_MM))
