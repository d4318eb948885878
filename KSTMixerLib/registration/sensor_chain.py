"""Beam search for the sequence of tools that best fits sensors along a flexible scope.

A tool's axis may have either sign, so tool k has two nodes: 2k along its +Z and 2k + 1 against it.
Costs are negative log odds relative to two tools with random poses.
"""

from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry.transforms import compute_norms, normalize_vectors

# Scales of the bend between adjacent sensors: C-shaped bends are common, and S-shaped ones rare.
C_BEND_RADIANS = 1.4
S_BEND_RADIANS = 0.25
LINK_REWARD = 5.5
MIXED_SIGN_COST = 0.5
UNEXPECTED_COUNT_COST = 3.0
TYPICAL_SPACING_MM = 140.0
# Scales of log(spacing) around the typical, the previous and the stated spacing.
TYPICAL_SPREAD = 1.0
PREVIOUS_SPREAD = 0.12
STATED_SPREAD = 0.08
BEAM_WIDTH = 1000


@dataclass(frozen=True, eq=False)
class SensorChain:
    tools: Ints
    """(N,) indices from one end to the other."""
    flipped: Ints
    """(N,) 1 where a tool's +Z points away from the first end."""
    spacings_mm: Floats
    """(N - 1,) distances along the scope."""
    link_costs: Floats
    """(N - 1,) negative where two adjacent tools are more probably on a scope than unrelated."""
    margin: float
    """The cost of the second-best chain minus that of this one."""


def find_chain(
    poses: Floats, name_costs: Floats, spacings_mm: Floats | None, expected_count: int
) -> SensorChain:
    """Return the lowest-cost chain through the tools' `poses` (T, K, 4, 4), NaN where lost.

    `name_costs` (K, K) is added for each link. With `spacings_mm`, the chain has one more tool than
    spacings, and K must be at least that. Without, a length other than `expected_count` has a cost.
    """
    shape_costs, arcs = _compute_links(poses)
    costs = shape_costs + np.kron(name_costs, np.ones((2, 2)))
    costs += np.tile(MIXED_SIGN_COST * (1 - np.eye(2)), name_costs.shape)
    paths: Ints = np.arange(len(costs))[:, None]
    totals: Floats = np.zeros(len(costs))
    beams = []
    for link in range(poses.shape[1] - 1 if spacings_mm is None else len(spacings_mm)):
        last = paths[:, -1]
        if spacings_mm is not None:
            steps = _compute_cauchy_loss(np.log(arcs[last] / spacings_mm[link]) / STATED_SPREAD)
        elif link:
            previous = arcs[paths[:, -2], last][:, None]
            steps = _compute_cauchy_loss(np.log(arcs[last] / previous) / PREVIOUS_SPREAD)
        else:
            steps = _compute_cauchy_loss(np.log(arcs[last] / TYPICAL_SPACING_MM) / TYPICAL_SPREAD)
        paths, totals = _extend_paths(paths, totals, steps + costs[last])
        beams.append((paths, totals + UNEXPECTED_COUNT_COST * (paths.shape[1] != expected_count)))
    nodes, margin = _select_best_path(beams if spacings_mm is None else beams[-1:])
    pairs = nodes[:-1], nodes[1:]
    return SensorChain(nodes // 2, nodes % 2, arcs[pairs], shape_costs[pairs], margin)


def _extend_paths(paths: Ints, totals: Floats, steps: Floats) -> tuple[Ints, Floats]:
    """Return the `BEAM_WIDTH` best extensions of `paths` by one unused tool, and their costs."""
    extended = totals[:, None] + steps
    rows = np.arange(len(paths))[:, None]
    extended[rows, paths] = extended[rows, paths ^ 1] = np.inf
    best_indices = np.argsort(extended, axis=None)[: min(BEAM_WIDTH, np.isfinite(extended).sum())]
    path, node = np.unravel_index(best_indices, extended.shape)
    return np.column_stack([paths[path], node]), extended[path, node]


def _select_best_path(beams: list[tuple[Ints, Floats]]) -> tuple[Ints, float]:
    """Return the lowest-cost path, and its margin over the next that is not its reverse."""
    (paths, totals), *others = sorted(beams, key=lambda beam: beam[1][0])
    is_alternative = (paths != paths[0]).any(axis=1) & (paths != paths[0, ::-1] ^ 1).any(axis=1)
    next_best = min([np.inf, *totals[is_alternative][:1], *(other[0] for _, other in others)])
    return paths[0], float(next_best - totals[0])


def _compute_cauchy_loss(deviations: Floats) -> Floats:
    """Return a loss that grows logarithmically, so that one outlier does not break the chain."""
    return 2.0 * np.log1p(deviations**2)


def _compute_links(poses: Floats) -> tuple[Floats, Floats]:
    """Return the cost and the arc length, both (2K, 2K), from each node to a node behind it."""
    positions = np.repeat(poses[..., :3, 3], 2, axis=1)
    axes = np.repeat(normalize_vectors(poses[..., :3, 2]), 2, axis=1)
    axes[:, 1::2] *= -1
    chords = positions[:, :, None] - positions[:, None, :]
    front, back = (
        _compute_bend_vectors(normalize_vectors(chords), axis)
        for axis in (axes[:, :, None], axes[:, None, :])
    )
    c_bend, s_bend = compute_norms(front - back) / 2, compute_norms(front + back) / 2
    costs = (
        (c_bend / C_BEND_RADIANS) ** 4 + _compute_cauchy_loss(s_bend / S_BEND_RADIANS) - LINK_REWARD
    )
    arcs = compute_norms(chords) * (1 + s_bend**2 / 10) / np.sinc(np.minimum(c_bend, 2.0) / np.pi)
    return np.nanmedian(costs, axis=0), np.maximum(np.nanmedian(arcs, axis=0), 1e-6)


def _compute_bend_vectors(chords: Floats, axes: Floats) -> Floats:
    """Return vectors from unit `chords` toward `axes`, whose norms are the angles between them."""
    cosines = np.clip(np.vecdot(chords, axes), -1.0, 1.0)[..., None]
    return normalize_vectors(axes - cosines * chords + 1e-9) * np.arccos(cosines)
