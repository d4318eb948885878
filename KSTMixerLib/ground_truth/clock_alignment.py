"""Detection of a marker table whose clock disagrees with the scope's motion.

With a correct clock the sensors keep a constant offset from the markers' curve and stay inside the
lumen. Candidate clocks are compared with the given one on both criteria.
"""

from dataclasses import replace

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.rigid_fit import compute_rms
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.scope_offsets import (
    MarkerCurve,
    ScopeOffsets,
    ScopeSamples,
    compute_offsets,
)

MIN_COST_RATIO = 1.12
"""The given clock is wrong if its cost exceeds another clock's by this factor."""
MIN_COST_RATIO_EQUAL_DURATION = 1.01
"""The same for the clock that makes table and recording both start and end together."""
DURATION_TOLERANCE_S = 0.2
MIN_ERROR_S = 0.5
MIN_SAMPLE_COUNT = 40
FULL_WEIGHT_SAMPLE_COUNT = 700
"""A cost ratio from fewer samples is noisier, so it is shrunk toward 1."""
MIN_OVERLAP_FRACTION = 0.6
"""Another clock is compared only if it covers this fraction of the given clock's samples."""
COARSE_OFFSET_COUNT = 30
SMALL_OFFSETS_S = (1.0, 2.0, 4.0, 8.0)
MAX_OFFSET_MM = 100.0
"""A sensor farther from the curve is on the shaft outside the phantom, and is ignored."""
NOISE_MM = 0.3
PENETRATION_EXPONENT = 0.25


def check_clock(
    table: MarkerTable, samples: ScopeSamples, colon: Colon | None, clock_offset_s: float
) -> None:
    """Raise if another offset, rate or direction of the table's clock fits the scope better.

    `table` is in CT coordinates, and `clock_offset_s` is already added to its times.
    """
    times_s, (start_s, end_s) = samples.times_s, samples.time_range_s
    table_start_s, table_end_s = table.times_s[[0, -1]]
    duration_s, table_duration_s = end_s - start_s, table_end_s - table_start_s
    comparison = _ClockComparison(MarkerCurve(table, colon), samples)
    if comparison.sample_count < MIN_SAMPLE_COUNT or not duration_s:
        return

    error_s = start_s - table_start_s
    min_ratio = MIN_COST_RATIO_EQUAL_DURATION
    if (
        abs(table_duration_s - duration_s) > DURATION_TOLERANCE_S
        or abs(error_s) < MIN_ERROR_S
        or comparison.compute_ratio(times_s - error_s) < min_ratio
    ):
        error_s = comparison.search_offset(start_s - table_end_s, end_s - table_start_s)
        min_ratio = MIN_COST_RATIO
    offset_ratio = comparison.compute_ratio(times_s - error_s)

    rate = table_duration_s / duration_s
    elapsed_s = rate * (times_s - start_s)
    stretched_ratio = comparison.compute_ratio(table_start_s + elapsed_s)
    reversed_ratio = comparison.compute_ratio(table_end_s - elapsed_s)
    if reversed_ratio > MIN_COST_RATIO * max(1.0, offset_ratio, stretched_ratio):
        raise KSTMixerError(
            "The table's markers follow the scope only with their times reversed. "
            "Check the time column, and that the table is of this run."
        )
    if stretched_ratio > max(MIN_COST_RATIO, offset_ratio) and abs(rate - 1) > 0.02:
        raise KSTMixerError(
            f"The table's markers follow the scope only if its {table_duration_s:.1f} s are the "
            f"recording's {duration_s:.1f} s. Check the unit of its times and the frame rate."
        )
    if offset_ratio >= min_ratio and abs(error_s) >= MIN_ERROR_S:
        raise KSTMixerError(
            f"The table's markers move about {abs(error_s):.1f} s "
            f"{'before' if error_s > 0 else 'after'} the scope does. Measure the clock offset, "
            f"which is near {clock_offset_s + error_s:.1f} s, and check that the table is of this "
            "run."
        )


class _ClockComparison:
    def __init__(self, curve: MarkerCurve, samples: ScopeSamples) -> None:
        self._curve, self._samples = curve, samples
        self._reference_offsets = self._compute_offsets(samples.times_s)
        self.sample_count = int(self._reference_offsets.is_valid.sum())

    def compute_ratio(self, table_times_s: Floats) -> float:
        """Return the given clock's cost over that of `table_times_s`, on their common samples."""
        other = self._compute_offsets(table_times_s)
        is_common = self._reference_offsets.is_valid & other.is_valid
        if is_common.sum() < max(MIN_OVERLAP_FRACTION * self.sample_count, MIN_SAMPLE_COUNT):
            return 0.0
        ratio = self._compute_cost(self._reference_offsets, is_common) / self._compute_cost(
            other, is_common
        )
        return float(ratio ** min(1.0, is_common.sum() / FULL_WEIGHT_SAMPLE_COUNT))

    def search_offset(self, min_s: float, max_s: float) -> float:
        """Return the offset to add to the table's times that has the highest cost ratio."""

        def compute_offset_ratio(offset_s: float) -> float:
            return self.compute_ratio(self._samples.times_s - offset_s)

        coarse_s = np.linspace(min_s, max_s, COARSE_OFFSET_COUNT).tolist()
        small_s = [sign * offset_s for offset_s in SMALL_OFFSETS_S for sign in (1, -1)]
        best_s = float(max(0.0, *small_s, *coarse_s, key=compute_offset_ratio))
        step_s = (max_s - min_s) / COARSE_OFFSET_COUNT / 2
        while step_s > MIN_ERROR_S / 4:
            best_s = max(best_s, best_s - step_s, best_s + step_s, key=compute_offset_ratio)
            step_s /= 2
        return best_s

    def _compute_offsets(self, table_times_s: Floats) -> ScopeOffsets:
        points, is_known = self._curve.compute_points(table_times_s)
        offsets = compute_offsets(points, is_known, self._samples.positions)
        is_near = compute_norms(offsets.vectors) < MAX_OFFSET_MM
        return replace(offsets, is_valid=offsets.is_valid & is_near)

    def _compute_cost(self, offsets: ScopeOffsets, mask: Bools) -> float:
        """Combine the offsets' scatter about each edge's mean with their wall penetration."""
        vectors, edges = offsets.vectors[mask], offsets.edge_indices[mask]
        sums = np.column_stack([np.bincount(edges, column) for column in vectors.T])
        scatter_mm = compute_rms(
            compute_norms(vectors - sums[edges] / np.bincount(edges)[edges, None])
        )
        penetration_mm = compute_rms(
            np.maximum(compute_norms(vectors) - self._curve.radii_mm[edges], 0.0)
        )
        return float((scatter_mm + NOISE_MM) * (penetration_mm + NOISE_MM) ** PENETRATION_EXPONENT)
