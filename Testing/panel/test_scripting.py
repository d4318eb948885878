"""The logic from a script, with and without the widget."""

import sys
from contextlib import closing

import numpy as np
import pytest
import slicer

from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.transform_file import write_transform
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from KSTMixerLib.standalone.module_host import load_module
from Testing.demo_data import get_deep_frames
from Testing.docs.code_blocks import PROJECT_DIRECTORY, find_code_blocks
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user


@pytest.fixture
def logic(application, scene):
    """A logic without a widget."""
    load_module(application.window)
    with closing(sys.modules["KSTMixer"].KSTMixerLogic()) as logic:
        yield logic


def test_the_documented_script_goes_from_a_ct_to_tracking(
    panel, create_tracker, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    tracker = create_tracker(tracker_to_ct=make_random_rigid_transform(4))
    tracker.set_frame(next(get_deep_frames().frames()))
    write_volume(make_synthetic_ct(make_demo_phantom().colon), tmp_path / "phantom.nrrd")
    write_transform(make_random_rigid_transform(4), tmp_path / "TrackerToCT.tfm")
    page = (PROJECT_DIRECTORY / "docs" / "scripting.md").read_text(encoding="utf-8")
    script = find_code_blocks(page, "scripting.md")[0].source
    panel.exit()
    exec(script.replace("18944", str(tracker.port)), {})

    assert "Polyp" in capsys.readouterr().out
    user.wait_until(lambda: panel.logic.recorder.writer.frame_count)
    panel.logic.stop()
    recording = read_recording(tmp_path / "trial.csv")
    assert set(recording.statuses) == {"ok"}
    assert recording.header.sensors.names == tuple(tracker.tools)


def test_the_logic_tracks_without_a_widget(logic):
    logic.start_demo()
    tracking = logic.wait_for_tracking()
    insertion_mm = tracking.insertion_mm
    user.wait_until(lambda: tracking.insertion_mm > insertion_mm + 10)
    assert logic.scene_state.trained_model.value is None
    assert np.isfinite(tracking.tip_radius_mm)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("start", (), "needs a colon"),
        ("find_centerline", (), "No CT"),
        ("record", ("run.csv",), "No tracker"),
        ("export_estimates", ("out.csv",), "No recording"),
        ("train_model", ("out.kstm",), "needs recordings"),
        ("set_scope_preset", ("aurora",), "aurora-6"),
        ("set_scope_layout", (65,), "1 to 64"),
        ("set_scope_layout", (5, (100, 110)), "one spacing or 4"),
    ],
)
def test_an_invalid_call_raises_an_error_with_its_cause(logic, method, arguments, message):
    with pytest.raises(KSTMixerError, match=message):
        getattr(logic, method)(*arguments)


def test_the_panel_session_of_version_1_is_the_logic(colon_panel, tracker, tmp_path):
    session = slicer.util.getModuleWidget("KSTMixer").panel.session
    assert session is slicer.util.getModuleLogic("KSTMixer")
    session.stop()
    session.connect()
    session.start()
    steps.wait_for_frames(colon_panel, 0.1)
    session.record(tmp_path / "run.csv")
    assert (
        session.tracking.newest.estimates.markers.shape[1:] == get_deep_frames().markers.shape[1:]
    )
