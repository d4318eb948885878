"""User actions during a job, a recording or a replay."""

import numpy as np
import pytest

from KSTMixerLib.model.model_file import save_model
from KSTMixerLib.panel import preferences
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.scene.embedded_model import get_embedded_model
from KSTMixerLib.scene.point_lists import get_or_create_point_list, write_points
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.volumes import add_volume_node
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from KSTMixerLib.standalone.scene_files import open_scene, save_scene
from Testing.demo_data import MODEL_PATH, get_deep_frames, load_demo_model
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user


@pytest.fixture
def other_model_path(tmp_path):
    save_model(
        load_demo_model().apply_transform(make_random_rigid_transform(1)), tmp_path / "other.kstm"
    )
    return tmp_path / "other.kstm"


@pytest.fixture
def finish_training(model_panel, monkeypatch):
    """Press Train without starting a process, and return a function that completes the job."""
    calls = []
    monkeypatch.setattr(
        "KSTMixerLib.logic.jobs.Job.start", lambda *arguments: calls.append(arguments)
    )
    user.click_widget(steps.select_simulated_training(model_panel))
    ((_, arguments, on_success, _),) = calls

    def finish_job():
        path = preferences.get_output_directory() / arguments[-1]
        save_model(load_demo_model(), path)
        model_panel.run_action(lambda: on_success("Trained."))
        return path

    return finish_job


def test_a_trained_model_replaces_the_previous_model(model_panel, finish_training):
    path = finish_training()
    assert get_embedded_model(model_panel.logic.store).name == path.name


def test_a_trained_model_does_not_replace_one_loaded_during_training(
    model_panel, finish_training, other_model_path
):
    steps.load_model(model_panel, other_model_path)
    path = finish_training()
    assert get_embedded_model(model_panel.logic.store).name == other_model_path.name
    assert str(path) in steps.get_message(model_panel)


def test_a_trained_model_is_not_loaded_into_the_next_scene(model_panel, finish_training, scene):
    scene.Clear(False)
    finish_training()
    assert get_embedded_model(model_panel.logic.store) is None


def test_pending_clicks_start_no_job_in_the_next_scene(colon_panel, scene, tmp_path):
    store, colon = colon_panel.logic.store, load_demo_model().colon
    add_volume_node(scene, make_synthetic_ct(colon), "CT")
    write_points(
        get_or_create_point_list(store, Role.COLON_ENDS),
        ["Anus", "Cecum"],
        colon.centerline[[2, -3]],
    )
    steps.wait_for_refresh()
    save_scene(tmp_path / "scene.mrb")
    user.click_widget(steps.expand_section(colon_panel.colon).clickEnds)
    open_scene(tmp_path / "scene.mrb")
    colon_panel.enter()
    assert not colon_panel.logic.is_busy


def test_a_change_of_sensors_does_not_restart_a_recordings_clock(colon_panel, tracker):
    logic = colon_panel.logic
    steps.wait_for_frames(colon_panel, 1.0)
    user.click_widget(steps.expand_section(colon_panel.recording).record)
    writer, names = logic.recorder.writer, logic.scene_state.settings.sensors.names
    user.wait_until(lambda: writer.frame_count > 5)
    logic.set_sensors(SensorSetup(names[:-1]))
    count = writer.frame_count
    user.wait_until(lambda: writer.frame_count > count + 30)
    logic.stop()
    assert (np.diff(read_recording(writer.path).times_s) > 0).all()


def test_a_rejected_start_leaves_the_recording_running(model_panel, create_tracker):
    logic, tracker = model_panel.logic, create_tracker()
    tracker.set_frame(next(get_deep_frames().frames()))
    names = ", ".join([*tracker.tools, "OneTooMany"])
    user.type_text(steps.expand_section(model_panel.tracker, "setup").names, names)
    steps.connect_tracker(model_panel, tracker)
    user.click_widget(steps.expand_section(model_panel.recording).record)
    user.click_widget(model_panel.navigation.ui.start)
    assert "the model was trained for" in steps.get_message(model_panel)
    assert logic.recorder.writer is not None


def test_a_recording_ended_by_stop_is_reported(colon_panel, tracker):
    user.click_widget(steps.expand_section(colon_panel.recording).record)
    user.click_widget(colon_panel.navigation.ui.start)
    assert str(colon_panel.logic.recorder.last_path) in steps.get_message(colon_panel)


def test_changing_the_tip_offset_clears_the_touches(colon_panel, tracker):
    landmarks = get_or_create_point_list(colon_panel.logic.store, Role.LANDMARKS)
    write_points(landmarks, ["A", "B", "C"], 100 * np.eye(3))
    steps.wait_for_frames(colon_panel, 0.6)
    ui = steps.expand_section(colon_panel.registration)
    user.click_widget(ui.touch)
    assert steps.read_cells(ui.touches)[0] == ["A", "touched"]
    user.type_text(steps.expand_section(colon_panel.tracker, "setup").tipOffset, 20)
    assert steps.read_cells(ui.touches)[0] == ["A", ""]


def test_another_model_shows_its_estimate_of_the_paused_frame(
    model_panel, other_model_path, tmp_path
):
    logic = model_panel.logic
    write_recording(get_deep_frames(200), tmp_path / "run.csv")
    steps.open_replay(model_panel, tmp_path / "run.csv")
    logic.seek(150)
    before = logic.tracking.newest.estimates.markers[-1]
    steps.load_model(model_panel, other_model_path)
    steps.load_model(model_panel, MODEL_PATH)
    steps.wait_for_refresh()
    assert model_panel.navigation.ui.status.text == "Tracking"
    np.testing.assert_allclose(logic.tracking.newest.estimates.markers[-1], before)
