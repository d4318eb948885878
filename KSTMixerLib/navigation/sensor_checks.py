"""Checks on the sensors' own readings, which need no model of the colon."""

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.insertion import Insertion
from KSTMixerLib.model.scope_geometry import compute_neighbor_arcs
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack

NEAR_ANUS_MM = 80.0
BACKWARD_COSINE = -0.3
_FROZEN_TIMEOUT_S = 2.0
_MAX_CHORD_RATIO = 1.15
_CHORD_TOLERANCE_MM = 10.0
_MIN_ARC_RATIO = 0.88

type Faults = dict[Status, Bools]
"""For each status, the frames (T,) to which it applies; the first entry that applies wins."""


class SensorChecker:
    """Detects frozen sensors and impossible spacings in one stream's frames, in order."""

    def __init__(self, sensor_count: int, min_chord_ratio: float) -> None:
        """`min_chord_ratio` is the minimum ratio of two sensors' distance to their spacing."""
        self._min_chord_ratio = min_chord_ratio
        self._last_poses = np.full((1, sensor_count, 6), np.nan)
        self._last_moved_s = np.full(sensor_count, -np.inf)

    def find_faults(self, track: ScopeTrack, insertion: Insertion, spacings_mm: Floats) -> Faults:
        return {
            Status.FROZEN: self._detect_frozen(track),
            Status.TIP_LOST: ~track.present[:, 0],
            Status.SPACING: self._detect_impossible_spacing(track, spacings_mm),
            Status.OUTSIDE: ~insertion.inside[:, 0] & (insertion.untracked_mm > NEAR_ANUS_MM),
        }

    def _detect_frozen(self, track: ScopeTrack) -> Bools:
        """Return the frames in which a sensor has repeated one pose for too long.

        A quantized position alone repeats at rest, while the direction still changes.
        """
        poses = np.concatenate([track.positions, track.directions], axis=2)
        previous = np.concatenate([self._last_poses, poses[:-1]])
        times = track.times_s[:, None]
        moved_s = np.where((poses != previous).any(axis=2), times, self._last_moved_s)
        moved_s = np.maximum.accumulate(moved_s, axis=0)
        self._last_poses, self._last_moved_s = poses[-1:], moved_s[-1]
        return np.asarray((times - moved_s > _FROZEN_TIMEOUT_S).any(axis=1))

    def _detect_impossible_spacing(self, track: ScopeTrack, spacings_mm: Floats) -> Bools:
        forward = track.positions[:, :-1] - track.positions[:, 1:]
        chords = compute_norms(forward)
        heading = np.vecdot(forward, track.directions[:, :-1] + track.directions[:, 1:]) / 2
        is_far = chords > _MAX_CHORD_RATIO * spacings_mm + _CHORD_TOLERANCE_MM
        is_near = chords < self._min_chord_ratio * spacings_mm
        is_impossible = (is_far | is_near | (heading < BACKWARD_COSINE * chords)).any(axis=1)
        # A bend or metal may shorten one gap. If all are short, this is another scope.
        ratios = compute_neighbor_arcs(track.positions, track.directions) / spacings_mm
        has_full_gap = (ratios >= _MIN_ARC_RATIO).any(axis=1)
        return is_impossible | (((ratios < _MIN_ARC_RATIO).sum(axis=1) > 1) & ~has_full_gap)


def select_statuses(faults: Faults) -> tuple[Status, ...]:
    """Return each frame's first status that applies, or `Status.OK`."""
    statuses, masks = [*faults, Status.OK], list(faults.values())
    return tuple(statuses[i] for i in np.array([*masks, np.ones_like(masks[0])]).argmax(axis=0))
