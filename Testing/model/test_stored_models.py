"""Stored samples of each model format, and the estimates that they gave when they were saved."""

from pathlib import Path

import numpy as np
import pytest

from KSTMixerLib.model.description import get_model_metadata
from KSTMixerLib.model.model_file import load_model, serialize_model
from KSTMixerLib.navigation.estimator import estimate_recording, predict
from KSTMixerLib.recording.files import read_recording
from Testing.evaluation.hairpin_runs import COLON, make_hairpin_run
from Testing.model.small_models import VERSION_2_PATH, read_members

SAMPLE_DIRECTORY = Path(__file__).parents[1] / "panel" / "version_1"
MODEL_PATH = SAMPLE_DIRECTORY / "demo.kstm"
FRAME_INDICES, MARKER_INDICES = [0, 12, 23], [1, 4, 8]
EXPECTED_MARKERS = [
    [[119.57, -22.18, 229.03], [-46.38, 73.2, 288.46], [-67.28, 38.73, 116.38]],
    [[116.34, -20.89, 231.9], [-43.48, 68.73, 289.39], [-66.52, 37.42, 110.98]],
    [[116.02, -20.64, 232.98], [-45.68, 66.79, 286.02], [-65.98, 36.91, 111.46]],
]


def test_predict_returns_the_markers_of_version_1():
    estimates = predict(load_model(MODEL_PATH), read_recording(SAMPLE_DIRECTORY / "demo-run.csv"))
    markers = estimates.markers[np.ix_(FRAME_INDICES, MARKER_INDICES)]
    np.testing.assert_allclose(markers, EXPECTED_MARKERS, atol=0.02)


def test_a_version_2_model_gives_its_estimates_with_its_own_weights():
    model, run = load_model(VERSION_2_PATH), make_hairpin_run(9)
    estimates = [estimate_recording(m, run) for m in (model, model.adapt_to_rest_shape(COLON))]
    actual = [[*e.markers[30, 4], e.radii_mm[30, 4], e.tip_arcs_mm[30]] for e in estimates]
    expected = [[42.55, 3.18, 248.17, 21.04, 300.89], [41.24, 5.92, 248.03, 4.56, 301.39]]
    np.testing.assert_allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize("path", [MODEL_PATH, VERSION_2_PATH])
def test_saving_a_loaded_model_writes_the_same_keys_and_values(path):
    assert read_members(serialize_model(load_model(path))) == read_members(path.read_bytes())


def test_the_metadata_has_the_keys_of_version_1():
    assert get_model_metadata(load_model(MODEL_PATH)) == {
        "sensors": 9,
        "spacings_mm": [160.0] * 8,
        "markers": 12,
        "colon_length_mm": 1192.4,
        "held_out_error_mm": 3.94,
        "held_out_simulated": True,
        "network_gain": 0.1,
        "linear_gain": 0.9,
        "preset": "default",
        "seed": 0,
        "real_runs": (),
        "simulated_runs": 24,
        "frames": 14733,
        "kstmixer_version": "0.1.0",
    }
