"""Accumulates the pretrained network's evidence that the setup is wrong."""

import math

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.model.pretrained.history import KEYFRAME_STEP_MM, MAX_STEP_MM, KeyframeDetector
from KSTMixerLib.recording.frames import ScopeTrack

NEUTRAL_LOGIT = -0.6
"""A frame's evidence is its logit minus this. The prior in training is -1.6, but a correct setup
stays near -1 for long stretches of the real runs 1 to 4."""
INDEPENDENT_TRAVEL_MM = 30.0
"""The scope's travel over which the evidence counts once; a pause adds none."""
EVIDENCE_THRESHOLD = 3.0
MAX_EVIDENCE = 12.0
"""Bounds the travel after which a corrected fault is cleared."""
TIME_CONSTANT_S = 0.5
"""Of the smoothed logit, which flags a clear fault while the scope is at rest."""
LOGIT_THRESHOLD = 1.5


class SetupMonitor:
    """A cumulative-sum test over one stream's frames, in order."""

    def __init__(self) -> None:
        self._keyframes = KeyframeDetector()
        self._evidence, self._logit, self._last_time_s = 0.0, 0.0, -math.inf

    def detect_faults(self, track: ScopeTrack, fault_logits: Floats) -> Bools:
        """Return the frames (T,) at which `fault_logits` (T, faults) so far show a fault."""
        logits = np.logaddexp.reduce(fault_logits, axis=1).tolist()
        is_faulty = np.zeros(len(track), dtype=bool)
        for index in np.flatnonzero(track.present.any(axis=1)).tolist():
            time_s, logit = float(track.times_s[index]), logits[index]
            retained = math.exp(-abs(time_s - self._last_time_s) / TIME_CONSTANT_S)
            self._logit, self._last_time_s = retained * self._logit + (1 - retained) * logit, time_s
            step_mm = self._keyframes.measure_step(track.positions[index].tolist())
            if KEYFRAME_STEP_MM <= step_mm <= MAX_STEP_MM:
                # The weight's bound keeps one outlier frame from counting as a long path.
                weight = min(step_mm, 2 * KEYFRAME_STEP_MM) / INDEPENDENT_TRAVEL_MM
                gain = weight * min(logit - NEUTRAL_LOGIT, EVIDENCE_THRESHOLD)
                self._evidence = min(max(self._evidence + gain, 0.0), MAX_EVIDENCE)
            is_faulty[index] = self._evidence > EVIDENCE_THRESHOLD or self._logit > LOGIT_THRESHOLD
        return is_faulty
