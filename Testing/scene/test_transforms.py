import numpy as np
import pytest
from vtkmodules.vtkCommonTransforms import vtkThinPlateSplineTransform

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.transforms import read_rigid_matrix, store_transform
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.scene.node_helpers import add_transform


def test_matrix_includes_parent_transforms(scene):
    parent, child = (
        add_transform(scene, make_random_rigid_transform(1)),
        add_transform(scene, make_random_rigid_transform(2)),
    )
    child.SetAndObserveTransformNodeID(parent.GetID())
    assert read_rigid_matrix(child) == pytest.approx(
        make_random_rigid_transform(1) @ make_random_rigid_transform(2)
    )


@pytest.mark.parametrize(
    ("diagonal", "expected_message"), [((2, 2, 2), "scales"), ((-1, 1, 1), "mirrors")]
)
def test_non_rigid_transform_is_rejected(scene, diagonal, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        read_rigid_matrix(add_transform(scene, np.diag([*diagonal, 1.0])))


def test_nonlinear_transform_is_rejected(scene):
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(vtkThinPlateSplineTransform())
    with pytest.raises(KSTMixerError, match="not linear"):
        read_rigid_matrix(node)


def test_store_transform_reuses_its_node_and_keeps_the_user_node(scene, store, reopen_scene):
    user_node = add_transform(scene, make_random_rigid_transform(1))
    store.set_node(Role.REGISTRATION, user_node)
    first = store_transform(store, Role.REGISTRATION, "TrackerToCT", make_random_rigid_transform(2))
    assert (
        store_transform(store, Role.REGISTRATION, "TrackerToCT", make_random_rigid_transform(3))
        is first
    )
    assert read_rigid_matrix(user_node) == pytest.approx(make_random_rigid_transform(1))
    reopen_scene()
    assert read_rigid_matrix(store.get_node(Role.REGISTRATION)) == pytest.approx(
        make_random_rigid_transform(3)
    )
