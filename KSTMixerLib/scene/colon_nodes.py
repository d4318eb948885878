"""Stores a colon as editable markups nodes: a curve, markers and segment boundaries."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import slicer
from slicer.util import NodeModify
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from KSTMixerLib.anatomy.curve_file import LAYOUT, RADIUS, apply_layout, make_colon_from_curve
from KSTMixerLib.anatomy.errors import LocatedError
from KSTMixerLib.anatomy.markers import MAX_WALL_DISTANCE_MM, assign_clicked_markers
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import SEGMENT_NAMES, Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.scene import palette
from KSTMixerLib.scene.attached_points import (
    attach_points,
    read_polyline,
    synchronize_points,
)
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.point_lists import create_point_list, read_points, style_points, write_points
from KSTMixerLib.scene.settings import Role, SettingsStore

CONTROL_POINT_STEP_MM = 10.0
"""Sparse enough for manual editing, and dense enough for the spline to follow a flexure."""
_UNTRACED = "KSTMixer.Untraced"
_OWNER_CURVE = "KSTMixerCenterline"


def write_colon_nodes(store: SettingsStore, colon: Colon) -> None:
    curve = store.get_output_node(Role.CENTERLINE, "vtkMRMLMarkupsCurveNode", "Colon centerline")
    _write_curve(curve, colon)
    marker_labels = [f"M{number}" for number in range(1, len(colon.markers) + 1)]
    boundary_labels = [f"{before} | {after}" for before, after in pairwise(SEGMENT_NAMES)]
    if (ends := store.get_node(Role.COLON_ENDS)) is not None:
        ends.SetDisplayVisibility(False)  # They would occlude the first marker.
    if (surface := store.get_node(Role.SURFACE)) is not None and surface.GetPolyData():
        attach_points(surface, curve)
    with NodeModify(store.parameter_node):
        store.set_node(Role.CENTERLINE, curve)
        for role, labels, positions in (
            (Role.MARKERS, marker_labels, colon.markers),
            (
                Role.SEGMENT_BOUNDARIES,
                boundary_labels,
                colon.interpolate_centerline(colon.segment_ends_mm),
            ),
        ):
            node = store.get_node(role)
            if node is None or node.GetNodeReference(_OWNER_CURVE) is not curve:
                node = create_point_list(store, role)
                node.SetNodeReferenceID(_OWNER_CURVE, curve.GetID())
            write_points(node, labels, positions)
            attach_points(node, curve)


def read_colon_nodes(store: SettingsStore) -> Colon | None:
    """Return the scene's colon in world coordinates, or None if no curve is selected.

    Markers and boundaries are first moved with the curve, if it was transformed without them.
    """
    curve = store.get_node(Role.CENTERLINE)
    if curve is None:
        return None
    colon = _read_curve(curve, read_points(store.get_node(Role.COLON_ENDS)).positions)
    if len(markers := _read_attached_points(curve, store.get_node(Role.MARKERS))):
        colon = assign_clicked_markers(colon, markers)
    if len(boundaries := _read_attached_points(curve, store.get_node(Role.SEGMENT_BOUNDARIES))):
        colon = replace(colon, segment_ends_mm=_compute_boundary_arcs(colon, boundaries))
    return colon


def show_colon_nodes(store: SettingsStore, visible: bool) -> None:
    """Show or hide the curve, markers, segment boundaries and landmarks."""
    for role in (Role.CENTERLINE, Role.MARKERS, Role.SEGMENT_BOUNDARIES, Role.LANDMARKS):
        if (node := store.get_node(role)) is not None:
            node.SetDisplayVisibility(visible)


def _write_curve(curve: Node, colon: Colon) -> None:
    arcs = curves.compute_even_arcs(colon.length_mm, CONTROL_POINT_STEP_MM)
    if curve.GetMeasurement(RADIUS) is None:
        radius = slicer.vtkMRMLStaticMeasurement()
        radius.SetName(RADIUS)
        radius.SetUnits("mm")
        radius.SetPrintFormat("")
        curve.AddMeasurement(radius)
        _style_curve(curve)
    with NodeModify(curve):
        radii = np.interp(arcs, colon.arcs_mm, colon.radii_mm)
        curve.GetMeasurement(RADIUS).SetControlPointValues(numpy_to_vtk(radii, deep=True))
        curve.GetMeasurement("length").SetEnabled(True)
        curve.SetAttribute(_UNTRACED, None if colon.traced else "true")
        write_points(
            curve, ["Anus", *[""] * (len(arcs) - 2), "Cecum"], colon.interpolate_centerline(arcs)
        )


def _style_curve(curve: Node) -> None:
    curve.SetNumberOfPointsPerInterpolatingSegment(4)
    style_points(curve, palette.REST, glyph_scale=1.8)
    display = curve.GetDisplayNode()
    with NodeModify(display):
        display.SetPointLabelsVisibility(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetLineThickness(0.5)


def _read_curve(curve: Node, ends: Floats) -> Colon:
    """Return the colon of `curve`, reversed if needed to match the anus and cecum in `ends`."""
    if curve.GetCurveClosed() or curve.GetNumberOfDefinedControlPoints() < 2:
        raise KSTMixerError(
            f"{curve.GetName()} is not an open curve of two points or more. Draw one from the "
            "anus to the cecum."
        )
    points = read_polyline(curve)
    radii = _read_radii(curve, len(points))
    if (
        len(ends) == 2
        and compute_norms(points[[-1, 0]] - ends).sum()
        < compute_norms(points[[0, -1]] - ends).sum()
    ):
        points, radii = points[::-1], None if radii is None else radii[::-1]
    colon = replace(make_colon_from_curve(points, radii), traced=not curve.GetAttribute(_UNTRACED))
    layout = curve.GetMeasurement(LAYOUT)
    return apply_layout(colon, layout.GetDescription() if layout else "", curve.GetName())


def _read_radii(curve: Node, point_count: int) -> Floats | None:
    """Return the curve's radii resampled to `point_count`, or None if it has none.

    Slicer keeps the old values when a control point is added or deleted, so counts can differ.
    """
    measurement = curve.GetMeasurement(RADIUS)
    values = measurement and measurement.GetControlPointValues()
    if not values or values.GetNumberOfValues() == 0:
        return None
    radii = vtk_to_numpy(values)
    return np.interp(np.linspace(0, len(radii) - 1, point_count), np.arange(len(radii)), radii)


def _read_attached_points(curve: Node, node: Node | None) -> Floats:
    """Return the positions (K, 3) in `node`; none if the list was created for another curve."""
    if node is None or node.GetNodeReference(_OWNER_CURVE) not in (None, curve):
        return np.empty((0, 3))
    if not synchronize_points(node, curve):
        raise KSTMixerError(
            f"{curve.GetName()} was scaled, mirrored or warped without {node.GetName()}. "
            "Apply the same transform to that list, or delete the list."
        )
    return read_points(node).positions


def _compute_boundary_arcs(colon: Colon, boundaries: Floats) -> Floats:
    if len(boundaries) != len(colon.segment_ends_mm):
        raise KSTMixerError(
            f"The colon needs {len(colon.segment_ends_mm)} segment boundaries, not "
            f"{len(boundaries)}. Delete the whole list to get the default ones."
        )
    arcs = curves.project_ordered_points(colon.centerline, boundaries)
    wall_distances_mm = compute_norms(colon.interpolate_centerline(arcs) - boundaries)
    wall_distances_mm -= np.interp(arcs, colon.arcs_mm, colon.radii_mm)
    if wall_distances_mm.max() > MAX_WALL_DISTANCE_MM:
        raise LocatedError(
            "A segment boundary is off the colon or past its neighbor. Move it back.",
            boundaries[wall_distances_mm.argmax()],
        )
    return arcs
