"""Camera registration and marker placement from the rows in which the colon is at rest."""

from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.rigid_fit import compute_fit_residuals
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.placeholders import remove_placeholders
from KSTMixerLib.ground_truth.plausibility import (
    COORDINATES_REMEDY,
    check_marker_count,
    check_units,
)
from KSTMixerLib.ground_truth.swaps import correct_swaps
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.registration.landmarks import (
    MIN_LANDMARKS,
    LandmarkRegistration,
    register_landmarks,
)

WINDOW_S = 0.95
MAX_WINDOWS = 1000
MIN_VISIBLE_FRACTION = 0.75
MAX_TIP_DEPTH_MM = 100.0
MAX_WALL_DISTANCE_MM = 15.0
"""The limit on the 75th percentile of the placed markers' distances outside the lumen."""


@dataclass(frozen=True, eq=False)
class CameraFit:
    registration: LandmarkRegistration
    """Camera to CT."""
    marker_numbers: tuple[int, ...]
    """The numbers of the visible markers, one per residual; 1 is at the cecum."""
    time_s: float
    """The end of the fitted time window, on the table's clock."""


def fit_camera(table: MarkerTable, colon: Colon) -> CameraFit:
    """Fit the camera-to-CT transform in the time window that best matches the rest markers."""
    table, _ = remove_placeholders(table)
    check_marker_count(table, colon)
    check_units(table, colon)
    table = replace(table, positions=correct_swaps(table.positions)[0])
    ends_s = table.times_s[:: -(len(table.times_s) // MAX_WINDOWS + 1)]
    shapes = np.array([_compute_mean_markers(table, end_s - WINDOW_S, end_s) for end_s in ends_s])
    is_visible = ~np.isnan(shapes[..., 0])
    counts = is_visible.sum(axis=1)
    if counts.max() < MIN_LANDMARKS:
        raise KSTMixerError(
            f"The table never shows {MIN_LANDMARKS} markers at once, too few to fit the camera. "
            "Record the phantom at rest with its markers in view."
        )
    best = min(
        np.flatnonzero(counts >= max(MIN_VISIBLE_FRACTION * counts.max(), MIN_LANDMARKS)),
        key=lambda index: _compute_residual_variance(
            shapes[index, is_visible[index]], colon.markers[is_visible[index]]
        ),
    )
    registration = register_landmarks(
        shapes[best, is_visible[best]], colon.markers[is_visible[best]]
    )
    numbers = tuple((np.flatnonzero(is_visible[best]) + 1).tolist())
    return CameraFit(registration, numbers, float(ends_s[best]))


def assign_measured_markers(colon: Colon, recording: Recording) -> Colon:
    """Return `colon` with the markers that `recording` has when the tip is nearest the anus."""
    markers = (
        np.full((len(recording), 1, 3), np.nan) if recording.markers is None else recording.markers
    )
    depths = compute_norms(recording.compute_scope_track().positions[:, 0] - colon.anus)
    depths[np.isnan(markers).any(axis=(1, 2))] = np.nan
    if not (depths < MAX_TIP_DEPTH_MM).any():
        raise KSTMixerError(
            f"No frame of {recording.name} has every marker in view while the tip is near the "
            "anus. Place the markers on the CT instead."
        )
    middle_s = recording.times_s[np.nanargmin(depths)]
    table = MarkerTable(recording.times_s, markers)
    rest = _compute_mean_markers(table, middle_s - WINDOW_S / 2, middle_s + WINDOW_S / 2)
    arcs = curves.project_ordered_points(colon.centerline, rest[::-1])[::-1]
    radii_mm = np.interp(arcs, colon.arcs_mm, colon.radii_mm)
    wall_distance_mm = np.quantile(
        compute_norms(rest - colon.interpolate_centerline(arcs)) - radii_mm, 0.75
    )
    if wall_distance_mm > MAX_WALL_DISTANCE_MM:
        raise KSTMixerError(
            f"A quarter of the table's markers rest {wall_distance_mm:.0f} mm or more outside the "
            f"colon's lumen; the limit is {MAX_WALL_DISTANCE_MM:.0f} mm. {COORDINATES_REMEDY}"
        )
    return replace(colon, markers=rest, marker_arcs_mm=arcs)


def _compute_mean_markers(table: MarkerTable, start_s: float, end_s: float) -> Floats:
    """Return the mean positions (M, 3) in the interval; NaN for a marker hidden throughout."""
    first, last = np.searchsorted(table.times_s, [start_s, end_s], side="right")
    return np.ma.masked_invalid(table.positions[first:last]).mean(axis=0).filled(np.nan)


def _compute_residual_variance(measured: Floats, on_ct: Floats) -> float:
    """Return the rigid fit's squared error per degree of freedom, for any marker count."""
    return float(np.square(compute_fit_residuals(measured, on_ct)).sum() / (3 * len(measured) - 6))
