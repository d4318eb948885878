"""Exports a recording as Slicer Sequences, for playback and analysis with Slicer's tools."""

import numpy as np
import slicer
from slicer.util import NodeModify
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.scene import palette
from KSTMixerLib.scene.nodes import (
    Node,
    Scene,
    get_nodes_by_class,
    remove_node,
)
from KSTMixerLib.scene.point_lists import POINT_LIST_CLASS, style_points
from KSTMixerLib.scene.transforms import TRANSFORM_CLASS, write_matrix

MAX_ITEMS = 100_000
"""Slicer keeps a node, of about 25 kB on average, for each sequence in each frame."""
_EXPORT_OF = "KSTMixer.ExportOf"


def check_size(recording: Recording, with_estimates: bool) -> None:
    """Raise KSTMixerError if the export would be empty or exceed `MAX_ITEMS` nodes."""
    count = len(recording.header.tool_names) + 2 * with_estimates + (recording.markers is not None)
    if not 0 < len(recording) * count <= MAX_ITEMS:
        raise KSTMixerError(
            f"{recording.name} has {len(recording):,} frames, and 1 to {MAX_ITEMS // count:,} can "
            "go into Sequences. Export it as CSV or as a PLUS file instead."
        )


def export_to_sequences(
    scene: Scene,
    recording: Recording,
    estimated_markers: Floats | None = None,
    *,
    colon: Colon | None = None,
    displacements: Floats | None = None,
) -> Node:
    """Return a browser over the tools' raw poses, the true markers and the estimates.

    `estimated_markers` is (T, M, 3). `displacements` (T, K, 3) at the stations of `colon` add the
    estimated centerline as a polyline model, which is empty in frames without an estimate.

    A lost tool is the identity with the status MISSING, as PLUS writes it. A previous export of
    `recording` is replaced; its proxy nodes are reused, since other nodes may reference them.
    """
    check_size(recording, estimated_markers is not None or displacements is not None)
    marker_sets = [
        (name, markers, color)
        for name, markers, color in (
            ("estimated markers", estimated_markers, palette.ESTIMATE),
            ("true markers", recording.markers, palette.TRUTH),
        )
        if markers is not None
    ]
    times = [f"{time_s:.6f}" for time_s in recording.times_s - recording.times_s[0]]
    proxies = _remove_previous_export(scene, recording.name)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", recording.name)
    browser.SetAttribute(_EXPORT_OF, recording.name)
    for column, name in enumerate(recording.header.tool_names):
        sequence = _add_sequence(scene, recording.name, name)
        _fill_with_poses(sequence, times, recording.poses[:, column])
        proxy = proxies.pop(sequence.GetName(), None) or scene.AddNewNodeByClass(TRANSFORM_CLASS)
        proxy.SetName(name)
        _add_proxy(browser, sequence, proxy)
    for name, markers, color in marker_sets:
        sequence = _add_sequence(scene, recording.name, name)
        _fill_with_markers(sequence, times, markers)
        proxy = proxies.pop(sequence.GetName(), None) or scene.AddNewNodeByClass(POINT_LIST_CLASS)
        proxy.SetName(f"{recording.name} {name}")
        style_points(proxy, color)
        _add_proxy(browser, sequence, proxy)
    if colon is not None and displacements is not None:
        sequence = _add_sequence(scene, recording.name, "estimated centerline")
        _fill_with_centerlines(sequence, times, colon, displacements)
        proxy = proxies.pop(sequence.GetName(), None) or _add_centerline_proxy(scene)
        proxy.SetName(f"{recording.name} estimated centerline")
        _add_proxy(browser, sequence, proxy)
    for proxy in proxies.values():
        remove_node(proxy)
    if (duration_s := float(times[-1])) > 0:
        browser.SetPlaybackRateFps((len(times) - 1) / duration_s)
    browser.SetSelectedItemNumber(0)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return browser


