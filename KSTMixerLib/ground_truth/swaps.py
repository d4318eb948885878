"""Correction of marker labels that a detector or a person has swapped."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.geometry.transforms import compute_norms

MEDIAN_POSITION_WEIGHT = 0.2
"""The weight of the distance to a marker's median position, relative to its last position."""
RELABEL_COST_MM = 3.0
MIN_GAIN_MM = 10.0
"""The minimum cost reduction for a relabeling."""


@dataclass(frozen=True)
class Swap:
    markers: tuple[int, ...]
    """Indices of the markers whose labels were permuted."""
    rows: slice


def correct_swaps(positions: Floats) -> tuple[Floats, list[Swap]]:
    """Return `positions` (T, M, 3) with swapped labels corrected, and the swaps.

    Markers are tracked from row to row, and each path takes its most frequent label. Rows whose
    labels differ from the paths' are relabeled if that reduces the cost by `MIN_GAIN_MM`. No
    position is changed or dropped.
    """
    corrected = positions.copy()
    visible_indices = np.flatnonzero(~np.isnan(positions[..., 0]).all(axis=0))
    labeled = positions[:, visible_indices]
    is_visible = ~np.isnan(labeled[..., 0])
    path_indices = _label_paths_by_majority(_track_paths(labeled, is_visible), is_visible)
    tracked = np.full_like(labeled, np.nan)
    tracked[np.nonzero(is_visible)[0], path_indices[is_visible]] = labeled[is_visible]
    medians = np.nanmedian(tracked, axis=0)
    visible_rows = [np.flatnonzero(~np.isnan(path[:, 0])) for path in tracked.swapaxes(0, 1)]
    swaps = []
    for rows, group in _find_label_conflicts(path_indices):
        ends = [
            _get_adjacent_positions(tracked[:, index], visible_rows[index], rows) for index in group
        ]
        old, new = (paths[rows, group] for paths in (labeled, tracked))
        old_mm, new_mm = (_compute_path_cost(paths, ends, medians[group]) for paths in (old, new))
        # A marker at a hidden one's position may have moved there, unless both reappear.
        are_visible_together = not np.isnan(old).any(axis=(1, 2)).all()
        all_reappear = all(len(before) and len(after) for before, after in ends)
        if old_mm - new_mm > MIN_GAIN_MM and (are_visible_together or all_reappear):
            corrected[rows, visible_indices[group]] = new
            swaps.append(Swap(tuple(visible_indices[group].tolist()), rows))
    return corrected, swaps


def _track_paths(positions: Floats, is_visible: Bools) -> Ints:
    """Return the index (T, M) of the path that each position continues; -1 where hidden."""
    medians = np.nanmedian(positions, axis=0)
    last, relabel_costs = medians.copy(), RELABEL_COST_MM * (1 - np.eye(len(medians)))
    path_indices = np.full(is_visible.shape, -1)
    for row, labels in enumerate(map(np.flatnonzero, is_visible)):
        points = positions[row, labels, None]
        costs = (
            compute_norms(points - last)
            + MEDIAN_POSITION_WEIGHT * compute_norms(points - medians)
            + relabel_costs[labels]
        )
        paths = path_indices[row, labels] = linear_sum_assignment(costs)[1]
        last[paths] = points[:, 0]
    return path_indices


def _label_paths_by_majority(path_indices: Ints, is_visible: Bools) -> Ints:
    counts = 0.5 * np.eye(is_visible.shape[1])
    np.add.at(counts, (path_indices[is_visible], np.nonzero(is_visible)[1]), 1)
    return np.where(is_visible, linear_sum_assignment(counts, maximize=True)[1][path_indices], -1)


def _find_label_conflicts(path_indices: Ints) -> Iterator[tuple[slice, Ints]]:
    """Yield each range of rows with a group of markers whose labels are permuted in it."""
    row_count, count = path_indices.shape
    is_mislabeled = (path_indices >= 0) & (path_indices != np.arange(count))
    # A swap continues through rows in which its markers are hidden.
    last_visible = np.maximum.accumulate((path_indices >= 0) * np.arange(row_count)[:, None])
    is_in_swap = np.take_along_axis(is_mislabeled, last_visible, axis=0).any(axis=1)
    for start, stop in np.flatnonzero(np.diff(is_in_swap, prepend=0, append=0)).reshape(-1, 2):
        rows, labels = np.nonzero(is_mislabeled[start:stop])
        adjacency = np.zeros((count, count), dtype=bool)
        adjacency[labels, path_indices[start + rows, labels]] = True
        groups = connected_components(adjacency, directed=False)[1]
        for group in np.unique(groups[labels]):
            first, last = (start + rows[groups[labels] == group])[[0, -1]].tolist()
            yield slice(first, last + 1), np.flatnonzero(groups == group)


def _get_adjacent_positions(path: Floats, visible_rows: Ints, rows: slice) -> tuple[Floats, Floats]:
    """Return the positions before and after `rows`: each (1, 3), or (0, 3) if there is none."""
    first, last = np.searchsorted(visible_rows, [rows.start, rows.stop])
    return path[visible_rows[max(first - 1, 0) : first]], path[visible_rows[last : last + 1]]


def _compute_path_cost(paths: Floats, ends: list[tuple[Floats, Floats]], medians: Floats) -> float:
    """Return the length of `paths` (T, G, 3) plus their mean summed distance from `medians`."""
    path_length = 0.0
    for path, (before, after) in zip(paths.swapaxes(0, 1), ends, strict=True):
        points = np.vstack([before, path[~np.isnan(path[:, 0])], after])
        path_length += float(compute_norms(np.diff(points, axis=0)).sum())
    return float(path_length + np.nanmean(compute_norms(paths - medians)) * len(medians))
