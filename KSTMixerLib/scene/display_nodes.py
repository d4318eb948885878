"""The nodes that display one colon, and their update for each frame."""

import math
from dataclasses import dataclass

import numpy as np
from slicer.util import NodeModify

from KSTMixerLib.anatomy.surface import ColonSurface
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.scene import palette
from KSTMixerLib.scene.cross_sections import compute_section_motions, compute_section_weights
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.mesh_node import DISPLACEMENT_SCALARS, DisplayStyle, MeshNode
from KSTMixerLib.scene.meshes import Mesh, Spheres, Tube
from KSTMixerLib.scene.nodes import (
    Node,
    Scene,
    find_owned_nodes,
    get_or_create_owned_node,
    remove_node,
)
from KSTMixerLib.scene.point_lists import Points, get_display_point_list, style_points, write_points
from KSTMixerLib.scene.transforms import TRANSFORM_CLASS

_TIP_TO_CT = "TipToCT"
_RING_STEP_MM = 6.0
_SIDE_COUNT = 8
_SCOPE_RADIUS_MM = 4.0
_TIP_RADIUS_MM = 6.5
_MARKER_RADIUS_MM = 4.5

_REST = DisplayStyle("Rest centerline", palette.REST, slice_opacity=0.7)
_SCOPE = DisplayStyle("Scope", palette.SCOPE, slice_opacity=0.3)
_DEFORMED = DisplayStyle("Deformed centerline", palette.REST, slice_opacity=1.0, ambient=0.45)
_WALL = DisplayStyle("Deformed colon", palette.WALL, 0.55, ambient=0.25, culls_front=True)
_LUMEN = DisplayStyle("Rest lumen", palette.MUCOSA, ambient=0.15, culls_front=True)
_TIP = DisplayStyle("Scope tip", palette.TIP)
_TIP_ON_CT = DisplayStyle("Tip on CT", palette.TIP, slice_opacity=1.0)
_RADII = DisplayStyle("90% radii", palette.ESTIMATE, 0.2)
_MARKERS = DisplayStyle("Estimated markers", palette.ESTIMATE)
_TRUTH = DisplayStyle("True markers", palette.TRUTH)


@dataclass(frozen=True, eq=False)
class DisplayState:
    """The validated arguments of `TrackingDisplay.draw_frame`; None where a value is absent."""

    displacements: Floats | None = None
    scope: Floats | None = None
    tip_arc_mm: float = math.nan
    markers: Floats | None = None
    radii_mm: Floats | None = None
    truth: Floats | None = None
    is_unreliable: bool = False


