"""Substitute for Slicer's node selector."""

from typing import Any

from PySide6.QtCore import Property, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QSizePolicy, QWidget


def _make_option_property(name: str, value_type: Any) -> Any:
    """Return a Qt property `name` whose setter rebuilds the node list."""

    def set_option(box: "qMRMLNodeComboBox", value: Any) -> None:
        box._options[name] = value
        box._refresh_nodes()

    return Property(value_type, lambda box: box._options[name], set_option)


class qMRMLNodeComboBox(QWidget):
    """Lists nodes. `addEnabled` and `removeEnabled` are accepted but have no effect."""

    nodeActivated = Signal(object)

    nodeTypes = _make_option_property("nodeTypes", "QStringList")
    noneEnabled = _make_option_property("noneEnabled", bool)
    noneDisplay = _make_option_property("noneDisplay", str)
    addEnabled = _make_option_property("addEnabled", bool)
    removeEnabled = _make_option_property("removeEnabled", bool)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._options: dict[str, Any] = {
            "nodeTypes": [],
            "noneEnabled": False,
            "noneDisplay": "None",
            "addEnabled": True,
            "removeEnabled": True,
        }
        self._scene: Any = None
        self._node: Any = None
        self._nodes: list[Any] = []
        self._items: list[Any] = []
        self._names: list[str] = []
        self._observations: list[tuple[Any, int]] = []
        self._box = QComboBox()
        self._box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._box.activated.connect(lambda row: self._select_node(self._items[row]))
        self._box.activated.connect(lambda row: self.nodeActivated.emit(self._node))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFocusProxy(self._box)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self._box)
        observations = self._observations
        self.destroyed.connect(lambda: _remove_observers(observations))

    def setMRMLScene(self, scene: Any) -> None:
        self._scene = scene
        self._refresh_nodes()

    def currentNode(self) -> Any:
        return self._node

    def setCurrentNode(self, node: Any) -> None:
        """Select `node` and emit `nodeActivated`, as Slicer's simulated key press does."""
        previous = self._node
        self._select_node(node)
        if self._node is not None and self._node is not previous:
            self.nodeActivated.emit(node)

    def _select_node(self, node: Any) -> None:
        self._node = node = node if node in self._items else None
        self._box.setCurrentIndex(self._items.index(node) if node in self._items else -1)

    def _refresh_nodes(self, *_event: Any) -> None:
        scene = self._scene
        self._nodes = [
            node for node in (scene.GetNodes() if scene else ()) if self._matches_node_types(node)
        ]
        _remove_observers(self._observations)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent) if scene else ():
            self._observations.append((scene, scene.AddObserver(event, self._refresh_nodes)))
        for node in self._nodes:
            self._observations.append((node, node.AddObserver("ModifiedEvent", self._update_items)))
        self._update_items()

    def _update_items(self, *_event: Any) -> None:
        visible_nodes = [node for node in self._nodes if not node.GetHideFromEditors()]
        items = [None, *visible_nodes] if self._options["noneEnabled"] else visible_nodes
        names = [node.GetName() if node else self._options["noneDisplay"] for node in items]
        if (items, names) == (self._items, self._names):
            return
        # As in Slicer, removing the selected node selects its neighbor, not None.
        row = min(max(self._box.currentIndex(), 0), len(items) - 1)
        neighbor = items[row] if items else None
        self._items, self._names = items, names
        self._box.clear()
        self._box.addItems(names)
        self._select_node(self._node if self._node in items else neighbor)

    def _matches_node_types(self, node: Any) -> bool:
        return any(map(node.IsA, self._options["nodeTypes"]))


def _remove_observers(observations: list[tuple[Any, int]]) -> None:
    while observations:
        subject, tag = observations.pop()
        subject.RemoveObserver(tag)
