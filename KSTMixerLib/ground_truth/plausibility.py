"""Plausibility checks of a marker table's units, order and coordinates."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.ground_truth.marker_table import MarkerTable, compute_median_positions
from KSTMixerLib.ground_truth.scope_offsets import ScopeSamples
from KSTMixerLib.recording.recording import Recording

SPAN_LIMITS_MM = (70.0, 2000.0)
"""Bounds on the largest distance between two markers of a phantom."""
MAX_SIZE_RATIO = 2.0
MAX_REST_DISTANCE_MM = 45.0
MAX_SCOPE_DISTANCE_MM = 120.0
MIN_STEP_S = 0.004
MAX_STEP_S = 3.0
MAX_DURATION_RATIO = 20.0
MIN_IMPROVEMENT_RATIO = 3.0
MIN_SIGNIFICANT_ERROR_MM = 20.0

COORDINATES_REMEDY = (
    "If the table is in the camera's coordinates, give the camera-to-CT transform or have it "
    "fitted; otherwise check that it is RAS, not LPS, and of this phantom."
)


def check_marker_count(table: MarkerTable, colon: Colon) -> None:
    count = table.positions.shape[1]
    if count != len(colon.markers):
        raise KSTMixerError(
            f"The table has {count} markers and the recording's colon has {len(colon.markers)}. "
            "Add the missing columns, or give a centerline with the table's markers."
        )


def check_units(table: MarkerTable, colon: Colon | None) -> None:
    visible, medians = compute_median_positions(table.positions)
    if len(visible) < 2:
        raise KSTMixerError("The table shows fewer than two markers. Check that it is complete.")
    span = _compute_diameter(medians)
    if colon is None:
        low, high = SPAN_LIMITS_MM
        expected = f"{low:.0f} to {high:.0f}"
    else:
        rest_span = _compute_diameter(colon.markers[visible])
        low, high = rest_span / MAX_SIZE_RATIO, rest_span * MAX_SIZE_RATIO
        expected = f"{rest_span:.0f}"
    if not low <= span <= high:
        raise KSTMixerError(
            f"The table's markers span {span:.3g} where {expected} mm is expected, so its units "
            "are wrong. Convert meters, centimeters or inches to millimeters."
        )


def check_time_units(table: MarkerTable, recording: Recording) -> None:
    """Raise if the table's times are evidently not in seconds.

    Milliseconds from zero overlap any recording, and would otherwise pass as a slow camera.
    """
    if np.ptp(table.times_s) > MAX_DURATION_RATIO * np.ptp(recording.times_s):
        step = np.median(np.diff(table.times_s))
        if step > MAX_STEP_S:
            raise KSTMixerError(
                f"The table's rows are {step:,.0f} s apart, so the units of its times are wrong. "
                "Convert milliseconds to seconds."
            )
    duration_s = np.ptp(table.times_s)
    is_short = MAX_DURATION_RATIO * duration_s < np.ptp(recording.times_s)
    if is_short and duration_s < MIN_STEP_S * (len(table.times_s) - 1):
        raise KSTMixerError(
            f"The table's {len(table.times_s):,} rows span only {duration_s:.3g} s, so the unit of "
            "its times is wrong. Convert minutes or days to seconds."
        )


def check_marker_order(positions: Floats, colon: Colon) -> None:
    """Raise if `positions` (T, M, 3), in CT coordinates, are a permutation of the colon's."""
    visible, medians = compute_median_positions(positions)
    distances = compute_norms(medians[:, None] - colon.markers)
    labeled_distances = distances[np.arange(len(visible)), visible]
    nearest = linear_sum_assignment(distances)[1]
    mismatched = np.flatnonzero(nearest != visible)
    limit = max(
        MIN_IMPROVEMENT_RATIO * distances[mismatched, nearest[mismatched]].sum(),
        MIN_SIGNIFICANT_ERROR_MM * len(mismatched),
    )
    if labeled_distances[mismatched].sum() > limit:
        raise KSTMixerError(
            f"Marker {visible[mismatched[0]] + 1} of the table lies where marker "
            f"{nearest[mismatched[0]] + 1} belongs for most of the run. Sort the columns from the "
            "cecum to the anus."
        )


def check_near_rest(positions: Floats, colon: Colon) -> None:
    """Raise if most markers of `positions` (T, M, 3) never approach their rest positions."""
    visible, _ = compute_median_positions(positions)
    closest = np.nanmin(compute_norms(positions[:, visible] - colon.markers[visible]), axis=0)
    if (median_distance := np.median(closest)) > MAX_REST_DISTANCE_MM:
        raise KSTMixerError(
            f"The table's markers stay about {median_distance:.0f} mm from the colon's. "
            + COORDINATES_REMEDY
        )


def check_near_scope(positions: Floats, samples: ScopeSamples) -> None:
    """Raise if the scope's tip never approaches any marker of `positions` (T, M, 3)."""
    if not len(samples.tip_path):
        return
    _, medians = compute_median_positions(positions)
    if (
        distance := compute_norms(samples.tip_path[:, None] - medians).min()
    ) > MAX_SCOPE_DISTANCE_MM:
        raise KSTMixerError(
            f"The scope's tip never comes within {distance:.0f} mm of the table's markers. "
            + COORDINATES_REMEDY
        )


def _compute_diameter(points: Floats) -> float:
    return float(compute_norms(points[:, None] - points).max())
