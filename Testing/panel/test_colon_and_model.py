import sys

import numpy as np
import pytest

from KSTMixerLib.base.dependencies import OptionalDependency
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import make_rigid_transform
from KSTMixerLib.panel import dependencies, preferences
from KSTMixerLib.recording.files import write_recording
from KSTMixerLib.scene.colon_nodes import write_colon_nodes
from KSTMixerLib.scene.point_lists import read_points
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.transforms import write_matrix
from KSTMixerLib.scene.volumes import add_volume_node
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from Testing.demo_data import MODEL_PATH, load_demo_model, simulate_held_out_run
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user


def test_a_click_outside_the_lumen_is_reported_with_its_position(application, panel, scene):
    colon = load_demo_model().colon
    add_volume_node(scene, make_synthetic_ct(colon), "CT")
    steps.wait_for_refresh()
    user.click_widget(panel.colon.ui.clickEnds)
    in_tissue = np.array([0.0, 0, 340])
    for position in (colon.interpolate_centerline(5.0), in_tissue):
        user.click_in_slice(application.window.views.slices["Green"], position)
    steps.wait_for_job(panel)
    assert "cecum" in steps.get_message(panel)
    assert np.allclose(
        read_points(scene.GetFirstNodeByName("Problem")).positions, in_tissue, atol=3
    )
    assert panel.logic.scene_state.colon.value is None


def test_two_clicks_give_the_centerline(application, panel, scene):
    colon = load_demo_model().colon
    add_volume_node(scene, make_synthetic_ct(colon), "CT")
    steps.wait_for_refresh()
    user.click_widget(panel.colon.ui.clickEnds)
    for arc_mm in (5.0, colon.length_mm - 5):
        user.click_in_slice(
            application.window.views.slices["Green"], colon.interpolate_centerline(arc_mm)
        )
    steps.wait_for_job(panel)
    found = panel.logic.scene_state.colon.value
    assert found.length_mm == pytest.approx(colon.length_mm, rel=0.05)


def test_markers_can_be_redistributed(colon_panel):
    ui = steps.expand_section(colon_panel.colon, "markerOptions")
    user.type_text(ui.markerCount, 17)
    user.click_widget(ui.spaceMarkers)
    assert "17 markers" in ui.section.text


def test_a_damaged_model_is_reported_and_the_loaded_one_stays(model_panel, tmp_path):
    (tmp_path / "cut.kstm").write_bytes(MODEL_PATH.read_bytes()[:5000])
    steps.load_model(model_panel, tmp_path / "cut.kstm")
    assert "cut.kstm is damaged" in steps.get_message(model_panel)
    with user.answer_dialogs(tmp_path / "copy.kstm"):
        user.click_widget(steps.expand_section(model_panel.model).save)
    assert (tmp_path / "copy.kstm").read_bytes() == MODEL_PATH.read_bytes()


def test_a_model_is_rejected_for_another_colon_and_aligned_to_a_matching_one(model_panel):
    state = model_panel.logic.scene_state
    write_colon_nodes(state.store, Colon.from_centerline(np.array([[0.0, 0, 0], [0, 0, 1200]])))
    user.wait_until(lambda: "another colon" in model_panel.model.ui.note.text)
    assert not model_panel.navigation.ui.start.enabled

    moved = load_demo_model().colon.apply_transform(make_random_rigid_transform(3))
    write_colon_nodes(state.store, moved)
    user.wait_until(lambda: model_panel.navigation.ui.start.enabled)
    np.testing.assert_allclose(state.model.value.lookup.markers[0], moved.markers, atol=10)


def test_training_shows_progress_and_can_be_canceled(model_panel):
    user.click_widget(steps.select_simulated_training(model_panel))
    user.wait_until(lambda: "Simulating" in model_panel.ui.jobTitle.text)
    user.click_widget(model_panel.ui.cancel)
    assert not model_panel.logic.is_busy
    assert not list(preferences.get_output_directory().glob("*.kstm"))
    assert "demo.kstm" in model_panel.model.ui.section.text


def choose_recordings(panel, paths):
    with user.answer_dialogs(" ".join(f'"{path}"' for path in paths)):
        user.click_widget(steps.expand_section(panel.model, "options").chooseRecordings)


def test_a_correction_is_trained_on_real_runs_and_can_be_unloaded(colon_panel, tmp_path):
    run = simulate_held_out_run()[::20].replace_header(simulated=False)
    write_recording(run, tmp_path / "real é.csv")
    choose_recordings(colon_panel, [tmp_path / "real é.csv"])
    ui, state = colon_panel.model.ui, colon_panel.logic.scene_state
    user.click_widget(ui.train)
    steps.wait_for_job(colon_panel)
    assert state.model.value.provenance.real_runs == ("real é.csv",)
    assert state.model.value.correction is not None
    user.click_widget(ui.unload)
    assert (state.model.value.correction, ui.section.text) == (None, "Model:  pretrained")


def test_a_version_1_model_is_fine_tuned(model_panel, tmp_path):
    run = simulate_held_out_run()[::20].replace_header(simulated=False)
    write_recording(run, tmp_path / "real.csv")
    choose_recordings(model_panel, [tmp_path / "real.csv"])
    ui = model_panel.model.ui
    user.select_item(ui.method, "Fine-tune the loaded model")
    user.click_widget(ui.train)
    steps.wait_for_job(model_panel)
    assert model_panel.logic.scene_state.model.value.provenance.real_runs == ("real.csv",)


