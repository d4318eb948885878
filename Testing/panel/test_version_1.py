"""Files as format version 1 stored them, of a simulated colon. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.logic.scene_state import SceneState
from KSTMixerLib.navigation.estimator import predict
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.standalone.scene_files import open_scene

SAMPLE_DIRECTORY = Path(__file__).with_name("version_1")
LAST_ESTIMATE = [
    [-37.47, 56.67, 141.27],
    [40.43, 61.03, 157.3],
    [16.9, -1.36, 126.85],
    [4.87, -28.59, 76.85],
]


def test_a_curve_is_read_completely():
    colon = read_colon(SAMPLE_DIRECTORY / "colon.mrk.json")
    assert colon.length_mm == pytest.approx(354.9, abs=0.1)
    np.testing.assert_allclose(colon.markers[0], [-37.61, 56.40, 140.87], atol=0.01)
    np.testing.assert_allclose(colon.radii_mm, 16)


def test_a_scene_its_model_and_a_recording_are_read_completely(scene):
    open_scene(SAMPLE_DIRECTORY / "scene.mrb")
    state, run = SceneState(scene), read_recording(SAMPLE_DIRECTORY / "run.csv")
    assert (state.settings.port, state.settings.sensors.tip_offset_mm) == (18950, 4.0)
    assert state.targets.value.labels == ("Polyp",)
    assert (run.header.notes, run.events[0][1]) == ("Simulated", "polyp")
    np.testing.assert_allclose(state.tracker_to_ct.value, run.header.tracker_to_ct, atol=1e-6)
    estimates = predict(state.model.value, run)
    np.testing.assert_allclose(estimates.markers[-1], LAST_ESTIMATE, atol=0.02)
