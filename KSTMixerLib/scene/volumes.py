"""Converts between `Volume` and volume, segmentation and model nodes."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer
from slicer.util import NodeModify
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from KSTMixerLib.anatomy import dicom_series
from KSTMixerLib.anatomy.labels import extract_colon_mask, is_ct
from KSTMixerLib.anatomy.lumen import compute_air_fraction, compute_air_mask
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.anatomy.volume_file import read_layers
from KSTMixerLib.anatomy.voxelization import voxelize_surface
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.scene.nodes import Node, Scene
from KSTMixerLib.scene.transforms import get_world_matrix

_MIN_LUMEN_FRACTION = 0.8
_MIN_AIR_FRACTION = 0.2
_MAX_SLICE_ERROR_MM = 0.5
_AIR_HU = -900
_COLON_WINDOW_HU = (-1000.0, 1500.0)
"""Separates a thin wall from air, and keeps tissue dark enough for overlays."""


def read_volume_node(node: Node) -> Volume:
    """Return a scalar volume, a label map, a model's interior or the union of visible segments.

    The result is in world coordinates. A volume's voxels are a read-only view of the node's image.
    """
    if node.IsA("vtkMRMLSegmentationNode"):
        volume = _convert_labelmap(node, _merge_segments(node, _get_visible_segment_ids(node)))
        return replace(volume, voxels=(volume.voxels > 0).view(np.uint8))
    if node.IsA("vtkMRMLModelNode"):
        mask = voxelize_surface(node.GetPolyData(), node.GetName())
        return Volume(
            mask.voxels, get_world_matrix(node.GetParentTransformNode()) @ mask.ijk_to_ras
        )
    ijk_to_node = vtkMatrix4x4()
    node.GetIJKToRASMatrix(ijk_to_node)
    return _convert_image(node, node.GetImageData(), ijk_to_node)


def extract_colon_volume(node: Node, end_points: Floats) -> Volume:
    """Return the volume to trace between the RAS `end_points` (2, 3), as the command selects it."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        _check_dicom_spacing(node)
        return read_volume_node(node)
    segment_ids = _get_visible_segment_ids(node)
    geometry = _merge_segments(node, segment_ids)
    ids_by_layer: dict[int, list[str]] = {}
    for segment_id in segment_ids:
        layer_index = node.GetSegmentation().GetLayerIndex(segment_id)
        ids_by_layer.setdefault(layer_index, []).append(segment_id)
    layers = [
        _convert_labelmap(node, _merge_segments(node, layer_ids, geometry))
        for layer_ids in ids_by_layer.values()
    ]
    return extract_colon_mask(layers, end_points, join_touching=True)


def is_in_lumen(centerline: Floats, ct: Node) -> bool:
    """Return whether at least 80% of `centerline` (P, 3) lies in the lumen of `ct`."""
    volume = read_volume_node(ct)
    fraction = compute_air_fraction(volume, centerline)
    if _MIN_AIR_FRACTION <= fraction < _MIN_LUMEN_FRACTION and is_ct(volume):
        # The other points may be in fluid, which is slower to find than air.
        fraction = compute_air_fraction(compute_air_mask(volume, centerline).grid, centerline)
    return fraction >= _MIN_LUMEN_FRACTION


def _check_dicom_spacing(node: Node) -> None:
    """Raise if Slicer loaded `node` from DICOM slices whose spacing a volume cannot represent."""
    storage = node.GetStorageNode()
    path = Path((storage and storage.GetFileName()) or "")
    if not dicom_series.is_dicom_file(path) or not node.GetImageData():
        return
    with warnings.catch_warnings(action="ignore"):
        stack = dicom_series.find_slice_stack(path, validate=False)
    error_mm = dicom_series.compute_spacing_error(stack)
    is_resampled = node.GetImageData().GetDimensions()[2] != len(stack)
    if error_mm > _MAX_SLICE_ERROR_MM and not is_resampled:
        raise KSTMixerError(
            f"The slices of {node.GetName()} are unevenly spaced or missing, and were loaded up to "
            f"{error_mm:.1f} mm from their positions. Load the series with the DICOM module and "
            "harden its acquisition transform, or run 'kstmixer centerline' on the files."
        )


