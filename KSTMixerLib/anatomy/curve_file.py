"""Reads and writes a colon as a Slicer markups curve.

Markers and segments are stored in the description of a disabled measurement, because Slicer
preserves descriptions when it saves a curve and drops unknown keys.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from KSTMixerLib.anatomy import markups_file
from KSTMixerLib.anatomy.markers import assign_clicked_markers, distribute_markers_evenly
from KSTMixerLib.anatomy.segments import estimate_segment_ends
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import parse_json
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import CENTERLINE_STEP_MM, DEFAULT_RADIUS_MM, Colon, check_length
from KSTMixerLib.geometry.curve_motion import estimate_curve_motion, sample_anchors
from KSTMixerLib.geometry.transforms import transform_points

FORMAT_VERSION = 1
RADIUS = "Radius"
LAYOUT = "KSTMixer"
MAX_STEP_MM = 5.0
_ROUNDING_MM = 0.01
_MAX_MEAN_ARC_ERROR_MM = 3.0


def write_colon(colon: Colon, path: str | Path) -> None:
    """Write a colon as a Slicer markups curve, with its radii, markers and segments.

    Args:
        colon: The rest shape, in millimeters RAS.
        path: A path that ends in `.mrk.json`. An existing file is replaced atomically.

    Raises:
        KSTMixerError: If `path` has another suffix or is not writable.
    """
    stored = colon.to_json()
    layout = {
        "version": FORMAT_VERSION,
        "traced": colon.traced,
        "length_mm": round(colon.length_mm, 4),
        "marker_arcs_mm": stored["marker_arcs_mm"],
        "segment_ends_mm": stored["segment_ends_mm"],
    }
    marker_offsets = colon.markers - colon.interpolate_centerline(colon.marker_arcs_mm)
    if np.abs(marker_offsets).max() > _ROUNDING_MM:
        layout["markers_ras"] = stored["markers"]
        layout["anchors_ras"] = np.round(sample_anchors(colon.centerline), 4).tolist()
    measurements = [
        {"name": "length", "enabled": True, "units": "mm", "value": layout["length_mm"]},
        {"name": RADIUS, "enabled": True, "units": "mm", "controlPointValues": stored["radii_mm"]},
        {"name": LAYOUT, "enabled": False, "description": json.dumps(layout)},
    ]
    labels = ["Anus", *[""] * (len(colon.centerline) - 2), "Cecum"]
    markups_file.write_curve(Path(path), colon.centerline, labels, measurements)


def read_colon(path: str | Path) -> Colon:
    """Read a colon from a centerline file.

    Args:
        path: A file from `write_colon` or `kstmixer centerline`, or any open curve from the anus to
            the cecum as `.mrk.json`, `.fcsv`, `.vtp` or `.vtk`, in LPS or RAS.

    Returns:
        The rest shape in millimeters RAS. What the file does not store has a default: a radius of
            18 mm, evenly spaced markers and estimated segments.

    Raises:
        KSTMixerError: If the file is missing, damaged or of a newer format, does not hold exactly
            one curve, or the curve is not 50 to 10,000 mm long.
    """
    path = Path(path)
    if path.suffix.lower() in (".vtp", ".vtk"):
        from KSTMixerLib.anatomy.mesh_file import read_polyline  # VTK is slow to import.

        return make_colon_from_curve(*read_polyline(path))
    curve = markups_file.read_markup(path, "Curve")
    colon = make_colon_from_curve(curve.points, curve.point_values.get(RADIUS.lower()))
    return apply_layout(colon, curve.descriptions.get(LAYOUT.lower(), ""), str(path))


def apply_layout(colon: Colon, description: str, source_name: str) -> Colon:
    """Return `colon` with the markers and segments in the `LAYOUT` measurement's `description`."""
    if not description:
        return colon
    return parse_json(
        description,
        lambda layout: _apply_stored_layout(colon, layout, source_name),
        f"The markers and segments in {source_name} are damaged. Make the centerline again.",
    )


def make_colon_from_curve(control_points: Floats, radii_mm: Floats | None = None) -> Colon:
    """Return the colon on a curve's `control_points` (P, 3), with default markers and segments.

    Slicer does not update `radii_mm` when points are added or deleted. If their count is not P,
    they are distributed evenly along the curve.
    """
    arcs = curves.compute_arc_lengths(control_points)
    check_length(arcs[-1])
    if radii_mm is None:
        radii_mm = np.full(len(arcs), DEFAULT_RADIUS_MM)
    elif len(radii_mm) != len(arcs):
        radii_mm = np.interp(arcs, np.linspace(0, arcs[-1], len(radii_mm)), radii_mm)
    if not (radii_mm > 0).all():
        raise KSTMixerError("The curve has a radius that is not positive. Make the curve again.")
    distinct = np.unique(arcs, return_index=True)[1]
    points, radii, steps = control_points[distinct], radii_mm[distinct], np.diff(arcs[distinct])
    if steps.max() > MAX_STEP_MM:
        colon = Colon.from_centerline(*_interpolate_spline(points, radii))
    elif np.median(steps) < CENTERLINE_STEP_MM / 2:
        colon = Colon.from_centerline(points, radii)
    else:  # Resampling would shorten the curve slightly on every read.
        colon = replace(Colon.from_centerline(points), centerline=points, radii_mm=radii)
        colon = distribute_markers_evenly(colon)
    return replace(colon, segment_ends_mm=estimate_segment_ends(colon.centerline))


def _interpolate_spline(points: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Return dense points and radii on the spline that Slicer displays by default."""
    knots = np.arange(len(points))
    samples = np.linspace(0, knots[-1], 20 * knots[-1] + 1)
    return CubicSpline(knots, points, bc_type="clamped")(samples), np.interp(samples, knots, radii)


def _apply_stored_layout(colon: Colon, layout: dict[str, Any], source_name: str) -> Colon:
    if layout["version"] > FORMAT_VERSION:
        raise KSTMixerError(f"{source_name} is from a newer KSTMixer. Update KSTMixer to read it.")
    scale = colon.length_mm / layout["length_mm"]
    arcs = scale * np.array(layout["marker_arcs_mm"], dtype=float)
    colon = replace(
        colon,
        markers=colon.interpolate_centerline(arcs),
        marker_arcs_mm=arcs,
        segment_ends_mm=scale * np.array(layout["segment_ends_mm"], dtype=float),
        traced=bool(layout["traced"]),
    )
    if "markers_ras" not in layout:
        return colon
    # Clicked markers are physical points: they follow a rigid motion of the curve, but no edit.
    markers = np.array(layout["markers_ras"], dtype=float)
    is_same_length = abs(colon.length_mm - layout["length_mm"]) < _ROUNDING_MM
    if "anchors_ras" in layout:
        motion = estimate_curve_motion(np.array(layout["anchors_ras"], float), colon.centerline)
    else:  # Without anchors, a motion shows only in where the markers project on the curve.
        arc_errors = np.abs(assign_clicked_markers(colon, markers).marker_arcs_mm - arcs)
        motion = (
            None if is_same_length and arc_errors.mean() > _MAX_MEAN_ARC_ERROR_MM else np.eye(4)
        )
    if motion is None:
        raise KSTMixerError(
            f"{source_name} was transformed without its markers. Make the centerline again."
        )
    clicked = replace(colon, markers=transform_points(motion, markers))
    reprojected = assign_clicked_markers(colon, clicked.markers)
    return clicked if is_same_length else reprojected
