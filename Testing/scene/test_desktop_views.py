"""Drawing under the desktop application's defaults, view order and render scheduling."""

from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from vtkmodules.vtkRenderingCore import vtkRenderer, vtkRenderWindow

from KSTMixerLib.scene.three_d_view import get_first_view
from Testing.scene.node_helpers import get_display_node


def test_displacement_replaces_the_default_color_table_and_range(scene, tracking_display):
    display = get_display_node(scene, "Deformed centerline")
    other = scene.AddNewNodeByClass("vtkMRMLModelNode")
    other.SetAndObservePolyData(display.GetDisplayableNode().GetPolyData())
    other.CreateDefaultDisplayNodes()
    assert other.GetDisplayNode().GetColorNode().GetName() == "Viridis"
    assert display.GetColorNode().GetName() == "Displacement colours"
    assert display.GetScalarRange() == (0, 60)


def test_a_color_table_and_range_chosen_by_the_user_are_kept(scene, tracking_display, colon):
    display = get_display_node(scene, "Deformed centerline")
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeRainbow")
    display.SetScalarRange(0, 25)
    tracking_display.set_colon(colon)
    assert (display.GetColorNode().GetName(), display.GetScalarRange()) == ("Rainbow", (0, 25))


def test_a_hidden_second_view_is_not_used(application, monkeypatch):
    hidden = SimpleNamespace(node=slicer.vtkMRMLViewNode(), render_window=vtkRenderWindow())
    hidden.node.SetName("View2")
    hidden.render_window.AddRenderer(vtkRenderer())
    layout, visible = slicer.app.layoutManager(), application.window.views.three_d
    monkeypatch.setattr(slicer.app, "_layout_manager", type(layout)([visible, hidden]))
    assert slicer.app.layoutManager().threeDWidget(0).threeDView().mrmlViewNode() is hidden.node
    assert get_first_view().mrmlViewNode() is visible.node


@pytest.mark.parametrize("status_message", [None, "No data"])
def test_no_render_occurs_between_node_updates(
    application, tracking_display, colon, monkeypatch, status_message
):
    view = application.window.views.three_d
    view.render_frame()
    monkeypatch.setattr(view, "max_render_delay_s", 0.0)
    frame_count = view.rendered_frame_count
    tracking_display.draw_frame(
        colon.markers + 5,
        colon.centerline[:50],
        200.0,
        status_message=status_message,
        displacements=np.full((len(colon.station_arcs_mm), 3), 5.0),
    )
    assert view.rendered_frame_count == frame_count
    view.request_render()
    assert view.rendered_frame_count == frame_count + 1
