"""Point lists and models that follow a curve when the whole curve is transformed.

Each node stores the curve's anchors and its own positions as last synchronized. They are saved
with the scene, so a transform that is hardened while the module is inactive is detected later.
"""

import json

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.curve_motion import estimate_curve_motion, sample_anchors
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.point_lists import move_points, read_points

_STATE = "KSTMixer.Attachment"
_CURVE = "KSTMixerAttachedCurve"
_CURVE_PARENT = "KSTMixerAttachedCurveParent"
_TOLERANCE_MM = 0.01
_MAX_STORED_POINT_COUNT = 100
_MAX_SPARSE_POINT_COUNT = 20
"""With so few control points, dragging one can displace most of the curve."""


def read_polyline(curve: Node) -> Floats:
    """Return the interpolated points (P, 3) of a markups curve, in world coordinates."""
    return slicer.util.arrayFromMarkupsCurvePoints(curve, world=True).astype(float)


def read_world_positions(node: Node) -> Floats:
    """Return a point list's points or a model's vertices (N, 3), in world coordinates."""
    if not node.IsA("vtkMRMLModelNode"):
        return read_points(node).positions
    vertices = slicer.util.arrayFromModelPoints(node)
    return _convert_coordinates(vertices, node.GetParentTransformNode(), None)


def attach_points(node: Node, curve: Node) -> None:
    """Store the current positions of the point list or model `node` relative to `curve`."""
    state = (sample_anchors(read_polyline(curve)), _subsample_points(read_world_positions(node)))
    node.SetAttribute(_STATE, json.dumps([np.round(points, 3).tolist() for points in state]))
    node.SetNodeReferenceID(_CURVE, curve.GetID())
    node.SetNodeReferenceID(_CURVE_PARENT, curve.GetTransformNodeID())


def detach_points(node: Node) -> None:
    node.RemoveNodeReferenceIDs(_CURVE)


def synchronize_points(node: Node, curve: Node) -> bool:
    """Apply the rigid motion of `curve` to `node`, unless `node` was moved too.

    Return False, with `node` unchanged, if `curve` alone was scaled, mirrored or warped.
    """
    if node.GetNodeReference(_CURVE) is curve:
        anchors, previous = (np.reshape(p, (-1, 3)) for p in json.loads(node.GetAttribute(_STATE)))
        positions = read_world_positions(node)
        if _are_points_stationary(previous, _subsample_points(positions)):
            motion = estimate_curve_motion(anchors, read_polyline(curve))
            if motion is not None:
                positions = transform_points(motion, positions)
            elif curve.GetNumberOfControlPoints() > _MAX_SPARSE_POINT_COUNT:
                return False
        # With a shared parent, applying the curve's transform to the node cannot move it twice.
        if node.GetParentTransformNode() is node.GetNodeReference(_CURVE_PARENT):
            node.SetAndObserveTransformNodeID(curve.GetTransformNodeID())
        if not np.allclose(read_world_positions(node), positions, rtol=0, atol=_TOLERANCE_MM):
            _write_world_positions(node, positions)
    attach_points(node, curve)
    return True


def _write_world_positions(node: Node, positions: Floats) -> None:
    if node.IsA("vtkMRMLModelNode"):
        vertices = _convert_coordinates(positions, None, node.GetParentTransformNode())
        slicer.util.arrayFromModelPoints(node)[:] = vertices
        slicer.util.arrayFromModelPointsModified(node)
    else:
        move_points(node, positions)


def _convert_coordinates(points: Floats, source: Node | None, target: Node | None) -> Floats:
    """Convert `points` (N, 3) between two transform nodes' coordinates; None is the world."""
    transform, source_points, target_points = vtkGeneralTransform(), vtkPoints(), vtkPoints()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    source_points.SetData(numpy_to_vtk(points, deep=True))
    transform.TransformPoints(source_points, target_points)
    return vtk_to_numpy(target_points.GetData()).astype(float)


def _subsample_points(positions: Floats) -> Floats:
    return positions[:: 1 + len(positions) // _MAX_STORED_POINT_COUNT]


def _are_points_stationary(previous: Floats, positions: Floats) -> bool:
    """Return whether most `positions` are in `previous`; points may be added or deleted."""
    if not len(previous) or not len(positions):
        return False
    return bool(np.median(compute_norms(positions[:, None] - previous).min(axis=1)) < _TOLERANCE_MM)
