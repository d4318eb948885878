import re

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy

from KSTMixerLib.panel.self_test import run_self_test
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.scene.nodes import get_node_tag, get_nodes_by_class
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.transforms import get_world_matrix, write_matrix
from KSTMixerLib.standalone.scene_files import open_scene, save_scene
from Testing.demo_data import get_deep_frames
from Testing.panel import steps
from Testing.standalone import user


def get_tip_position(panel):
    return get_world_matrix(panel.logic.display.tip_to_ct_node)[:3, 3]


def assert_tip_moves(panel, tracker):
    before = get_tip_position(panel)
    tracker.play_recording(get_deep_frames())
    user.wait_until(lambda: np.linalg.norm(get_tip_position(panel) - before) > 20)


def get_displayed_models(scene):
    return [node for node in get_nodes_by_class(scene, "vtkMRMLModelNode") if get_node_tag(node)]


def test_the_self_test_passes(panel):
    run_self_test(panel.logic)


def test_the_demo_button_tracks_and_asks_before_it_closes_a_scene(colon_panel):
    with user.answer_dialogs("Cancel"):
        user.click_widget(colon_panel.ui.demo)
    assert colon_panel.logic.tracking is None
    assert colon_panel.logic.scene_state.model.value is not None
    with user.answer_dialogs("OK"):
        user.click_widget(colon_panel.ui.demo)
    steps.wait_for_status(colon_panel, "Tracking")
    assert "simulated" in colon_panel.ui.advice.text


def test_tracking_updates_without_user_input(colon_panel, tracker, scene):
    def read_point_bytes():
        arrays = [node.GetPolyData().GetPoints().GetData() for node in get_displayed_models(scene)]
        return [vtk_to_numpy(array).tobytes() for array in arrays]

    before = read_point_bytes()
    assert_tip_moves(colon_panel, tracker)
    assert sum(old != new for old, new in zip(before, read_point_bytes(), strict=True)) >= 3
    ui = colon_panel.navigation.ui
    assert "Connected" in ui.connection.text
    assert ui.sensors.text.count("\N{BLACK CIRCLE}") == len(tracker.tools)
    assert re.fullmatch(r".+, [\d,]+ ± \d+ mm", ui.tip.text)
    assert ui.rate.text.endswith(" Hz")
    assert int(ui.insertion.text.removesuffix(" mm").replace(",", "")) > 500


def test_tracking_continues_in_another_module(colon_panel, tracker):
    colon_panel.exit()
    assert_tip_moves(colon_panel, tracker)
    colon_panel.enter()


def test_an_unregistered_tracker_is_a_visible_state(colon_panel, create_tracker):
    tracker = create_tracker()
    tracker.set_frame(next(get_deep_frames().frames()))
    steps.connect_tracker(colon_panel, tracker)
    user.click_widget(colon_panel.navigation.ui.start)
    steps.wait_for_status(colon_panel, "Not registered")
    assert not colon_panel.navigation.ui.tip.enabled


def test_a_closed_connection_is_reported_and_tracking_resumes_by_itself(
    colon_panel, tracker, create_tracker
):
    tracker.close()
    steps.wait_for_status(colon_panel, "No data")
    user.wait_until(lambda: "Cannot connect" in colon_panel.navigation.ui.connection.text)
    create_tracker(port=tracker.port).set_frame(next(get_deep_frames().frames()))
    steps.wait_for_status(colon_panel, "Tracking")


def test_invalid_bytes_are_reported_and_tracking_continues(colon_panel, tracker):
    initial_text = colon_panel.navigation.ui.connection.text
    tracker.send_bytes(np.random.default_rng(0).bytes(999))
    user.wait_until(
        lambda: "OpenIGTLink" in colon_panel.navigation.ui.connection.text.replace(initial_text, "")
    )
    assert_tip_moves(colon_panel, tracker)


def test_a_sender_that_repeats_one_pose_is_not_live(colon_panel, tracker):
    tracker.noise_mm = 0.0
    steps.wait_for_status(colon_panel, "Frozen")


