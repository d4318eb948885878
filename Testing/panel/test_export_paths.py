import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.model.model_file import save_model
from KSTMixerLib.recording.files import write_recording
from KSTMixerLib.scene.registration_quality import RegistrationQuality
from KSTMixerLib.standalone.scene_files import save_scene
from Testing.demo_data import MODEL_PATH, get_deep_frames, load_demo_model
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user


def test_no_export_replaces_another_recording(model_panel, tmp_path):
    logic, other = model_panel.logic, tmp_path / "other.csv"
    for path in (tmp_path / "run.csv", other):
        write_recording(get_deep_frames(10), path)
    content = other.read_bytes()
    logic.scene_state.set_registration(np.eye(4), RegistrationQuality(1.0, True))
    steps.open_replay(model_panel, tmp_path / "run.csv")
    logic.playback.correct_markers(5, np.zeros_like(load_demo_model().colon.markers))
    for button in (
        model_panel.recording.ui.exportRecording,
        model_panel.recording.ui.exportEstimates,
        steps.expand_section(model_panel.model).save,
        steps.expand_section(model_panel.registration, "other").export,
        steps.expand_section(model_panel.truth).saveCopy,
    ):
        with user.answer_dialogs(other):
            user.click_widget(button)
        assert f"{other} already exists" in steps.get_message(model_panel)
        assert "Choose another file name" in steps.get_message(model_panel)
        assert not model_panel.logic.is_busy
    with pytest.raises(KSTMixerError, match="not a scene"):
        save_scene(other)
    assert other.read_bytes() == content


def test_a_model_replaces_a_model(model_panel, tmp_path):
    save_model(
        load_demo_model().apply_transform(make_random_rigid_transform(0)), tmp_path / "old.kstm"
    )
    with user.answer_dialogs(tmp_path / "old.kstm"):
        user.click_widget(steps.expand_section(model_panel.model).save)
    assert (tmp_path / "old.kstm").read_bytes() == MODEL_PATH.read_bytes()
