"""Variants of the hairpin runs for training tests."""

from dataclasses import replace

import numpy as np

from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.navigation.estimator import predict
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from Testing.evaluation.hairpin_runs import COLON, SPACINGS_MM, make_hairpin_run


def select_sensors(recording, count):
    whole = recording.compute_scope_track()
    track = ScopeTrack(whole.times_s, whole.positions[:, :count], whole.directions[:, :count])
    spacings = SPACINGS_MM[: count - 1]
    return Recording.from_scope_track(
        track, recording.markers, COLON, spacings, recording.header.simulated, recording.name
    )


def make_pushed_run(number, push_mm, simulated=True):
    """Return a run with scope and colon `push_mm` anterior, which no look-up can predict."""
    recording = make_hairpin_run(number, (0, push_mm, 0), simulated=simulated)
    poses = recording.poses.copy()
    poses[..., 1, 3] += push_mm
    return replace(recording, poses=poses)


def make_offset_rest_run(number, offset_mm, gain=1.0):
    """Return a run whose colon rests `offset_mm` anterior, and keeps `gain` times that offset."""
    colon = replace(COLON, markers=COLON.markers + np.array([0, offset_mm, 0]))
    return make_hairpin_run(number, (0, gain * offset_mm, 0)).replace_header(colon=colon)


def make_pushed_runs(**options):
    pushes_mm = (-12, 4, -4, 12, 8, -8)
    return [make_pushed_run(number, push, **options) for number, push in enumerate(pushes_mm)]


def compute_error_mm(model, recording):
    return np.nanmean(compute_norms(predict(model, recording).markers - recording.markers))