def _remove_previous_export(scene: Scene, recording_name: str) -> dict[str, Node]:
    """Remove the export of recording_name, and return its proxy nodes by sequence name.

    The tool proxies of other exports take their sequence's name, so that tool names stay unique.
    """
    proxies = {}
    sequences = get_nodes_by_class(scene, "vtkMRMLSequenceNode")
    for browser in get_nodes_by_class(scene, "vtkMRMLSequenceBrowserNode"):
        exported_name = browser.GetAttribute(_EXPORT_OF)
        if exported_name is None:
            continue
        for sequence in sequences:
            is_exported = sequence.GetAttribute(_EXPORT_OF) == exported_name
            if not is_exported or (proxy := browser.GetProxyNode(sequence)) is None:
                continue
            if exported_name == recording_name:
                proxies[sequence.GetName()] = proxy
            elif proxy.IsA(TRANSFORM_CLASS):
                proxy.SetName(f"{sequence.GetName()} pose")
        if exported_name == recording_name:
            remove_node(browser)
    for sequence in sequences:
        if sequence.GetAttribute(_EXPORT_OF) == recording_name:
            remove_node(sequence)
    return proxies


def _add_sequence(scene: Scene, recording_name: str, name: str) -> Node:
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", f"{recording_name}-{name}")
    sequence.SetAttribute(_EXPORT_OF, recording_name)
    # Frames less than the default millisecond apart would replace each other.
    sequence.SetNumericIndexValueTolerance(1e-7)
    return sequence


def _add_proxy(browser: Node, sequence: Node, proxy: Node) -> None:
    browser.AddProxyNode(proxy, sequence, False)
    browser.SetOverwriteProxyName(sequence, False)


def _add_centerline_proxy(scene: Scene) -> Node:
    proxy = scene.AddNewNodeByClass("vtkMRMLModelNode")
    proxy.CreateDefaultDisplayNodes()
    proxy.GetDisplayNode().SetColor(palette.ESTIMATE)
    proxy.GetDisplayNode().SetLineWidth(4)
    return proxy


def _fill_with_centerlines(
    sequence: Node, times: list[str], colon: Colon, displacements: Floats
) -> None:
    item = slicer.vtkMRMLModelNode()
    lines = vtkCellArray()
    lines.InsertNextCell(len(colon.centerline), range(len(colon.centerline)))
    with NodeModify(sequence):
        for time, frame in zip(times, displacements, strict=True):
            poly_data = vtkPolyData()
            if np.isfinite(frame).all():
                centerline = colon.displace_centerline(frame).astype(np.float32)
                points = vtkPoints()
                points.SetData(numpy_to_vtk(centerline, deep=True))
                poly_data.SetPoints(points)
                poly_data.SetLines(lines)
            item.SetAndObservePolyData(poly_data)
            sequence.SetDataNodeAtValue(item, time)


def _fill_with_poses(sequence: Node, times: list[str], poses: Floats) -> None:
    item = slicer.vtkMRMLLinearTransformNode()
    with NodeModify(sequence):
        for time, pose in zip(times, poses, strict=True):
            is_lost = np.isnan(pose[0, 3])
            write_matrix(item, np.eye(4) if is_lost else pose)
            item.SetAttribute("TransformStatus", "MISSING" if is_lost else "OK")
            sequence.SetDataNodeAtValue(item, time)


def _fill_with_markers(sequence: Node, times: list[str], markers: Floats) -> None:
    item = slicer.vtkMRMLMarkupsFiducialNode()
    for number in range(1, markers.shape[1] + 1):
        item.AddControlPoint([0.0, 0.0, 0.0], f"M{number}")
    with NodeModify(sequence):
        for time, frame in zip(times, markers, strict=True):
            with NodeModify(item):
                for index, position in enumerate(frame.tolist()):
                    if np.isnan(position[0]):
                        item.SetNthControlPointPositionMissing(index)
                    else:
                        item.SetNthControlPointPosition(index, *position)
            sequence.SetDataNodeAtValue(item, time)
