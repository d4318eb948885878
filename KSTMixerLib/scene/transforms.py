"""Reads and writes the 4 x 4 matrices of transform nodes."""

import numpy as np
import slicer

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import require_rigid_transform
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.settings import Role, SettingsStore

TRANSFORM_CLASS = "vtkMRMLLinearTransformNode"


def get_world_matrix(node: Node | None) -> Floats:
    """Return node_to_world, including all parents of `node`; the identity for None."""
    if node is None:
        return np.eye(4)
    if not node.IsTransformToWorldLinear():
        raise KSTMixerError(
            f"The transform {node.GetName()} is not linear. Choose a linear one, or harden it "
            "in the Data module."
        )
    return slicer.util.arrayFromTransformMatrix(node, toWorld=True)


def read_rigid_matrix(node: Node) -> Floats:
    """Return node_to_world. Raise KSTMixerError if it is not rigid."""
    matrix = get_world_matrix(node)
    require_rigid_transform(matrix, f"The transform {node.GetName()}")
    return matrix


def write_matrix(node: Node, to_parent: Floats) -> None:
    slicer.util.updateTransformMatrixFromArray(node, to_parent)


def store_transform(store: SettingsStore, role: Role, name: str, to_world: Floats) -> Node:
    """Write `to_world` to the output node `name`, select that for `role`, and return it."""
    node = store.get_output_node(role, TRANSFORM_CLASS, name)
    node.SetAndObserveTransformNodeID(None)
    write_matrix(node, to_world)
    store.set_node(role, node)
    return node
