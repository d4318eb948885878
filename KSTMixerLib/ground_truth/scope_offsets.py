"""The offsets of a recording's sensors from the colon that a marker table describes."""

from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import DEFAULT_RADIUS_MM, Colon
from KSTMixerLib.ground_truth.marker_table import (
    MarkerTable,
    compute_median_positions,
    resample_markers,
)
from KSTMixerLib.recording.recording import Recording

MAX_SAMPLE_COUNT = 1000
MIN_SAMPLE_INTERVAL_S = 0.15
"""Frames that are closer in time add no independent evidence."""
CURVE_STEP_MM = 25.0
ANAL_MARGIN_MM = 30.0
"""A sensor nearest to this last part of the curve may be outside the phantom, and is ignored."""


@dataclass(frozen=True, eq=False)
class ScopeSamples:
    """K sensor positions in CT coordinates, spread over the sensors and frames of a recording."""

    times_s: Floats
    positions: Floats
    tip_path: Floats
    """(T, 3) every tracked position of the tip."""
    time_range_s: tuple[float, float]
    """The times of the recording's first and last frames."""


@dataclass(frozen=True, eq=False)
class ScopeOffsets:
    vectors: Floats
    """(K, 3) from the nearest point of the curve to each sample."""
    edge_indices: Ints
    """(K,) the curve's edge that holds the nearest point."""
    is_valid: Bools
    """(K,) False outside the table's times, next to a hidden marker, and outside the colon."""


def sample_scope(recording: Recording) -> ScopeSamples | None:
    """Return None if `recording` has no sensor position in CT coordinates."""
    header = recording.header
    if not header.registered or not set(header.sensors.names) & set(header.tool_names):
        return None
    track = recording.compute_scope_track()
    intervals = np.floor((track.times_s - track.times_s[0]) / MIN_SAMPLE_INTERVAL_S)
    starts_interval = np.diff(intervals, prepend=-1) > 0
    frames, sensors = np.nonzero(track.present & starts_interval[:, None])
    if not len(frames):
        return None
    selected = np.sort(np.random.default_rng(0).permutation(len(frames))[:MAX_SAMPLE_COUNT])
    frames, sensors = frames[selected], sensors[selected]
    tip_path = track.positions[track.present[:, 0], 0]
    time_range_s = float(track.times_s[0]), float(track.times_s[-1])
    return ScopeSamples(
        track.times_s[frames], track.positions[frames, sensors], tip_path, time_range_s
    )


class MarkerCurve:
    """The colon's curve over time, anus first, as a linear function of a table's markers.

    It is the deformed centerline of `colon`, or without one the polyline through the markers.
    """

    def __init__(self, table: MarkerTable, colon: Colon | None) -> None:
        self._table = table
        self._rest = np.zeros(table.positions.shape[1:]) if colon is None else colon.markers.copy()
        if colon is None:
            visible, medians = compute_median_positions(table.positions)
            self._rest[visible] = medians
            knots = np.eye(len(self._rest))[visible[::-1]]
            knot_arcs = curves.compute_arc_lengths(knots @ self._rest)
            arcs = np.union1d(curves.compute_even_arcs(knot_arcs[-1], 2 * CURVE_STEP_MM), knot_arcs)
            self._weights = np.column_stack([np.interp(arcs, knot_arcs, row) for row in knots.T])
            self._points = self._weights @ self._rest
            self.radii_mm = np.full(len(arcs), DEFAULT_RADIUS_MM)
        else:
            arcs = curves.compute_even_arcs(colon.length_mm, CURVE_STEP_MM)
            self._weights, self._points = (
                colon.compute_marker_weights(arcs),
                colon.interpolate_centerline(arcs),
            )
            self.radii_mm = np.interp(arcs, colon.arcs_mm, colon.radii_mm)
        self._is_inside = arcs >= ANAL_MARGIN_MM

    def compute_points(self, times_s: Floats) -> tuple[Floats, Bools]:
        """Return the curves (K, P, 3) at the table's `times_s`, and which points are known."""
        displacements = resample_markers(self._table, times_s) - self._rest
        is_hidden = np.isnan(displacements[..., 0])
        points = self._points + self._weights @ np.nan_to_num(displacements)
        return points, (is_hidden @ np.abs(self._weights).T < 0.2) & self._is_inside


def compute_offsets(points: Floats, is_known: Bools, positions: Floats) -> ScopeOffsets:
    """Project each of `positions` (K, 3) on its own curve from `MarkerCurve.compute_points`."""
    fractions, distances = curves.project_onto_edges(points, positions)
    rows, edges = np.arange(len(positions)), distances.argmin(axis=1)
    starts, ends = points[rows, edges], points[rows, edges + 1]
    nearest = starts + fractions[rows, edges, None] * (ends - starts)
    is_valid = is_known[rows, edges] & is_known[rows, edges + 1]
    return ScopeOffsets(positions - nearest, edges, is_valid)
