from dataclasses import replace

import numpy as np
import pytest
import slicer

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.anatomy.errors import LocatedError
from KSTMixerLib.anatomy.markers import distribute_markers_evenly
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.scene.colon_nodes import read_colon_nodes, show_colon_nodes, write_colon_nodes
from KSTMixerLib.scene.point_lists import get_or_create_point_list, read_points, write_points
from KSTMixerLib.scene.settings import Role
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.scene.node_helpers import add_transform

ROLES = (Role.CENTERLINE, Role.MARKERS, Role.SEGMENT_BOUNDARIES)
CONTROL_POINTS = np.array([[0.0, 0, 0], [0, 10, 100], [80, 20, 150], [200, 0, 160]])


def assert_same_colon(actual, colon):
    assert curves.project_points(colon.centerline, actual.centerline)[1].max() < 0.5
    assert actual.anus == pytest.approx(colon.anus, abs=0.01)
    assert actual.length_mm == pytest.approx(colon.length_mm, abs=1.0)
    assert actual.markers == pytest.approx(colon.markers, abs=0.1)
    assert actual.segment_ends_mm == pytest.approx(colon.segment_ends_mm, abs=1.0)
    assert np.interp(colon.arcs_mm, actual.arcs_mm, actual.radii_mm) == pytest.approx(
        colon.radii_mm, abs=1.0
    )
    assert actual.traced == colon.traced


def select_curve(store, points, class_name="vtkMRMLMarkupsCurveNode"):
    curve = store.scene.AddNewNodeByClass(class_name, "Mine")
    write_points(curve, [""] * len(points), points)
    store.set_node(Role.CENTERLINE, curve)
    return curve


@pytest.mark.parametrize("traced", [True, False])
def test_colon_round_trips_through_a_saved_scene(store, colon, reopen_scene, traced):
    assert read_colon_nodes(store) is None
    write_colon_nodes(store, replace(colon, traced=traced))
    reopen_scene()
    assert_same_colon(read_colon_nodes(store), replace(colon, traced=traced))
    length = store.get_node(Role.CENTERLINE).GetMeasurement("length").GetValue()
    assert length == pytest.approx(colon.length_mm, abs=1.0)


def test_a_curve_file_loaded_into_slicer_keeps_its_markers(store, colon, tmp_path):
    colon = distribute_markers_evenly(colon, 7)
    write_colon(colon, tmp_path / "colon.mrk.json")
    node_id = slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "colon.mrk.json"))
    store.set_node(Role.CENTERLINE, store.scene.GetNodeByID(node_id))
    assert_same_colon(read_colon_nodes(store), colon)


def test_writing_again_reuses_the_nodes(scene, store, colon):
    write_colon_nodes(store, colon)
    count = scene.GetNumberOfNodes()
    moved = colon.apply_transform(make_random_rigid_transform(0))
    write_colon_nodes(store, moved)
    assert scene.GetNumberOfNodes() == count
    assert_same_colon(read_colon_nodes(store), moved)


def test_parent_transform_moves_the_colon(scene, store, colon):
    write_colon_nodes(store, colon)
    parent = add_transform(scene, make_random_rigid_transform(0))
    for role in ROLES:
        store.get_node(role).SetAndObserveTransformNodeID(parent.GetID())
    assert_same_colon(
        read_colon_nodes(store), colon.apply_transform(make_random_rigid_transform(0))
    )


def test_edits_of_curve_markers_and_boundaries_are_read(store, colon):
    write_colon_nodes(store, colon)
    curve, markers, boundaries = map(store.get_node, ROLES)
    dragged = read_points(curve).positions[40] + [0, 6, 0]
    curve.SetNthControlPointPosition(40, *dragged)
    curve.RemoveNthControlPoint(70)
    markers.RemoveNthControlPoint(3)
    boundaries.SetNthControlPointPosition(0, *colon.interpolate_centerline(60.0))
    actual = read_colon_nodes(store)
    assert curves.project_points(actual.centerline, dragged)[1] < 1.0
    assert actual.markers == pytest.approx(np.delete(colon.markers, 3, axis=0))
    assert actual.segment_ends_mm[0] == pytest.approx(60.0, abs=0.5)
    assert actual.radii_mm.max() == pytest.approx(colon.radii_mm.max(), abs=0.5)


def test_out_of_order_boundary_is_rejected(store, colon):
    write_colon_nodes(store, colon)
    store.get_node(Role.SEGMENT_BOUNDARIES).SetNthControlPointPosition(0, *colon.centerline[-30])
    with pytest.raises(LocatedError, match="boundary"):
        read_colon_nodes(store)


def test_missing_boundary_is_reported_with_the_count(store, colon):
    write_colon_nodes(store, colon)
    store.get_node(Role.SEGMENT_BOUNDARIES).RemoveNthControlPoint(0)
    with pytest.raises(KSTMixerError, match="5 segment boundaries, not 4"):
        read_colon_nodes(store)


def test_user_curve_ignores_other_markers_and_is_not_overwritten(store, colon):
    write_colon_nodes(store, colon)
    curve = select_curve(store, CONTROL_POINTS)
    actual = read_colon_nodes(store)
    assert actual.length_mm == pytest.approx(curve.GetCurveLengthWorld(), abs=0.5)
    assert curves.project_points(actual.centerline, actual.markers)[1].max() < 0.01
    write_colon_nodes(store, colon)
    assert read_points(curve).positions == pytest.approx(CONTROL_POINTS)


def test_colon_ends_reverse_a_curve_drawn_from_the_cecum(store):
    select_curve(store, CONTROL_POINTS[::-1])
    write_points(
        get_or_create_point_list(store, Role.COLON_ENDS), ["Anus", "Cecum"], CONTROL_POINTS[[0, -1]]
    )
    assert read_colon_nodes(store).anus == pytest.approx(CONTROL_POINTS[0], abs=0.01)


@pytest.mark.parametrize(
    ("points", "class_name"),
    [
        (CONTROL_POINTS[:1], "vtkMRMLMarkupsCurveNode"),
        (CONTROL_POINTS, "vtkMRMLMarkupsClosedCurveNode"),
    ],
)
def test_closed_or_single_point_curve_is_rejected(store, points, class_name):
    select_curve(store, points, class_name)
    with pytest.raises(KSTMixerError, match="open curve"):
        read_colon_nodes(store)


def test_show_colon_nodes_hides_the_markups(store, colon):
    write_colon_nodes(store, colon)
    show_colon_nodes(store, False)
    assert not any(store.get_node(role).GetDisplayVisibility() for role in ROLES)


def test_user_markers_are_hidden_and_not_overwritten(store, colon):
    clicked = get_or_create_point_list(store, Role.MARKERS)
    write_points(clicked, list("ABC"), colon.markers[:3])
    write_colon_nodes(store, colon)
    assert read_points(clicked).labels == tuple("ABC")
    assert not clicked.GetDisplayVisibility()
    assert_same_colon(read_colon_nodes(store), colon)
