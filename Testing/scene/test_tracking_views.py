"""Tests of the rendered pixels and the cameras of the views."""

import numpy as np
import pytest
from PySide6.QtGui import QImage

from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.tracking_display import TrackingDisplay
from Testing.scene.node_helpers import is_shown_in_3d


@pytest.fixture
def views(application, tracking_display):
    tracking_display.reset_views()
    return application.window.views


@pytest.fixture
def zero_displacements(colon):
    return np.zeros((len(colon.station_arcs_mm), 3))


def read_pixels(view):
    """Render `view`, and return its RGB pixels (height, width, 3), bottom row first."""
    view.render_frame()
    image = view.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits(), dtype=int).reshape(image.height(), -1, 4)[::-1, :, :3]


def find_colored_pixels(image):
    return np.ptp(image, axis=-1) > 60


def get_camera_parameters(views):
    camera = views.three_d.renderer.GetActiveCamera()
    return np.array([*camera.GetPosition(), *camera.GetViewUp(), camera.GetViewAngle()])


def test_reset_fits_the_colon_from_anterior(views, colon):
    renderer = views.three_d.renderer
    camera = renderer.GetActiveCamera()
    to_view = camera.GetCompositeProjectionTransformMatrix(renderer.GetTiledAspectRatio(), -1, 1)
    projected = np.array([to_view.MultiplyPoint([*point, 1.0]) for point in colon.centerline])
    assert 0.55 < np.abs(projected[:, :2] / projected[:, 3:]).max() < 0.9
    assert camera.GetDirectionOfProjection() == pytest.approx((0, -1, 0))
    assert views.slices["Green"].node.GetSliceVisible()


def test_reset_fits_the_colon_in_a_slice_view_without_a_volume(views, colon):
    extent_mm = np.ptp(colon.centerline, axis=0)[[0, 2]]
    assert 0.6 < (extent_mm / views.slices["Green"].node.GetFieldOfView()[:2]).max() < 0.8


def test_every_view_renders_a_new_estimate(views, zero_displacements, tracking_display):
    for view in (views.three_d, *views.slices.values()):
        tracking_display.draw_frame(displacements=zero_displacements)
        before = find_colored_pixels(read_pixels(view))
        tracking_display.draw_frame(displacements=zero_displacements + 15.0)
        assert view.dirty
        assert (find_colored_pixels(read_pixels(view)) & ~before).sum() > 200


def test_unreliable_estimate_is_gray_with_a_caption(views, zero_displacements, tracking_display):
    def count_caption_and_colon_pixels():
        colored = find_colored_pixels(read_pixels(views.three_d))
        return colored[-45:].sum(), colored[len(colored) // 3 : -45].sum()

    tracking_display.draw_frame(
        displacements=zero_displacements, status_message="Tip lost: check $\\sensor{$ 1"
    )
    caption, body = count_caption_and_colon_pixels()
    assert caption > 100
    assert body == 0
    tracking_display.draw_frame(displacements=zero_displacements)
    caption, body = count_caption_and_colon_pixels()
    assert caption == 0
    assert body > 1000


def test_follow_tip_option_moves_the_slices(views, colon, zero_displacements, tracking_display):
    tracking_display.draw_frame(displacements=zero_displacements, tip_arc_mm=100.0)
    axial = views.slices["Red"].node
    heights = colon.centerline[:, 2]
    assert axial.GetSliceOffset() == pytest.approx((heights.min() + heights.max()) / 2)
    tracking_display.set_options(DisplayOptions(follow_tip=True))
    tracking_display.draw_frame(displacements=zero_displacements, tip_arc_mm=500.0)
    assert axial.GetSliceOffset() == pytest.approx(colon.interpolate_centerline(500.0)[2], abs=2.2)


def test_endoscope_shows_the_lit_wall_and_restores_the_camera(
    scene, views, colon, zero_displacements, tracking_display
):
    tracking_display.draw_frame(displacements=zero_displacements, tip_arc_mm=500.0)
    outside_camera, outside_image = get_camera_parameters(views), read_pixels(views.three_d)
    tracking_display.set_options(DisplayOptions(endoscope=True))
    assert get_camera_parameters(views)[:3] == pytest.approx(
        colon.interpolate_centerline(500.0), abs=0.2
    )
    inside = read_pixels(views.three_d)
    assert (inside[..., 0] > inside[..., 2]).mean() > 0.99
    assert inside[..., 0].mean() > 100
    assert not is_shown_in_3d(scene, "Deformed centerline")
    tracking_display.set_options(DisplayOptions())
    assert get_camera_parameters(views) == pytest.approx(outside_camera)
    assert np.abs(read_pixels(views.three_d) - outside_image).mean() < 0.1


def test_scene_saved_in_endoscope_mode_restores_the_camera(
    scene, views, colon, tracking_display, reopen_scene
):
    outside_camera = get_camera_parameters(views)
    tracking_display.set_options(DisplayOptions(endoscope=True))
    reopen_scene()
    TrackingDisplay(scene).set_colon(colon)
    assert get_camera_parameters(views) == pytest.approx(outside_camera)
