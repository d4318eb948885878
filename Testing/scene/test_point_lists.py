import numpy as np
import pytest

from KSTMixerLib.scene.point_lists import (
    get_or_create_point_list,
    hide_error_position,
    read_points,
    show_error_position,
    start_placing,
    stop_placing,
    write_points,
)
from KSTMixerLib.scene.settings import Role
from Testing.standalone import user


def test_clicks_add_labeled_points_until_placing_stops(application, scene, store):
    targets, axial = (
        get_or_create_point_list(store, Role.TARGETS),
        application.window.views.slices["Red"],
    )
    clicks = np.array([[10.0, 20, 0], [-30, 5, 0], [40, -40, 0]])
    start_placing(targets, keep_placing=True)
    user.click_in_slice(axial, clicks[0])
    user.click_in_slice(axial, clicks[1])
    stop_placing(scene)
    user.click_in_slice(axial, clicks[2])
    points = read_points(get_or_create_point_list(store, Role.TARGETS))
    assert points.labels == ("Target 1", "Target 2")
    assert points.positions == pytest.approx(clicks[:2], abs=2.0)


def test_undefined_points_are_not_read(store):
    node = get_or_create_point_list(store, Role.LANDMARKS)
    write_points(node, ["a", "b"], np.array([[1.0, 2, 3], [4, 5, 6]]))
    node.UnsetNthControlPointPosition(0)
    assert read_points(node).labels == ("b",)
    assert read_points(node).positions.tolist() == [[4, 5, 6]]


def test_latest_error_position_is_marked_and_centered_in_slices(application, scene):
    show_error_position(scene, np.zeros(3), "Leak")
    show_error_position(scene, np.array([10.0, 20, 30]), "Collapsed")
    assert read_points(scene.GetFirstNodeByName("Problem")).labels == ("Collapsed",)
    assert application.window.views.slices["Red"].node.GetSliceOffset() == pytest.approx(30)
    hide_error_position(scene)
    assert scene.GetFirstNodeByName("Problem") is None
