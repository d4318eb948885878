import numpy as np
import pytest
import slicer

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.anatomy.markers import assign_clicked_markers
from KSTMixerLib.anatomy.surface import make_tube_surface
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import make_rigid_transform, transform_points
from KSTMixerLib.scene.colon_nodes import read_colon_nodes, write_colon_nodes
from KSTMixerLib.scene.point_lists import read_points
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.surface_node import read_surface_node, write_surface_node
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.scene.node_helpers import add_transform

SHIFT = make_rigid_transform(np.eye(3), np.array([0.0, 0, 20]))


@pytest.fixture
def wall_colon(colon):
    return assign_clicked_markers(colon, colon.markers + np.array([0, 12, 0]))


def harden_transform(node, matrix):
    node.SetAndObserveTransformNodeID(add_transform(node.GetScene(), matrix).GetID())
    node.HardenTransform()


def assert_markers_moved(store, colon, matrix):
    expected = transform_points(matrix, colon.markers)
    np.testing.assert_allclose(read_colon_nodes(store).markers, expected, atol=0.5)


@pytest.mark.parametrize("matrix", [SHIFT, make_random_rigid_transform(0)])
def test_markers_and_boundaries_follow_a_hardened_curve(store, wall_colon, reopen_scene, matrix):
    write_colon_nodes(store, wall_colon)
    harden_transform(store.get_node(Role.CENTERLINE), matrix)
    reopen_scene()
    assert_markers_moved(store, wall_colon, matrix)
    colon = read_colon_nodes(store)
    np.testing.assert_allclose(colon.segment_ends_mm, wall_colon.segment_ends_mm, atol=1)
    np.testing.assert_allclose(read_points(store.get_node(Role.MARKERS)).positions, colon.markers)


def test_a_transform_applied_to_one_node_at_a_time_moves_markers_once(scene, store, wall_colon):
    write_colon_nodes(store, wall_colon)
    parent = add_transform(scene, SHIFT)
    nodes = [store.get_node(Role.CENTERLINE), store.get_node(Role.MARKERS)]
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())
        assert_markers_moved(store, wall_colon, SHIFT)
    for node in nodes:
        node.HardenTransform()
        assert_markers_moved(store, wall_colon, SHIFT)


@pytest.mark.parametrize("matrix", [np.eye(4), SHIFT, make_random_rigid_transform(1)])
def test_markers_of_a_curve_file_follow_a_motion_but_not_an_edit(
    store, wall_colon, tmp_path, matrix
):
    write_colon(wall_colon, tmp_path / "colon.mrk.json")
    node_id = slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "colon.mrk.json"))
    curve = store.scene.GetNodeByID(node_id)
    store.set_node(Role.CENTERLINE, curve)
    curve.SetNthControlPointPosition(100, *(read_points(curve).positions[100] + 6))
    harden_transform(curve, matrix)
    assert_markers_moved(store, wall_colon, matrix)


def test_markers_follow_a_drag_in_small_steps(store, wall_colon):
    write_colon_nodes(store, wall_colon)
    step = make_rigid_transform(np.eye(3), np.array([0.3, 0, 0]))
    for count in range(1, 5):
        harden_transform(store.get_node(Role.CENTERLINE), step)
        assert_markers_moved(store, wall_colon, np.linalg.matrix_power(step, count))


def test_a_curve_scaled_without_its_markers_is_rejected(store, wall_colon):
    write_colon_nodes(store, wall_colon)
    harden_transform(store.get_node(Role.CENTERLINE), np.diag([1.05, 1.05, 1.05, 1]))
    with pytest.raises(KSTMixerError, match="without Colon markers"):
        read_colon_nodes(store)


def write_colon_with_wall(store, colon):
    write_surface_node(store, make_tube_surface(colon))
    write_colon_nodes(store, colon)


def assert_wall_moved(store, colon, matrix):
    expected = transform_points(matrix, make_tube_surface(colon).vertices)
    surface = read_surface_node(store, read_colon_nodes(store))
    np.testing.assert_allclose(surface.vertices, expected, atol=0.1)


@pytest.mark.parametrize("matrix", [SHIFT, make_random_rigid_transform(0)])
def test_wall_follows_a_hardened_curve(store, colon, reopen_scene, matrix):
    write_colon_with_wall(store, colon)
    harden_transform(store.get_node(Role.CENTERLINE), matrix)
    reopen_scene()
    assert_wall_moved(store, colon, matrix)
    reopen_scene()
    assert_wall_moved(store, colon, matrix)


def test_a_transform_applied_to_curve_and_wall_moves_the_wall_once(scene, store, colon):
    write_colon_with_wall(store, colon)
    parent = add_transform(scene, SHIFT)
    nodes = [store.get_node(Role.CENTERLINE), store.get_node(Role.SURFACE)]
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())
        assert_wall_moved(store, colon, SHIFT)
    for node in nodes:
        node.HardenTransform()
        assert_wall_moved(store, colon, SHIFT)


def test_rewriting_colon_and_wall_does_not_move_the_wall_again(store, colon):
    write_colon_with_wall(store, colon)
    write_colon_with_wall(store, colon.apply_transform(SHIFT))
    assert_wall_moved(store, colon.apply_transform(SHIFT), np.eye(4))


def test_wall_of_a_scaled_curve_is_not_used(store, colon):
    write_colon_with_wall(store, colon)
    for role in (Role.CENTERLINE, Role.MARKERS, Role.SEGMENT_BOUNDARIES):
        harden_transform(store.get_node(role), np.diag([1.05, 1.05, 1.05, 1]))
    assert read_surface_node(store, read_colon_nodes(store)) is None
