"""Propagation of the marker numbers from the key frame through the whole sequence.

Numbers are assigned to tracklets, not to single detections. Tracklets that overlap in time never
share a number, and an ambiguous one stays unassigned until its neighbors are visible.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.geometry import curves
from KSTMixerLib.ground_truth.rgbd.identity_constraints import ChainState, select_certain_pairs
from KSTMixerLib.ground_truth.rgbd.marker_order import KeyFrame
from KSTMixerLib.ground_truth.rgbd.tracklets import Tracklets, link_tracklets

SEARCH_RADIUS_MM = 50.0
"""The maximum distance of a reappearing marker from its expected position."""
SUSPECT_SEARCH_RADIUS_MM = 20.0
"""The same for a single-frame detection, or one at the position of earlier clutter."""
MIN_MARGIN_MM = 15.0
"""Any alternative assignment must cost more by the square of this."""
RECENT_FRAME_COUNT = 2
"""A single-frame detection can match only a marker hidden for fewer frames than this."""
DENSE_SPACING_MM = 70.0
"""Below this median spacing, hidden markers can slide onto each other's positions."""
MAX_CLUTTER_MOTION_MM = 4.0
CLUTTER_FRAMES = 5
SELF_WEIGHT = 0.5
"""A hidden marker's own weight, against 1 for a neighbor at `UNIT_WEIGHT_DISTANCE_MM`."""
UNIT_WEIGHT_DISTANCE_MM = 100.0


def track_markers(times_s: Floats, detections: Sequence[Floats], key: KeyFrame) -> Floats:
    """Return markers (T, M, 3) from each frame's detections (K, 3); NaN if hidden or ambiguous."""
    tracklets = link_tracklets(times_s, detections)
    assigner = _MarkerAssigner(tracklets, curves.compute_arc_lengths(key.positions))
    for marker in np.flatnonzero(key.detections >= 0).tolist():
        assigner.assign_tracklet(
            tracklets.indices_by_frame[key.index][key.detections[marker]], marker
        )
    for frames in (range(key.index, len(detections)), range(key.index, -1, -1)):
        assigner.assign_frames(frames, times_s, detections, key.positions)
    return assigner.positions


