"""Reads, writes and places the points of markups lists."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import slicer
from slicer.util import NodeModify

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.scene import palette
from KSTMixerLib.scene.nodes import (
    Node,
    Scene,
    add_owned_node,
    find_owned_nodes,
    get_or_create_owned_node,
    remove_node,
)
from KSTMixerLib.scene.settings import Role, SettingsStore
from KSTMixerLib.scene.slices import center_slices

POINT_LIST_CLASS = "vtkMRMLMarkupsFiducialNode"
_ERROR_POSITION_TAG = "Problem"
_LIST_STYLES = {
    # Node name, label format of new points, and color.
    Role.COLON_ENDS: ("Colon ends", "End %d", palette.HANDLE),
    Role.MARKERS: ("Colon markers", "M%d", palette.ESTIMATE),
    Role.SEGMENT_BOUNDARIES: ("Segment boundaries", "Boundary %d", palette.HANDLE),
    Role.TARGETS: ("Targets", "Target %d", palette.TARGET),
    Role.LANDMARKS: ("Landmarks", "L%d", palette.TIP),
    Role.REVIEW: ("Markers under review", "New %d", palette.TRUTH),
}


@dataclass(frozen=True, eq=False)
class Points:
    labels: tuple[str, ...]
    positions: Floats
    """(K, 3) in world coordinates."""


NO_POINTS = Points((), np.empty((0, 3)))


def read_points(node: Node | None) -> Points:
    """Return the defined control points of `node`, excluding one that is being placed."""
    if node is None:
        return NO_POINTS
    indices = _get_placed_indices(node)
    positions = np.empty((len(indices), 3))
    for index, position in zip(indices, positions, strict=True):
        node.GetNthControlPointPositionWorld(index, position)
    return Points(tuple(node.GetNthControlPointLabel(index) for index in indices), positions)


def move_points(node: Node, positions: Floats) -> None:
    """Set the world positions (K, 3) of the points that `read_points` returns."""
    with NodeModify(node):
        for index, position in zip(_get_placed_indices(node), positions.tolist(), strict=True):
            node.SetNthControlPointPositionWorld(index, *position)


def _get_placed_indices(node: Node) -> list[int]:
    return [
        index
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]


def write_points(node: Node, labels: Sequence[str], positions: Floats) -> None:
    """Replace a markups node's points by positions (K, 3) in world coordinates."""
    with NodeModify(node):
        node.RemoveAllControlPoints()
        for label, position in zip(labels, positions.tolist(), strict=True):
            node.SetNthControlPointLabel(node.AddControlPointWorld(position), label)


def style_points(node: Node, color: palette.Color, glyph_scale: float = 3.5) -> None:
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    with NodeModify(display):
        display.SetColor(color)
        display.SetSelectedColor(color)
        display.SetGlyphScale(glyph_scale)
        display.SetTextScale(2.6)
        display.GetTextProperty().SetBold(False)


def get_or_create_point_list(store: SettingsStore, role: Role) -> Node:
    """Return the point list selected for `role`, creating one if there is none."""
    node = store.get_node(role)
    if node is None:
        node = _add_point_list(store.scene, role)
        store.set_node(role, node)
    return node


def create_point_list(store: SettingsStore, role: Role) -> Node:
    """Select and return a new list for `role`. The previous list stays in the scene, hidden."""
    if (previous := store.get_node(role)) is not None:
        previous.SetDisplayVisibility(False)
    store.set_node(role, None)
    return get_or_create_point_list(store, role)


def _add_point_list(scene: Scene, role: Role) -> Node:
    name, label_format, color = _LIST_STYLES[role]
    node = add_owned_node(scene, POINT_LIST_CLASS, name)
    node.SetControlPointLabelFormat(label_format)
    style_points(node, color)
    # The 3D view shows the displaced copies of the targets instead.
    node.GetDisplayNode().SetVisibility3D(role is not Role.TARGETS)
    return node


def get_display_point_list(scene: Scene, tag: str) -> Node:
    """Return the display-only list `tag`, without making it the active list for placement."""
    selection = slicer.app.applicationLogic().GetSelectionNode()
    class_name, node_id = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
    node = get_or_create_owned_node(scene, POINT_LIST_CLASS, tag)
    selection.SetReferenceActivePlaceNodeClassName(class_name)
    selection.SetActivePlaceNodeID(node_id)
    return node


def start_placing(node: Node, keep_placing: bool = False) -> None:
    """Add a point to `node` at the next click, or at every click if `keep_placing`."""
    node.SetDisplayVisibility(True)
    logic = slicer.app.applicationLogic()
    selection, interaction = logic.GetSelectionNode(), logic.GetInteractionNode()
    selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selection.SetActivePlaceNodeID(node.GetID())
    interaction.SetPlaceModePersistence(keep_placing)
    interaction.SetCurrentInteractionMode(interaction.Place)


def stop_placing(scene: Scene) -> None:
    scene.GetNodeByID("vtkMRMLInteractionNodeSingleton").SwitchToViewTransformMode()


def show_error_position(scene: Scene, position: Floats, label: str) -> None:
    """Mark the RAS `position` (3,) with `label`, and center the slices on it."""
    node = get_display_point_list(scene, _ERROR_POSITION_TAG)
    style_points(node, palette.WARNING, glyph_scale=6.0)
    node.GetDisplayNode().SetOccludedVisibility(True)
    node.SetLocked(True)
    write_points(node, [label], position[None])
    center_slices(scene, position)


def hide_error_position(scene: Scene) -> None:
    for node in find_owned_nodes(scene, POINT_LIST_CLASS, _ERROR_POSITION_TAG):
        remove_node(node)