def test_slow_drawing_skips_to_the_newest_frame_and_the_recording_keeps_all(
    colon_panel, tracker, monkeypatch
):
    monkeypatch.setattr("KSTMixerLib.tracker.receiver.POLL_BUDGET_S", 10.0)  # For a loaded CPU.
    logic = colon_panel.logic
    user.click_widget(steps.expand_section(colon_panel.recording).record)
    logic.tick()
    sent_before, recorded_before = tracker.frames_sent, logic.recorder.writer.frame_count
    tracker.play_recording(get_deep_frames())
    for _ in range(60):  # No tick runs meanwhile, as during a slow draw.
        tracker.send_frame()
    logic.tick()
    newest = logic.tracking.newest.estimates
    assert len(newest) == tracker.frames_sent - sent_before == 60
    colon = logic.tracking.model.colon
    np.testing.assert_allclose(
        get_tip_position(colon_panel), colon.interpolate_centerline(newest.tip_arcs_mm[-1]), atol=1
    )
    logic.stop()
    assert len(read_recording(logic.recorder.last_path)) == recorded_before + 60


def test_deleted_nodes_are_recreated(colon_panel, tracker, scene):
    count = len(get_displayed_models(scene))
    for node in [*get_displayed_models(scene), colon_panel.logic.display.tip_to_ct_node]:
        scene.RemoveNode(node)
    steps.wait_for_refresh()
    assert_tip_moves(colon_panel, tracker)
    assert len(get_displayed_models(scene)) == count


def test_deleting_the_centerline_mid_stream_returns_to_its_step(colon_panel, tracker, scene):
    scene.RemoveNode(colon_panel.logic.store.get_node(Role.CENTERLINE))
    user.wait_until(lambda: colon_panel.ui.advice.text.startswith("Next"))
    assert colon_panel.logic.tracking is None


def test_a_scene_can_be_saved_loaded_and_closed_mid_stream(colon_panel, tracker, scene, tmp_path):
    user.click_widget(steps.expand_section(colon_panel.recording).record)
    steps.wait_for_refresh()
    save_scene(tmp_path / "scene.mrb")
    count = len(get_displayed_models(scene))
    open_scene(tmp_path / "scene.mrb")
    user.wait_until(lambda: "press Start" in colon_panel.ui.advice.text)
    assert len(read_recording(colon_panel.logic.recorder.last_path)) > 0

    user.click_widget(colon_panel.navigation.ui.start)
    steps.wait_for_status(colon_panel, "Tracking")
    assert len(get_displayed_models(scene)) == count
    scene.Clear(False)
    steps.wait_for_refresh()
    assert colon_panel.logic.live_source is None
    assert not get_displayed_models(scene)


def test_transform_nodes_in_the_scene_can_be_the_tracker(colon_panel, scene):
    user.select_item(steps.expand_section(colon_panel.tracker).input, "Transforms in the scene")
    user.select_item(steps.expand_section(colon_panel.registration).coordinates, "Already the CT's")
    user.click_widget(colon_panel.navigation.ui.start)
    names = get_deep_frames().header.tool_names
    nodes = {name: scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name) for name in names}
    for frame in get_deep_frames(20).frames():
        for name, pose in frame.poses.items():
            write_matrix(nodes[name], pose)
        user.process_events_for(0.03)
    assert colon_panel.logic.tracking.insertion_mm > 500


def test_the_display_options_are_saved_with_the_scene(colon_panel, tracker, tmp_path):
    ui = steps.expand_section(colon_panel.navigation, "view")
    assert "simulated" in ui.show_radii.text
    for check_box in (ui.show_radii, ui.show_follow_tip, ui.show_endoscope):
        user.click_widget(check_box)
    assert_tip_moves(colon_panel, tracker)
    save_scene(tmp_path / "scene.mrb")
    user.click_widget(ui.show_radii)
    open_scene(tmp_path / "scene.mrb")
    user.wait_until(lambda: ui.show_radii.checked)


def test_closing_the_scene_from_another_module_ends_the_display(colon_panel, tracker, scene):
    colon_panel.exit()
    scene.Clear(False)
    user.wait_until(lambda: colon_panel.logic.display.tip_to_ct_node is None, timeout_s=5)
    assert colon_panel.logic.tracking is None