def _get_visible_segment_ids(node: Node) -> list[str]:
    node.CreateDefaultDisplayNodes()
    segment_ids = vtkStringArray()
    node.GetDisplayNode().GetVisibleSegmentIDs(segment_ids)
    if segment_ids.GetNumberOfValues() == 0:
        raise KSTMixerError(f"{node.GetName()} has no visible segment. Show the colon's segment.")
    return [segment_ids.GetValue(index) for index in range(segment_ids.GetNumberOfValues())]


def _merge_segments(
    node: Node, segment_ids: Sequence[str], geometry: vtkImageData | None = None
) -> vtkImageData:
    """Return a labelmap with one label per segment, on the grid of `geometry` if it is given."""
    id_array = vtkStringArray()
    for segment_id in segment_ids:
        id_array.InsertNextValue(segment_id)
    node.CreateBinaryLabelmapRepresentation()
    image = slicer.vtkOrientedImageData()
    padded = slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED
    node.GenerateMergedLabelmapForAllSegments(image, padded, geometry, id_array)
    return image


def _convert_labelmap(node: Node, image: vtkImageData) -> Volume:
    ijk_to_node = vtkMatrix4x4()
    image.GetImageToWorldMatrix(ijk_to_node)
    return _convert_image(node, image, ijk_to_node)


def _convert_image(node: Node, image: vtkImageData | None, ijk_to_node: vtkMatrix4x4) -> Volume:
    scalars = image and image.GetPointData().GetScalars()
    if not image or not scalars or image.GetNumberOfPoints() == 0:
        raise KSTMixerError(f"{node.GetName()} is empty. Choose a CT or a segmented colon.")
    if scalars.GetNumberOfComponents() != 1:
        raise KSTMixerError(f"{node.GetName()} is a color or vector image. Choose a CT or a mask.")
    voxels = vtk_to_numpy(scalars).reshape(image.GetDimensions()[::-1])
    voxels.flags.writeable = False
    array_to_ijk = np.eye(4)
    array_to_ijk[:3, 3] = image.GetExtent()[::2]
    array_to_node = slicer.util.arrayFromVTKMatrix(ijk_to_node) @ array_to_ijk
    return Volume(voxels, get_world_matrix(node.GetParentTransformNode()) @ array_to_node)


def load_volume_node(scene: Scene, path: Path) -> Node:
    """Read `path` with the command's reader, and add it as a volume or a segmentation node."""
    layers = read_layers(path)
    name = Path(path.name.removesuffix(".gz")).stem
    if len(layers) == 1:
        return add_volume_node(scene, layers[0], name)
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    for layer in layers:
        label_map = add_volume_node(scene, layer, name, label_map=True)
        slicer.modules.segmentations.logic().ImportLabelmapToSegmentationNode(label_map, node)
        scene.RemoveNode(label_map)
    return node


def add_volume_node(scene: Scene, volume: Volume, name: str, label_map: bool = False) -> Node:
    """Return a new node with a copy of `volume`. `slicer.util` would reject int64 voxels."""
    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    image = vtkImageData()
    image.SetDimensions(voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel(), deep=True))
    class_name = "vtkMRMLLabelMapVolumeNode" if label_map else "vtkMRMLScalarVolumeNode"
    node = scene.AddNewNodeByClass(class_name, name)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.ijk_to_ras))
    node.SetAndObserveImageData(image)
    node.CreateDefaultDisplayNodes()
    return node


def show_ct(node: Node) -> None:
    """Show a volume in all slice views, or make a segmentation or a model visible."""
    node.CreateDefaultDisplayNodes()
    if not node.IsA("vtkMRMLVolumeNode"):
        node.SetDisplayVisibility(True)
        node.GetDisplayNode().SetVisibility2D(True)
        return
    logic = slicer.app.applicationLogic()
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        logic.GetSelectionNode().SetActiveLabelVolumeID(node.GetID())
        logic.PropagateLabelVolumeSelection()
    else:
        _set_colon_window(node)
        logic.GetSelectionNode().SetActiveVolumeID(node.GetID())
        logic.PropagateBackgroundVolumeSelection()


def _set_colon_window(node: Node) -> None:
    """Set the window and level, if they are automatic and the image is in Hounsfield units."""
    display, image = node.GetDisplayNode(), node.GetImageData()
    if image and display.GetAutoWindowLevel() and image.GetScalarRange()[0] <= _AIR_HU:
        with NodeModify(display):
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(*_COLON_WINDOW_HU)
