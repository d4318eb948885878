"""Positions of the slice views, and the coronal slice in the 3D view."""

import numpy as np
import slicer

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.scene.nodes import Scene, get_nodes_by_class

_SLICE_CLASS = "vtkMRMLSliceNode"
_CORONAL_SLICE = "vtkMRMLSliceNodeGreen"
_MIN_OFFSET_CHANGE_MM = 2.0
"""Reslicing is the slowest step of a frame, and the tip's error exceeds this distance."""
_OPACITY_IN_3D = 0.35
_FIT_MARGIN = 1.25


def center_slices(scene: Scene, point: Floats) -> None:
    for node in get_nodes_by_class(scene, _SLICE_CLASS):
        node.JumpSliceByCentering(*point.tolist())


def fit_empty_slices(scene: Scene, points: Floats) -> None:
    """Zoom each slice view that shows no volume to the extent of `points` (P, 3)."""
    for node in get_nodes_by_class(scene, _SLICE_CLASS):
        logic = slicer.app.applicationLogic().GetSliceLogic(node)
        if not logic or logic.GetSliceCompositeNode().GetBackgroundVolumeID():
            continue
        axes = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, :2]
        size_px = np.maximum(node.GetDimensions()[:2], 1)
        mm_per_px = _FIT_MARGIN * (np.ptp(points @ axes, axis=0) / size_px).max()
        node.SetFieldOfView(*(mm_per_px * size_px).tolist(), node.GetFieldOfView()[2])


def offset_slices(scene: Scene, point: Floats) -> None:
    """Move each slice along its normal to `point` (3,), without panning the image."""
    for node in get_nodes_by_class(scene, _SLICE_CLASS):
        _, _, normal, origin = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3].T
        if abs((point - origin) @ normal) >= _MIN_OFFSET_CHANGE_MM:
            node.JumpSliceByOffsetting(*point.tolist())


def show_slice_in_3d(scene: Scene, is_visible: bool) -> None:
    """Show or hide the coronal slice in 3D. It is translucent, so it does not occlude the colon."""
    node = scene.GetNodeByID(_CORONAL_SLICE)
    logic = node and slicer.app.applicationLogic().GetSliceLogic(node)
    if not logic:
        return
    node.SetSliceVisible(is_visible)
    node.SetSliceEdgeVisibility3D(False)
    if plane := logic.GetSliceModelDisplayNode():
        plane.SetOpacity(_OPACITY_IN_3D)
        plane.SetLighting(False)  # Lighting is ambient only, so this saves time with no change.


def refresh_projections(scene: Scene) -> None:
    """Update the slices' model projections, which Slicer leaves stale after loading a scene."""
    for node in get_nodes_by_class(scene, _SLICE_CLASS):
        node.Modified()
