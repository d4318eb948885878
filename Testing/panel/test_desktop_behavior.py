"""The panel under the desktop application's widgets, dialogs and scene loading."""

from types import SimpleNamespace

import numpy as np
import pytest

from KSTMixerLib.logic.live_source import BufferedFrameSource
from KSTMixerLib.panel import preferences
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.scene.settings import InputKind, Role, Settings
from KSTMixerLib.scene.three_d_view import get_camera_node
from KSTMixerLib.scene.transforms import store_transform, write_matrix
from KSTMixerLib.standalone.scene_files import open_scene, save_scene
from Testing.demo_data import load_demo_model
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user


def test_an_erased_path_restores_the_default(colon_panel):
    field = steps.expand_section(colon_panel.model, "options").python
    user.type_text(field, "/a")
    assert preferences.get_training_python() == "/a"
    user.type_text(field, "")
    assert preferences.get_training_python() == ""


def test_opening_the_save_dialog_does_not_restart_tracking(colon_panel, tracker, tmp_path):
    logic = colon_panel.logic
    node = store_transform(logic.store, Role.REGISTRATION, "TrackerToCT", np.eye(4))
    user.select_item(
        steps.expand_section(colon_panel.registration).coordinates,
        user.list_items(colon_panel.registration.ui.coordinates)[1],
    )
    tracking = logic.tracking
    logic.record(tmp_path / "run.csv")
    user.wait_until(lambda: logic.recorder.writer.frame_count)
    node.AddDefaultStorageNode()  # As File > Save does for every storable node.
    node.SetName("Renamed")
    logic.refresh()
    assert logic.tracking is tracking
    assert not read_recording(tmp_path / "run.csv").events
    write_matrix(node, make_random_rigid_transform(0))
    logic.refresh()
    assert logic.tracking is not tracking


def test_the_slice_is_shown_in_3d_only_with_a_ct_volume(colon_panel, scene):
    coronal_slice = scene.GetNodeByID("vtkMRMLSliceNodeGreen")
    assert not coronal_slice.GetSliceVisible()
    colon_panel.start_demo()
    assert coronal_slice.GetSliceVisible()


def test_an_error_is_also_shown_in_the_status_bar(application, panel):
    panel.run_action(panel.logic.start)
    assert "needs a colon" in application.window.statusBar().currentMessage()
    panel.run_action(panel.logic.stop)
    assert application.window.statusBar().currentMessage() == ""


def test_the_demo_frames_its_colon_and_ends_when_a_scene_is_merged(colon_panel, scene, tmp_path):
    save_scene(tmp_path / "scene.mrb")
    colon_panel.start_demo()
    centerline = load_demo_model().colon.centerline
    center = (centerline.min(axis=0) + centerline.max(axis=0)) / 2
    np.testing.assert_allclose(get_camera_node().GetCamera().GetFocalPoint(), center, atol=15)

    state = colon_panel.logic.scene_state
    demo_port = state.settings.port
    state.change_settings(input_kind=InputKind.SCENE)
    assert not colon_panel.logic.is_stream_simulated
    state.change_settings(input_kind=InputKind.CONNECT)
    assert colon_panel.logic.is_stream_simulated

    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)  # The desktop does not clear.
    steps.wait_for_refresh()
    assert (colon_panel.ui.demo.text, colon_panel.logic.live_source) == ("Try the demo", None)
    assert state.settings.port != demo_port
    assert state.targets.value.labels == ()
    assert state.model.value is not None


@pytest.mark.parametrize("batch_sizes", [(40, 20), (60,), (1,) * 10])
def test_the_rate_does_not_depend_on_how_frames_are_polled(scene, batch_sizes):
    source = BufferedFrameSource(scene, Settings(input_kind=InputKind.SCENE))
    source.source.close()
    frames = (Frame(index / 30, {}) for index in range(sum(batch_sizes)))
    batches = ([next(frames) for _ in range(size)] for size in batch_sizes)
    source.source = SimpleNamespace(poll=lambda: next(batches))
    for _ in batch_sizes:
        source.poll()
    assert source.rate_hz == pytest.approx(30)


def test_a_scene_saved_while_tracking_reopens_with_its_handles(colon_panel, tracker, tmp_path):
    store = colon_panel.logic.store
    assert not store.get_node(Role.CENTERLINE).GetDisplayVisibility()
    save_scene(tmp_path / "scene.mrb")
    colon_panel.logic.stop()
    open_scene(tmp_path / "scene.mrb")
    colon_panel.logic.refresh()
    assert all(
        store.get_node(role).GetDisplayVisibility() for role in (Role.CENTERLINE, Role.MARKERS)
    )


def test_saved_slice_nodes_have_the_desktops_view_colors(panel, scene):
    node = scene.GetNodeByID("vtkMRMLSliceNodeRed")
    assert node.GetLayoutLabel() == "R"
    assert node.GetLayoutColor() == pytest.approx(node.GetRedColor(), abs=1e-5)
