"""Nodes that KSTMixer owns, identified by a tag attribute that is saved with the scene."""

from typing import Any

type Node = Any
type Scene = Any

_TAG_ATTRIBUTE = "KSTMixer.Part"


def get_node_tag(node: Node | None) -> str | None:
    """Return the tag of a node that KSTMixer created, else None."""
    return None if node is None else node.GetAttribute(_TAG_ATTRIBUTE)


def get_nodes_by_class(scene: Scene, class_name: str) -> list[Node]:
    """Return the nodes of `class_name` in `scene`, which `slicer.util.getNodesByClass` ignores."""
    nodes = scene.GetNodesByClass(class_name)
    nodes.UnRegister(scene)  # The caller owns the returned collection.
    return list(nodes)


def has_user_data(scene: Scene) -> bool:
    """Return whether `scene` has storable nodes other than views and cameras."""
    nodes = get_nodes_by_class(scene, "vtkMRMLStorableNode")
    return any(
        node.GetSaveWithScene() and not node.GetHideFromEditors() and not node.GetSingletonTag()
        for node in nodes
    )


def add_owned_node(scene: Scene, class_name: str, tag: str) -> Node:
    node = scene.AddNewNodeByClass(class_name, tag)
    node.SetAttribute(_TAG_ATTRIBUTE, tag)
    return node


def find_owned_nodes(scene: Scene, class_name: str, tag: str) -> list[Node]:
    return [node for node in get_nodes_by_class(scene, class_name) if get_node_tag(node) == tag]


def get_or_create_owned_node(scene: Scene, class_name: str, tag: str) -> Node:
    """Return the only node with `tag`. A duplicate from an imported scene replaces older ones."""
    *older, newest = find_owned_nodes(scene, class_name, tag) or [
        add_owned_node(scene, class_name, tag)
    ]
    for node in older:
        remove_node(node)
    return newest


def remove_node(node: Node) -> None:
    """Remove a node with its display and storage nodes."""
    scene = node.GetScene()
    if scene is None:
        return
    dependents = [
        node.GetNthNodeReference(role, index)
        for role in ("display", "storage")
        for index in range(node.GetNumberOfNodeReferences(role))
    ]
    for member in (node, *dependents):
        if member is not None and member.GetScene() is not None:
            scene.RemoveNode(member)
