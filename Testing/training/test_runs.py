from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.evaluation.published import compute_fingerprint
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.training.runs import checked_runs, get_common_spacings
from KSTMixerLib.training.train import train_model
from Testing.evaluation.hairpin_runs import COLON, SPACINGS_MM, make_hairpin_run, remove_markers
from Testing.shared_data import get_phantom_run_paths
from Testing.training.sample_runs import select_sensors

FIRST, SECOND = make_hairpin_run(1), make_hairpin_run(2)
ALL = slice(None)


def map_positions(function):
    poses = SECOND.poses.copy()
    poses[..., :3, 3] = function(poses[..., :3, 3])
    return replace(SECOND, poses=poses)


FEWER_MARKERS = replace(SECOND, markers=SECOND.markers[:, ::2]).replace_header(
    colon=Colon.from_centerline(COLON.centerline, markers=COLON.markers[::2])
)
OTHER_COLON = replace(COLON, markers=COLON.markers + 60)
INVALID_INPUTS = [
    ("nothing to train on", []),
    ("run2.csv has no ground truth", [FIRST, replace(SECOND, markers=None)]),
    ("run2.csv has no ground truth", [FIRST, remove_markers(SECOND, ALL, ALL)]),
    ("run2.csv has no rest shape", [FIRST, SECOND.replace_header(colon=None)]),
    ("run2.csv is not registered", [FIRST, SECOND.replace_header(registered=False)]),
    ("No frame of run2.csv has both", [replace(SECOND, poses=SECOND.poses * np.nan)]),
    ("far from the colon", [map_positions(lambda positions: positions + 400)]),
    (
        "is in mm",
        [map_positions(lambda positions: positions / 1000).replace_header(spacings_mm=None)],
    ),
    ("12 markers and run2.csv has 6", [FIRST, FEWER_MARKERS]),
    ("4 sensors and run2.csv has 3", [FIRST, select_sensors(SECOND, 3)]),
    ("spaced differently", [FIRST, SECOND.replace_header(spacings_mm=(200.0, 200.0, 120.0))]),
    ("at least 18 frames", [FIRST[:1]]),
    ("farther apart", [SECOND.replace_header(spacings_mm=(20.0, 20.0, 20.0))]),
    ("runs of one colon", [FIRST, SECOND.replace_header(colon=OTHER_COLON)]),
    ("run1.csv and copy are the same run", [FIRST, SECOND, replace(FIRST, name="copy")]),
    ("are the same run", [FIRST[10:30], FIRST]),
    ("are the same run", [FIRST, FIRST[::3]]),
    ("Marker 3 is missing from every", [remove_markers(FIRST, ALL, 2)]),
]


@pytest.mark.parametrize(
    ("message", "recordings"), INVALID_INPUTS, ids=[r[0] for r in INVALID_INPUTS]
)
def test_invalid_runs_are_refused_before_any_training(message, recordings):
    steps = []
    with pytest.raises(KSTMixerError, match=message):
        train_model(recordings, progress=lambda *step: steps.append(step))
    assert not steps


@pytest.mark.parametrize("options", [{"seed": -1}, {"preset": "best"}])
def test_unknown_settings_are_refused(options):
    with pytest.raises(KSTMixerError, match="Choose"):
        train_model([FIRST], **options)


def test_a_duplicate_is_detected_despite_rounding():
    below = map_positions(lambda positions: np.round(positions / 2.5) * 2.5 - 1e-4)
    above = map_positions(lambda positions: np.round(positions / 2.5) * 2.5 + 1e-4)
    with pytest.raises(KSTMixerError, match="the same run"):
        checked_runs([below, above])


def test_a_real_run_is_recognized_after_conversion(tmp_path):
    for path in get_phantom_run_paths():
        original = read_recording(path)
        write_recording(original, tmp_path / "converted.csv")
        both = [original, read_recording(tmp_path / "converted.csv")]
        with pytest.raises(KSTMixerError, match="the same run"):
            checked_runs(both)
        assert len({compute_fingerprint(*checked_runs([recording])) for recording in both}) == 1


def test_spacings_that_were_never_stated_are_measured():
    runs = checked_runs([FIRST.replace_header(spacings_mm=None)])
    assert get_common_spacings(runs) == pytest.approx(SPACINGS_MM, rel=0.03)