def test_a_python_that_does_not_exist_is_reported(colon_panel, tmp_path):
    user.type_text(steps.expand_section(colon_panel.model, "options").python, tmp_path / "nothing")
    user.click_widget(steps.select_simulated_training(colon_panel))
    assert "Cannot start" in steps.get_message(colon_panel)


def test_evaluate_opens_its_report(colon_panel, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("KSTMixerLib.panel.sections.model.open_in_browser", opened.append)
    for start in (0, 30):
        write_recording(simulate_held_out_run()[start::60], tmp_path / f"{start}.csv")
    choose_recordings(colon_panel, [tmp_path / "0.csv", tmp_path / "30.csv"])
    user.type_text(colon_panel.model.ui.python, sys.executable)
    user.click_widget(colon_panel.model.ui.evaluate)
    steps.wait_for_job(colon_panel)
    assert "simulated" in opened[0].read_text(encoding="utf-8").lower()


@pytest.mark.parametrize("is_training", [False, True])
def test_a_declined_or_failed_installation_leaves_a_working_panel(
    colon_panel, monkeypatch, is_training
):
    absent = OptionalDependency("absent", "absent")
    monkeypatch.setattr(dependencies, "PYIGTL", absent)
    monkeypatch.setattr(dependencies, "TRAINING_DEPENDENCIES", (absent,))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    if is_training:
        button = steps.select_simulated_training(colon_panel)
    else:
        button = steps.expand_section(colon_panel.tracker).connectButton
    with user.answer_dialogs("Cancel") as questions:
        user.click_widget(button)
    assert ("TensorFlow" if is_training else "pyigtl") in questions[0]
    assert "Nothing was installed" in steps.get_message(colon_panel)

    with user.answer_dialogs("OK"):
        user.click_widget(button)
    steps.wait_for_job(colon_panel)
    assert "Installing absent failed" in steps.get_message(colon_panel)
    assert button.enabled


def test_every_clicked_marker_reaches_the_list_while_the_display_is_rebuilt(
    application, colon_panel
):
    user.click_widget(steps.expand_section(colon_panel.colon, "markerOptions").clickMarkers)
    steps.wait_for_refresh()
    assert "Click each marker" in steps.get_message(colon_panel)
    for position in load_demo_model().colon.markers[1:9:2]:
        user.click_in_slice(application.window.views.slices["Green"], position)
        steps.wait_for_refresh()
    assert "4 markers" in colon_panel.colon.ui.section.text


def test_a_path_pasted_with_quotes_is_accepted(colon_panel):
    user.type_text(
        steps.expand_section(colon_panel.model, "options").python, f'"{sys.executable}" '
    )
    assert preferences.get_training_python() == sys.executable


def test_a_models_centerline_is_not_loaded_for_a_mismatched_ct(panel, scene):
    add_volume_node(
        scene,
        make_synthetic_ct(
            load_demo_model().colon.apply_transform(make_random_rigid_transform(3, 20))
        ),
        "CT",
    )
    steps.wait_for_refresh()
    steps.load_model(panel, MODEL_PATH)
    assert "does not lie in this CT's lumen" in steps.get_message(panel)
    assert panel.logic.scene_state.colon.value is None


def test_training_takes_the_layout_of_the_connected_scope(colon_panel, create_tracker, caplog):
    tracker = create_tracker(noise_mm=0.0)
    for number, offset_mm in enumerate([0, 110, 240, 390], start=1):
        tracker.set_tool_position(f"Coil{number}", (0, 500 - offset_mm, 0))
    user.type_text(
        steps.expand_section(colon_panel.tracker, "setup").names, ",".join(tracker.tools)
    )
    steps.connect_tracker(colon_panel, tracker)
    with caplog.at_level("INFO"):
        user.click_widget(steps.select_simulated_training(colon_panel))
    assert "--sensors=4 --spacing=110,130,150" in caplog.text


@pytest.mark.parametrize(("shift_mm", "is_kept"), [(0.0, True), (40.0, False)])
def test_a_centerline_stays_in_use_only_with_a_ct_that_it_fits(
    colon_panel, scene, shift_mm, is_kept
):
    curve = colon_panel.logic.store.get_node(Role.CENTERLINE)
    shift = make_rigid_transform(np.eye(3), np.array([0, shift_mm, 0]))
    add_volume_node(scene, make_synthetic_ct(load_demo_model().colon.apply_transform(shift)), "CT")
    steps.wait_for_refresh()
    assert colon_panel.navigation.ui.start.enabled == is_kept
    assert ("does not lie in this CT" in steps.get_message(colon_panel)) != is_kept
    assert curve.GetScene() is scene


def test_moving_the_ct_invalidates_the_centerline_until_both_are_moved(colon_panel, scene):
    logic, start_button = colon_panel.logic, colon_panel.navigation.ui.start
    ct = add_volume_node(scene, make_synthetic_ct(load_demo_model().colon), "CT")
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    logic.select_ct(ct)
    ct.SetAndObserveTransformNodeID(transform.GetID())
    for shift_mm, is_valid in ((1.0, True), (40.0, False), (0.0, True), (40.0, False)):
        write_matrix(transform, make_rigid_transform(np.eye(3), np.array([0, shift_mm, 0])))
        logic.update()
        assert start_button.enabled == is_valid
        assert ("The CT has been moved" in colon_panel.colon.ui.note.text) != is_valid
    logic.store.get_node(Role.CENTERLINE).SetAndObserveTransformNodeID(transform.GetID())
    user.wait_until(lambda: start_button.enabled)
