"""Frames from transform nodes that another module, such as OpenIGTLinkIF or Sequences, moves."""

import time
from collections.abc import Sequence

import slicer

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.scene.nodes import Node, Scene, get_node_tag, get_nodes_by_class
from KSTMixerLib.tracker.assembly import ABSENT_TIMEOUT_S, FrameAssembler
from KSTMixerLib.tracker.names import NAME_BYTES, sanitize_name, truncate_name
from KSTMixerLib.tracker.poses import IDENTITY, find_pose_error
from KSTMixerLib.tracker.readings import STATUS_KEY, Reading, is_lost_status
from KSTMixerLib.tracker.source import SourceState

_NO_TIMESTAMP = 0


class TransformSource:
    """A `FrameSource` in which every change of a node's transform to its parent is a reading.

    A tool is lost if its node does not change, holds the identity, or has a `TransformStatus`
    attribute other than OK when it changes. Frames are timed by arrival.
    """

    def __init__(self, scene: Scene, tool_names: Sequence[str]) -> None:
        self._scene = scene
        self._tool_names = tuple(tool_names)
        self._full_names = _map_truncated_names(self._tool_names)
        self._assembler = FrameAssembler(self._tool_names)
        self._observers: dict[Node, int] = {}
        self._modified_times: dict[Node, int] = {}
        self._last_received_s: dict[str, float] = {}
        self._pose_errors: dict[str, str] = {}
        self._start_s: float | None = None
        self._time_s = 0.0
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        self._scene_observers = [
            scene.AddObserver(event, self._update_observers) for event in events
        ]
        self._update_observers()

    @property
    def state(self) -> SourceState:
        names = tuple(dict.fromkeys(map(self._get_tool_name, self._observers)))
        connected = any(name in names for name in self._tool_names)
        return SourceState(
            connected, self._find_error_message(names) or "Following transform nodes.", names
        )

    def poll(self) -> list[Frame]:
        frames = []
        for group in self._assembler.pop_groups(time.perf_counter(), has_partial_message=False):
            if self._start_s is None:
                self._start_s = group.first.arrival_s
            self._time_s = max(self._time_s, group.first.arrival_s - self._start_s)
            frames.append(Frame(self._time_s, group.poses))
        return frames

    def close(self) -> None:
        for observer in self._scene_observers:
            self._scene.RemoveObserver(observer)
        self._scene_observers = []
        self._observe_nodes([])

    def _update_observers(self, *_event: object) -> None:
        if self._scene.IsBatchProcessing():
            return
        nodes = get_nodes_by_class(self._scene, "vtkMRMLTransformNode")
        self._observe_nodes([node for node in nodes if _is_tool_candidate(node)])

    def _observe_nodes(self, nodes: list[Node]) -> None:
        for node in set(self._observers).difference(nodes):
            node.RemoveObserver(self._observers.pop(node))
            del self._modified_times[node]
        for node in nodes:
            if node not in self._observers:
                self._observers[node] = node.AddObserver(
                    node.TransformModifiedEvent, self._read_node
                )
                self._modified_times[node] = _get_modified_time(node)

    def _read_node(self, node: Node, _event: str) -> None:
        # A node also forwards its parents' events, which are not readings.
        modified_time = _get_modified_time(node)
        if modified_time == self._modified_times[node] or not _is_tool_candidate(node):
            return
        self._modified_times[node] = modified_time
        name, now_s = self._get_tool_name(node), time.perf_counter()
        pose, self._pose_errors[name] = _read_pose(node)
        self._last_received_s[name] = now_s
        self._assembler.add_reading(Reading(name, pose, _NO_TIMESTAMP, now_s))

    def _get_tool_name(self, node: Node) -> str:
        name = node.GetName() or ""
        return self._full_names.get(name, name)

    def _find_error_message(self, names: tuple[str, ...]) -> str:
        if missing := [name for name in self._tool_names if name not in names]:
            if any(truncate_name(name) in names for name in missing):
                return f"Names collide when truncated to {NAME_BYTES} characters. Shorten them."
            return (
                f"No transform node is named {', '.join(missing)}. Start the module that creates "
                "it, or correct the name."
            )
        for name in self._tool_names:
            if pose_error := self._pose_errors.get(name):
                return (
                    f"The node {name} {pose_error}, so it counts as lost. "
                    "Check that the sensor is in range, and the module that updates the node."
                )
        cutoff_s = time.perf_counter() - ABSENT_TIMEOUT_S
        if idle := [
            name for name in self._tool_names if self._last_received_s.get(name, 0.0) < cutoff_s
        ]:
            return f"Nothing moves {', '.join(idle)}. Check the sensors and their connector."
        return ""


def _map_truncated_names(names: tuple[str, ...]) -> dict[str, str]:
    """Map OpenIGTLink's truncated names to the full `names`, omitting ambiguous ones."""
    truncated = [truncate_name(name) for name in names]
    return {
        key: name for key, name in zip(truncated, names, strict=True) if truncated.count(key) == 1
    }


def _is_tool_candidate(node: Node) -> bool:
    """Return False for KSTMixer's own nodes and for hidden ones, such as slice transforms."""
    return get_node_tag(node) is None and not node.GetHideFromEditors()


def _get_modified_time(node: Node) -> int:
    transform = node.GetTransformToParent()
    return 0 if transform is None else transform.GetMTime()


def _read_pose(node: Node) -> tuple[Floats | None, str]:
    """Return `(pose, "")`, or `(None, reason)` if the node's pose is invalid."""
    status = node.GetAttribute(STATUS_KEY) or node.GetAttribute(f"OpenIGTLink.{STATUS_KEY}")
    if is_lost_status(status):
        return None, f"has the {STATUS_KEY} {sanitize_name(status.encode())}"
    if not node.IsLinear():
        return None, "is not linear"
    pose = slicer.util.arrayFromTransformMatrix(node)
    elements = tuple(pose[:3].T.ravel().tolist())
    pose_error = "holds the identity" if elements == IDENTITY else find_pose_error(elements)
    return None if pose_error else pose, pose_error