class DisplayNodes:
    """Finds or creates the nodes, and gives each a new mesh.

    Draw only while `are_nodes_intact`: a deleted model node leaves a dangling observer on its mesh.
    """

    def __init__(self, scene: Scene, colon: Colon, surface: ColonSurface, targets: Points) -> None:
        self._scene, self._colon = scene, colon
        self._nodes: list[Node] = []
        arcs = curves.compute_even_arcs(colon.length_mm, _RING_STEP_MM)
        self._ring_fractions = arcs / arcs[-1]
        self._rest_line = colon.interpolate_centerline(arcs)
        self._line_weights = colon.compute_station_weights(arcs)

        add, marker_count = self._add_mesh_node, len(colon.markers)
        self._rest = add(_REST, Tube(len(arcs), 1.0, side_count=5))
        self._rest.mesh.set_polyline(self._rest_line)
        self._scope = add(_SCOPE, Tube(len(arcs), _SCOPE_RADIUS_MM, _SIDE_COUNT))
        deformed = Tube(len(arcs), 3.0, _SIDE_COUNT)
        self._ring_scalars = deformed.add_scalars(DISPLACEMENT_SCALARS).reshape(-1, _SIDE_COUNT)
        self._deformed = add(_DEFORMED, deformed)
        self._wall = add(_WALL, Mesh(surface.vertices, surface.triangles))
        self._lumen = add(_LUMEN, Mesh(surface.vertices, surface.triangles))
        self._vertex_weights = compute_section_weights(colon, surface.arcs_mm, surface.vertices)
        self._normal_weights = compute_section_weights(
            colon, surface.arcs_mm, self._lumen.mesh.normals, are_directions=True
        )
        self._tip = add(_TIP, Spheres(1))
        self._tip_on_ct = add(_TIP_ON_CT, Spheres(1))
        self._tip_on_ct.mesh.set_centers(np.zeros((1, 3)), _MARKER_RADIUS_MM)
        self._radii = add(_RADII, Spheres(marker_count, resolution=18))
        self._markers = add(_MARKERS, Spheres(marker_count))
        self._truth = add(_TRUTH, Spheres(marker_count))

        self.tip_to_ct = get_or_create_owned_node(scene, TRANSFORM_CLASS, _TIP_TO_CT)
        self._tip_on_ct.node.SetAndObserveTransformNodeID(self.tip_to_ct.GetID())
        self._target_list = _get_or_create_target_list(scene)
        self.set_targets(targets)
        self._nodes += [self.tip_to_ct, self._target_list, self._target_list.GetDisplayNode()]
        self._nodes += self._deformed.add_displacement_legend() + self._rest.add_color_key()
        self._scene_node_count = scene.GetNumberOfNodes()

    def set_targets(self, targets: Points) -> None:
        """Attach each target to the nearest cross-section of the rest colon."""
        # Without the leading spaces, Slicer draws a label over its point.
        self._targets = Points(tuple(f"  {label}" for label in targets.labels), targets.positions)
        arcs, _ = curves.project_points(self._colon.centerline, targets.positions)
        self._target_weights = compute_section_weights(self._colon, arcs, targets.positions)
        write_points(self._target_list, self._targets.labels, targets.positions)

    def draw_state(self, state: DisplayState, options: DisplayOptions) -> None:
        """Update all nodes. The endoscope shows the rest lumen, and hides what deforms in 3D."""
        self._draw_colon(state, options)
        self._draw_scope(state, in_3d=not options.endoscope)
        self._draw_markers(DisplayState() if options.endoscope else state, options)

    def are_nodes_intact(self) -> bool:
        """Return False if a node was deleted, or an imported scene has its own display nodes."""
        if (node_count := self._scene.GetNumberOfNodes()) != self._scene_node_count:
            if len(find_owned_nodes(self._scene, TRANSFORM_CLASS, _TIP_TO_CT)) > 1:
                return False
            self._scene_node_count = node_count
        return all(node.GetScene() for node in self._nodes)

    def remove_orphaned_nodes(self) -> None:
        """Remove the display nodes and legends of deleted nodes, which Slicer leaves behind."""
        for node in self._nodes:
            if node.GetScene() and node.IsA("vtkMRMLDisplayNode") and _is_orphaned(node):
                remove_node(node)

    def remove_nodes(self) -> None:
        """Remove all nodes except the tip's transform, which other modules may reference."""
        for node in self._nodes:
            if node is not self.tip_to_ct:
                remove_node(node)

    def _add_mesh_node[M: Mesh](self, style: DisplayStyle, mesh: M) -> MeshNode[M]:
        mesh_node = MeshNode(self._scene, style, mesh)
        self._nodes += [mesh_node.node, mesh_node.display]
        return mesh_node

    def _draw_colon(self, state: DisplayState, options: DisplayOptions) -> None:
        in_3d, is_unreliable = not options.endoscope, state.is_unreliable
        motions: Floats = np.zeros((4 * len(self._colon.centerline), 3))
        if state.displacements is not None:
            line_displacements = self._line_weights @ state.displacements
            self._ring_scalars[:] = compute_norms(line_displacements)[:, None]
            self._deformed.mesh.set_polyline(self._rest_line + line_displacements)
            if in_3d:
                motions = compute_section_motions(self._colon, state.displacements)
        if options.surface and in_3d:
            wall, rest_wall = self._wall.mesh, self._lumen.mesh
            wall.points[:] = rest_wall.points + self._vertex_weights @ motions
            wall.normals[:] = rest_wall.normals + self._normal_weights @ motions
            wall.mark_modified()
        self._draw_targets(motions, is_unreliable)
        self._rest.update_display(True, in_3d=in_3d)
        self._deformed.update_display(state.displacements is not None, is_unreliable, in_3d)
        self._wall.update_display(options.surface and in_3d, is_unreliable)
        self._lumen.update_display(options.endoscope, is_unreliable)

    def _draw_targets(self, motions: Floats, is_unreliable: bool) -> None:
        node, labels = self._target_list, self._targets.labels
        positions = self._targets.positions + self._target_weights @ motions
        if node.GetNumberOfControlPoints() != len(labels):
            write_points(node, labels, positions)
        with NodeModify(node):
            for index, position in enumerate(positions.tolist()):
                node.SetNthControlPointPosition(index, *position)
        color = palette.UNRELIABLE if is_unreliable else palette.TARGET
        node.GetDisplayNode().SetSelectedColor(color)

    def _draw_scope(self, state: DisplayState, in_3d: bool) -> None:
        scope, is_unreliable = state.scope, state.is_unreliable
        if scope is not None:
            arcs = curves.compute_arc_lengths(scope)
            rings = curves.interpolate_points(scope, self._ring_fractions * arcs[-1], arcs)
            self._scope.mesh.set_polyline(rings)
            self._tip.mesh.set_centers(scope[:1], _TIP_RADIUS_MM)
        has_tip_arc = math.isfinite(state.tip_arc_mm)
        self._scope.update_display(scope is not None and len(scope) > 1, is_unreliable, in_3d)
        self._tip.update_display(scope is not None, is_unreliable, in_3d)
        self._tip_on_ct.update_display(has_tip_arc, is_unreliable, in_3d)
        # Other modules read the transform's reliability from this attribute.
        status = "OK" if has_tip_arc and not is_unreliable else "INVALID"
        self.tip_to_ct.SetAttribute("TransformStatus", status)

    def _draw_markers(self, state: DisplayState, options: DisplayOptions) -> None:
        truth = state.truth if options.truth else None
        error_radii_mm = state.radii_mm if options.radii else None
        compared_markers = None if truth is None else state.markers
        for spheres, centers, radii_mm, is_unreliable in (
            (self._radii, state.markers, error_radii_mm, state.is_unreliable),
            (self._markers, compared_markers, _MARKER_RADIUS_MM, state.is_unreliable),
            (self._truth, truth, _MARKER_RADIUS_MM, False),
        ):
            if centers is None or radii_mm is None:
                spheres.update_display(False)
            else:
                spheres.mesh.set_centers(centers, radii_mm)
                spheres.update_display(True, is_unreliable)


def _get_or_create_target_list(scene: Scene) -> Node:
    node = get_display_point_list(scene, "Targets on the deformed colon")
    if node.GetNumberOfControlPoints() == 0 or node.GetDisplayNode() is None:
        style_points(node, palette.TARGET)
        node.GetDisplayNode().SetOccludedVisibility(True)
        node.GetDisplayNode().SetVisibility2D(False)
        node.SetLocked(True)
        node.SetHideFromEditors(True)
    return node


def _is_orphaned(display: Node) -> bool:
    is_legend = display.IsA("vtkMRMLColorLegendDisplayNode")
    return not display.GetDisplayableNode() or (is_legend and not display.GetPrimaryDisplayNode())
