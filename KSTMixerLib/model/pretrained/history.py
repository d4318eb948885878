"""The scope's pose history, indexed by travel to be invariant to speed, pauses and frame rate."""

import math
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.recording.frames import ScopeTrack

SCOPE_LAGS_MM = np.array([35.0, 70.0, 120.0, 12.0])
"""Earlier poses of the whole scope. The last gives only the direction of movement."""
TRAIL_LAGS_MM = 12.0 * np.arange(1, 65) + 0.28 * np.arange(64) ** 2
"""Earlier poses of the first sensor, up to 1.9 m of travel ago."""
LAGS_MM = np.concatenate([SCOPE_LAGS_MM, TRAIL_LAGS_MM])
KEYFRAME_STEP_MM = 8.0
"""A frame is kept when the scope has moved this far since the last kept one."""
MAX_STEP_MM = 60.0
"""A longer step is a dropout or a seek, after which the history starts again."""


@dataclass(frozen=True, eq=False)
class ScopeHistory:
    """B frames with their history. A pose that is lost, or before the first frame, is NaN."""

    scopes: Floats
    """(B, 1 + len(SCOPE_LAGS_MM), N, 6) positions and directions, the present first."""
    trails: Floats
    """(B, len(TRAIL_LAGS_MM), 6) of the first sensor."""


def find_history_rows(keyframe_travel_mm: Floats, travel_mm: Floats) -> Ints:
    """Return, for each of `travel_mm` (B,) and `LAGS_MM`, the last keyframe that old, or -1."""
    return keyframe_travel_mm.searchsorted(travel_mm[:, None] - LAGS_MM, side="right") - 1


class KeyframeDetector:
    """Detects keyframes by travel. Pass frames in order, omitting those without any sensor."""

    def __init__(self) -> None:
        self._last_positions: list[list[float]] = []

    def measure_step(self, positions: list[list[float]]) -> float:
        """Return the movement since the last keyframe; from `KEYFRAME_STEP_MM`, this is the next.

        The first sensor that both frames track is compared. Without one, the step is infinite.
        """
        steps = map(math.dist, positions, self._last_positions)
        step_mm = next((step for step in steps if not math.isnan(step)), math.inf)
        if step_mm >= KEYFRAME_STEP_MM:
            self._last_positions = positions
        return step_mm


def find_history_frames(track: ScopeTrack) -> list[int]:
    """Return the frames of `track` that give a new `HistoryBuffer` the history after it."""
    detector = KeyframeDetector()
    keyframes = [
        index
        for index in np.flatnonzero(track.present.any(axis=1)).tolist()
        if detector.measure_step(track.positions[index].tolist()) >= KEYFRAME_STEP_MM
    ]
    return keyframes[-math.ceil(LAGS_MM[-1] / KEYFRAME_STEP_MM) - 1 :]


class HistoryBuffer:
    """Keeps the keyframes of one stream that can still be part of a frame's history."""

    def __init__(self, sensor_count: int) -> None:
        # Row 0 is the NaN pose that stands for every time before the first frame.
        self._poses = np.full((1, sensor_count, 6), np.nan, dtype=np.float32)
        self._travel_mm = np.array([-np.inf])
        self._keyframes = KeyframeDetector()

    def append_frames(self, track: ScopeTrack) -> ScopeHistory:
        """Append the stream's next frames, and return their histories."""
        poses = np.concatenate([track.positions, track.directions], axis=2, dtype=np.float32)
        travel_mm = np.empty(len(track))
        for index, positions in enumerate(track.positions.tolist()):
            travel_mm[index] = self._update_travel(positions, poses[index])
        rows = find_history_rows(self._travel_mm, travel_mm)
        scope_rows, trail_rows = rows[:, : len(SCOPE_LAGS_MM)], rows[:, len(SCOPE_LAGS_MM) :]
        scopes = np.concatenate([poses[:, None], self._poses[scope_rows]], axis=1)
        history = ScopeHistory(scopes, self._poses[trail_rows, 0])
        if (expired_count := int(rows[-1, -1]) - 1) > 0:
            expired = np.arange(1, expired_count)
            self._poses = np.delete(self._poses, expired, axis=0)
            self._travel_mm = np.delete(self._travel_mm, expired)
        return history

    def _update_travel(self, positions: list[list[float]], pose: Floats) -> float:
        """Return the travel up to this frame, and keep the frame if it is a keyframe."""
        last_mm = max(float(self._travel_mm[-1]), 0.0)
        if all(math.isnan(position[0]) for position in positions):
            return last_mm
        step_mm = self._keyframes.measure_step(positions)
        if step_mm < KEYFRAME_STEP_MM:
            return last_mm + step_mm
        if step_mm <= MAX_STEP_MM:
            self._append_keyframes([last_mm + step_mm], pose[None])
        else:
            # A NaN keyframe and a travel beyond every lag separate the old history from the new.
            restart_mm = last_mm + MAX_STEP_MM
            self._append_keyframes(
                [restart_mm, restart_mm + LAGS_MM[-1]], np.stack([self._poses[0], pose])
            )
        return float(self._travel_mm[-1])

    def _append_keyframes(self, travel_mm: list[float], poses: Floats) -> None:
        self._travel_mm = np.concatenate([self._travel_mm, travel_mm])
        self._poses = np.concatenate([self._poses, poses])