class _MarkerAssigner:
    def __init__(self, tracklets: Tracklets, arcs_mm: Floats) -> None:
        self.tracklets, self._arcs_mm = tracklets, arcs_mm
        marker_count = len(arcs_mm)
        self._is_dense = bool(np.median(np.diff(arcs_mm)) < DENSE_SPACING_MM)
        self.positions = np.full((len(tracklets.indices_by_frame), marker_count, 3), np.nan)
        self._is_assigned = np.zeros(len(tracklets.first_frames), dtype=bool)
        self._is_excluded = np.zeros((len(tracklets.first_frames), marker_count), dtype=bool)
        self._mean_positions = np.array([points.mean(axis=0) for points in tracklets.points])
        self._is_stationary = np.array(list(map(_is_stationary_tracklet, tracklets.points)))
        self._is_single_frame = tracklets.first_frames == tracklets.last_frames
        self._is_clutter = np.zeros_like(self._is_assigned)
        separations_mm = np.abs(arcs_mm[:, None] - arcs_mm)
        self._neighbor_weights = (UNIT_WEIGHT_DISTANCE_MM / np.maximum(separations_mm, 1.0)) ** 3

    def assign_tracklet(self, index: int, marker: int) -> None:
        first_frames, last_frames = self.tracklets.first_frames, self.tracklets.last_frames
        first, last = first_frames[index], last_frames[index]
        self.positions[first : last + 1, marker] = self.tracklets.points[index]
        self._is_assigned[index], self._is_clutter[index] = True, False
        self._is_excluded[(first_frames <= last) & (last_frames >= first), marker] = True

    def assign_frames(
        self, frames: range, times_s: Floats, detections: Sequence[Floats], start: Floats
    ) -> None:
        expected, previous = start.copy(), self.positions[frames[0]]
        hidden_counts = np.full(len(start), RECENT_FRAME_COUNT)
        last_visible_s = np.full(len(start), np.inf)
        for frame in frames:
            current = self.positions[frame]
            self._shift_hidden_markers(expected, current, current - previous)
            indices = self.tracklets.indices_by_frame[frame]
            # Each assigned marker constrains its hidden neighbors, so repeat until none is added.
            while (is_unassigned := ~self._is_assigned[indices]).any():
                hidden_s = np.abs(times_s[frame] - last_visible_s)
                chain = ChainState(expected, ~np.isnan(current[:, 0]), hidden_s, self._arcs_mm)
                points = detections[frame][is_unassigned]
                is_recent = hidden_counts < RECENT_FRAME_COUNT
                if not self._assign_tracklets(indices[is_unassigned], points, chain, is_recent):
                    break
                if not self._is_dense:
                    np.copyto(expected, current, where=~np.isnan(current))
                    break
                self._shift_hidden_markers(expected, current, current - expected)
            previous = current
            hidden_counts = np.where(np.isnan(current[:, 0]), hidden_counts + 1, 0)
            last_visible_s[hidden_counts == 0] = times_s[frame]

    def _shift_hidden_markers(
        self, expected: Floats, current: Floats, displacements: Floats
    ) -> None:
        """Move the hidden markers in `expected` by their neighbors' `displacements`, in place."""
        moved = ~np.isnan(displacements[:, 0])
        weights = self._neighbor_weights[:, moved]
        expected += weights @ displacements[moved] / (SELF_WEIGHT + weights.sum(axis=1)[:, None])
        np.copyto(expected, current, where=~np.isnan(current))

    def _assign_tracklets(
        self, indices: Ints, points: Floats, chain: ChainState, is_recent: Bools
    ) -> bool:
        """Assign each unambiguous tracklet in `indices`, and return whether there was any."""
        costs = cdist(points, chain.positions, "sqeuclidean")
        is_excluded = self._is_excluded[indices]
        is_nearest_excluded = is_excluded[np.arange(len(indices)), costs.argmin(axis=1)]
        costs[is_excluded | (self._is_single_frame[indices, None] & ~is_recent)] = np.inf
        if costs.min() < SEARCH_RADIUS_MM**2:
            pairs = _find_unambiguous_pairs(costs, self._compute_search_radii(indices, points) ** 2)
            if self._is_dense:
                pairs = select_certain_pairs(pairs, points, is_excluded, chain)
            for row, marker in pairs:
                self.assign_tracklet(indices[row], marker)
        self._is_clutter[indices] |= (
            is_nearest_excluded & self._is_stationary[indices] & ~self._is_assigned[indices]
        )
        return bool(self._is_assigned[indices].any())

    def _compute_search_radii(self, indices: Ints, points: Floats) -> Floats:
        others: Bools = self._is_clutter.copy()
        others[indices] = False
        clutter_distances = cdist(points, self._mean_positions[others]).min(axis=1, initial=np.inf)
        is_suspect = (clutter_distances < MAX_CLUTTER_MOTION_MM) | self._is_single_frame[indices]
        return np.where(is_suspect, SUSPECT_SEARCH_RADIUS_MM, SEARCH_RADIUS_MM)


def _is_stationary_tracklet(points: Floats) -> bool:
    return len(points) >= CLUTTER_FRAMES and bool(points.std(axis=0).max() < MAX_CLUTTER_MOTION_MM)


def _find_unambiguous_pairs(costs: Floats, unassigned_costs: Floats) -> list[tuple[int, int]]:
    """Return the optimal assignment's pairs whose removal costs at least the minimum margin."""
    gains = np.minimum(costs - unassigned_costs[:, None], 0.0)
    rows, columns = linear_sum_assignment(gains)
    pairs = []
    for row, column in zip(rows, columns, strict=True):
        alternative = gains.copy()
        alternative[row, column] = 0.0
        margin = alternative[linear_sum_assignment(alternative)].sum() - gains[rows, columns].sum()
        if margin >= MIN_MARGIN_MM**2:
            pairs.append((row, column))
    return pairs
