"""Variants of a run at another speed or frame rate, or with a sensor lost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.recording.frames import ScopeTrack

SLOWDOWN = 10
FAST_RATE_HZ = 40
PAUSE_EVERY_S = 2.0
PAUSE_S = 4.0
"""Exceeds the network's window, which therefore holds no movement at the end of a pause."""
_PAUSE_FRAMES = 24
_MAX_GAP_S = 10.0


@dataclass(frozen=True, eq=False)
class Replay:
    label: str
    track: ScopeTrack
    rows: Ints
    """(T,) the row of `track` that corresponds to each recorded frame."""


def generate_replays(track: ScopeTrack) -> Iterator[Replay]:
    yield _make_slow_replay(track)
    yield _make_paused_replay(track)
    yield _make_fast_rate_replay(track)
    for sensor in range(1, track.positions.shape[1]):
        yield _make_dropout_replay(track, sensor)


def _make_slow_replay(track: ScopeTrack) -> Replay:
    frames = np.arange(len(track))
    indices = np.arange(SLOWDOWN * frames[-1] + 1) / SLOWDOWN
    times_s = SLOWDOWN * np.interp(indices, frames, track.times_s)
    return Replay(
        f"{SLOWDOWN} times slower", _interpolate_track(track, indices, times_s), SLOWDOWN * frames
    )


def _make_paused_replay(track: ScopeTrack) -> Replay:
    """Return `track` with pauses; the frame at which one starts is scored at its end."""
    stops = np.diff((track.times_s - track.times_s[0]) // PAUSE_EVERY_S, prepend=0) > 0
    repeats = 1 + _PAUSE_FRAMES * stops
    indices = np.repeat(np.arange(len(track)), repeats)
    waited_s = np.cumsum(np.diff(indices, prepend=-1) == 0) * PAUSE_S / _PAUSE_FRAMES
    paused = _interpolate_track(track, indices.astype(float), track.times_s[indices] + waited_s)
    return Replay("With pauses", paused, np.cumsum(repeats) - 1)


def _make_fast_rate_replay(track: ScopeTrack) -> Replay:
    """Return `track` at `FAST_RATE_HZ`, with each recorded frame on its nearest tick."""
    gaps_s = np.minimum(np.diff(track.times_s, prepend=track.times_s[0]), _MAX_GAP_S)
    rows = np.round(np.cumsum(gaps_s) * FAST_RATE_HZ).astype(int)
    ticks = np.arange(rows[-1] + 1)
    indices = np.interp(ticks, *np.unique(rows, return_index=True))
    return Replay(
        f"At {FAST_RATE_HZ} Hz", _interpolate_track(track, indices, ticks / FAST_RATE_HZ), rows
    )


def _make_dropout_replay(track: ScopeTrack, sensor: int) -> Replay:
    positions, directions = track.positions.copy(), track.directions.copy()
    positions[:, sensor] = directions[:, sensor] = np.nan
    reduced = ScopeTrack(track.times_s, positions, directions)
    return Replay(f"Without sensor {sensor + 1}", reduced, np.arange(len(track)))


def _interpolate_track(track: ScopeTrack, indices: Floats, times_s: Floats) -> ScopeTrack:
    """Return `track` at fractional frame `indices`; a sensor is lost if either frame lacks it."""
    before, after = np.floor(indices).astype(int), np.ceil(indices).astype(int)
    fractions = (indices - before)[:, None, None]
    positions, directions = (
        values[before] + fractions * (values[after] - values[before])
        for values in (track.positions, track.directions)
    )
    return ScopeTrack(times_s, positions, normalize_vectors(directions))
