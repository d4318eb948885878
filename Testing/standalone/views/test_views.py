import numpy as np
import pytest
import slicer
from PySide6.QtWidgets import QSlider, QToolButton
from vtkmodules.vtkFiltersSources import vtkSphereSource

from KSTMixerLib.standalone.scene_files import open_ct
from Testing.standalone import user


@pytest.fixture
def views(application, scene, ct_path):
    views = application.window.views
    user.wait_until(lambda: views.three_d.rendered_frame_count)
    open_ct(ct_path)
    views.three_d.node.SetAxisLabelsVisible(False)
    wait_for_render(views)
    return views


def wait_for_render(views):
    user.wait_until(lambda: not any(v.dirty for v in (views.three_d, *views.slices.values())))


def read_center_color(view):
    user.wait_until(lambda: not view.dirty)
    return view.grab().toImage().pixelColor(view.rect().center()).getRgb()[:3]


def add_red_sphere(center=(0, 0, 0)):
    sphere = vtkSphereSource(radius=30, center=center)
    sphere.Update()
    display = slicer.modules.models.logic().AddModel(sphere.GetOutput()).GetDisplayNode()
    display.SetColor(1, 0, 0)
    return display


def test_slice_views_show_the_ct_until_the_scene_is_closed(views, scene):
    gray = 204  # 1000 HU in the window from -1000 to 1500 HU.
    assert [read_center_color(view) for view in views.slices.values()] == [(gray,) * 3] * 3
    scene.Clear(False)
    assert read_center_color(views.slices["Red"]) == (0, 0, 0)
    assert [v.node.GetOrientation() for v in views.slices.values()] == [
        "Axial",
        "Coronal",
        "Sagittal",
    ]


def test_the_center_button_makes_a_distant_model_visible(views):
    views.three_d.node.SetBoxVisible(False)
    add_red_sphere((900, 0, 900))
    assert read_center_color(views.three_d)[2] > 100
    user.click_widget(views.findChild(QToolButton))
    red, green, blue = read_center_color(views.three_d)
    assert red > 150 > 20 > green + blue


def test_volume_rendering_is_drawn(views, scene):
    views.three_d.node.SetBoxVisible(False)
    background = read_center_color(views.three_d)
    volume = scene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode")
    logic = slicer.modules.volumerendering.logic()
    logic.CreateDefaultVolumeRenderingNodes(volume).SetVisibility(True)
    views.draw_dirty_views()
    views.three_d.center_camera()
    assert np.abs(np.subtract(read_center_color(views.three_d), background)).max() > 30


def test_many_changes_render_only_the_changed_view_once(views):
    display = add_red_sphere()
    wait_for_render(views)
    all_views = [views.three_d, *views.slices.values()]
    before = np.array([view.rendered_frame_count for view in all_views])
    for shade in np.linspace(0, 1, 20):
        views.three_d.node.SetBackgroundColor(shade, 0, 0)
    wait_for_render(views)
    assert list([view.rendered_frame_count for view in all_views] - before) == [1, 0, 0, 0]
    display.SetVisibility2D(True)
    assert views.slices["Red"].dirty


def test_drag_rotates_the_camera_and_wheel_zooms(views):
    camera = views.three_d.renderer.GetActiveCamera()
    direction, distance = camera.GetDirectionOfProjection(), camera.GetDistance()
    user.drag_mouse(views.three_d, (200, 200), (300, 200))
    assert np.dot(camera.GetDirectionOfProjection(), direction) < 0.99
    user.turn_wheel(views.three_d, 2)
    assert camera.GetDistance() < 0.9 * distance


def test_the_wheel_and_the_slider_step_through_slices(views):
    view = views.slices["Red"]
    slider = view.parent().findChild(QSlider)
    offset, index = view.logic.GetSliceOffset(), slider.value()
    user.turn_wheel(view, 3)
    assert view.logic.GetSliceOffset() == pytest.approx(offset + 6)
    assert slider.value() == index + 3
    user.drag_mouse(slider, (slider.width() * (index + 3) // 39, slider.height() // 2), (1, 1))
    assert view.logic.GetSliceOffset() == pytest.approx(0)


@pytest.mark.parametrize("name", ["Red", "Green", "Yellow"])
def test_click_places_a_point_at_the_mouse_position(views, scene, name):
    points = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(points.GetClassName())
    logic.GetSelectionNode().SetActivePlaceNodeID(points.GetID())
    logic.GetInteractionNode().SwitchToSinglePlaceMode()
    user.click_in_slice(views.slices[name], (-20, -50, 30))
    assert points.GetNumberOfDefinedControlPoints() == 1
    assert tuple(points.GetNthControlPointPosition(0)) == pytest.approx((-20, -50, 30), abs=0.5)
