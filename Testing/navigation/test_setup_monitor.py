import numpy as np

from KSTMixerLib.navigation.setup_monitor import NEUTRAL_LOGIT, SetupMonitor
from KSTMixerLib.recording.frames import ScopeTrack


def detect_faults(logits, step_mm):
    """Return the flags of a sensor that advances `step_mm` per frame at 6 Hz."""
    frames = np.arange(len(logits))
    directions = np.tile([0.0, 0, 1], (len(logits), 1, 1))
    track = ScopeTrack(frames / 6, step_mm * frames[:, None, None] * directions, directions)
    return SetupMonitor().detect_faults(track, np.array(logits, dtype=float)[:, None])


def test_weak_evidence_adds_up_with_travel_and_not_in_a_pause():
    assert detect_faults([0.5] * 40, step_mm=5.0)[[5, 30]].tolist() == [False, True]
    assert not detect_faults([0.5] * 400, step_mm=0.0).any()


def test_strong_evidence_is_flagged_within_half_a_second_at_rest():
    flags = detect_faults([-4] * 10 + [8] * 10, step_mm=0.0)
    assert not flags[:10].any()
    assert flags[12:].all()


def test_a_fault_persists_through_uninformative_frames_until_contradicted():
    flags = detect_faults([3] * 30 + [NEUTRAL_LOGIT] * 100 + [-5] * 30, step_mm=5.0)
    assert flags[:130].all()
    assert not flags[-1]


def test_one_outlier_frame_is_not_flagged_for_long():
    assert not detect_faults([-4] * 10 + [12] + [-4] * 10, step_mm=9.0)[13:].any()
