"""No state of one phantom or trial applies to another, and a scene keeps all of its own."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import make_rigid_transform
from KSTMixerLib.navigation.estimator import predict
from KSTMixerLib.navigation.targets import TargetMonitor, TargetProximity
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.scene.point_lists import get_or_create_point_list, write_points
from KSTMixerLib.scene.registration_quality import RegistrationQuality
from KSTMixerLib.scene.settings import Coordinates, Role
from KSTMixerLib.scene.transforms import write_matrix
from KSTMixerLib.scene.volumes import add_volume_node, show_ct
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from KSTMixerLib.standalone.scene_files import open_scene, save_scene
from Testing.demo_data import get_deep_frames, load_demo_model
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user

PHANTOM_ROLES = (Role.CENTERLINE, Role.TARGETS, Role.LANDMARKS, Role.MODEL)


@cache
def make_ct():
    return make_synthetic_ct(load_demo_model().colon)


def add_ct(scene, name, shift_mm=0.0):
    shift = make_rigid_transform(np.eye(3), np.array([0, shift_mm, 0]))
    return add_volume_node(scene, replace(make_ct(), ijk_to_ras=shift @ make_ct().ijk_to_ras), name)


def mark_targets(panel, *arcs_mm, role=Role.TARGETS):
    positions = load_demo_model().colon.interpolate_centerline(np.array(arcs_mm))
    labels = [f"At {arc_mm:.0f}" for arc_mm in arcs_mm]
    write_points(get_or_create_point_list(panel.logic.store, role), labels, positions)
    panel.logic.refresh()


@pytest.fixture
def phantom_nodes(model_panel, scene):
    """The nodes of PHANTOM_ROLES, for a registered phantom on the CT named First."""
    state = model_panel.logic.scene_state
    add_ct(scene, "First")
    user.wait_until(lambda: state.store.get_node(Role.CT))
    mark_targets(model_panel, 600.0)
    mark_targets(model_panel, 100.0, role=Role.LANDMARKS)
    state.change_settings(coordinates=Coordinates.CT)
    return [state.store.get_node(role) for role in PHANTOM_ROLES]


@pytest.mark.parametrize("is_opened", [False, True])
def test_another_ct_deselects_the_phantom_until_its_ct_returns(
    model_panel, phantom_nodes, scene, is_opened
):
    store, second = model_panel.logic.store, add_ct(scene, "Second", 60.0)
    if is_opened:
        show_ct(second)
    else:
        user.select_item(steps.expand_section(model_panel.colon).ct, "Second")
    user.wait_until(lambda: "click the anus" in model_panel.ui.advice.text)
    assert store.get_node(Role.CT) is second
    assert [store.get_node(role) for role in PHANTOM_ROLES] == [None] * len(PHANTOM_ROLES)
    assert not model_panel.logic.scene_state.registered
    assert "of First are deselected" in steps.get_message(model_panel)

    user.select_item(steps.expand_section(model_panel.colon).ct, "First")
    assert [store.get_node(role) for role in PHANTOM_ROLES] == phantom_nodes
    assert model_panel.navigation.ui.start.enabled


def test_opening_a_ct_that_the_colon_fits_changes_nothing(model_panel, phantom_nodes, scene):
    show_ct(add_ct(scene, "Copy"))
    steps.wait_for_refresh()
    assert [model_panel.logic.store.get_node(role) for role in PHANTOM_ROLES] == phantom_nodes
    assert "Ready" in model_panel.ui.advice.text


def test_a_target_outside_the_colon_has_no_reading(colon_panel, tracker):
    position = load_demo_model().colon.interpolate_centerline(600.0)
    targets = get_or_create_point_list(colon_panel.logic.store, Role.TARGETS)
    write_points(targets, ["Inside", "Outside"], position + np.array([[0, 0, 0], [0, 300, 0]]))
    user.wait_until(lambda: "ignored: Outside" in colon_panel.ui.advice.text)
    assert [reading.label for reading in colon_panel.logic.tracking.read_targets()] == ["Inside"]


def test_a_replay_shows_its_own_notes_and_logs_no_arrival(colon_panel, tracker, scene, tmp_path):
    ui, recorder = steps.expand_section(colon_panel.recording), colon_panel.logic.recorder
    mark_targets(colon_panel, 600.0)
    user.type_text(ui.notes, "Trial 1")
    user.click_widget(ui.record)
    user.wait_until(lambda: recorder.writer.frame_count)
    user.click_widget(colon_panel.navigation.ui.arrived)
    user.click_widget(ui.record)
    assert (read_recording(recorder.last_path).header.notes, ui.notes.text) == ("Trial 1", "")

    user.type_text(ui.notes, "Trial 2")
    steps.open_replay(colon_panel, recorder.last_path)
    assert (ui.notes.text, colon_panel.navigation.ui.arrived.enabled) == ("Trial 1", False)
    colon_panel.run_action(colon_panel.logic.log_arrival)
    table = scene.GetFirstNodeByName("Arrivals")
    assert table.GetNumberOfRows() == 1
    assert table.GetCellText(0, table.GetColumnIndex("recording")) == recorder.last_path.name
    colon_panel.run_action(colon_panel.logic.stop)
    assert ui.notes.text == "Trial 2"


def test_a_seek_gives_the_proximities_of_playing_to_the_same_frame(model_panel, tmp_path):
    forward = np.arange(0, 200, 2)
    indices = np.concatenate([forward, np.full(100, 198), forward[:70:-1], np.full(100, 142)])
    run = replace(get_deep_frames(200)[indices], times_s=np.arange(len(indices)) / 15)
    write_recording(run, tmp_path / "run.csv")
    arcs = predict(load_demo_model(), run).tip_arcs_mm
    target_arcs = arcs[-1] + np.array([-50.0, 0, 50])
    monitor = TargetMonitor(
        load_demo_model().colon, "ABC", load_demo_model().colon.interpolate_centerline(target_arcs)
    )
    expected = [[reading.proximity for reading in monitor.measure_targets(arc)] for arc in arcs]
    assert expected[-1] == [
        TargetProximity.APPROACHING,
        TargetProximity.AT_TARGET,
        TargetProximity.PASSED,
    ]

    steps.open_replay(model_panel, tmp_path / "run.csv")
    mark_targets(model_panel, *target_arcs)
    for index in (len(run) - 1, 199, 95):
        model_panel.logic.seek(index)
        proximities = [reading.proximity for reading in model_panel.logic.tracking.read_targets()]
        assert proximities == expected[index], index


def test_the_layout_and_the_registration_errors_are_saved_with_the_scene(
    colon_panel, scene, tmp_path
):
    state, ui = colon_panel.logic.scene_state, steps.expand_section(colon_panel.tracker, "setup")
    user.type_text(ui.sensorCount, 9)
    user.type_text(ui.spacing, "110")
    state.set_registration(make_random_rigid_transform(0), RegistrationQuality(1.2, True, 2.3))
    save_scene(tmp_path / "scene.mrb")
    scene.Clear(False)
    user.wait_until(lambda: (ui.sensorCount.value, ui.spacing.text) == (0, ""))
    open_scene(tmp_path / "scene.mrb")
    user.wait_until(lambda: (ui.sensorCount.value, ui.spacing.text) == (9, "110"))
    assert colon_panel.registration.ui.note.text == "RMS 1.2 mm, leave-one-out 2.3 mm"
    write_matrix(state.store.get_node(Role.REGISTRATION), make_random_rigid_transform(1))
    user.wait_until(lambda: colon_panel.registration.ui.note.text == "")
