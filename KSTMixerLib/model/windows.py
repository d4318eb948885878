"""Windows of past frames, sampled at the model's rate whatever the tracker's rate is."""

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints

RATE_HZ = 6.0
WINDOW_FRAMES = 18
LAGS_S = np.arange(WINDOW_FRAMES) / RATE_HZ
# At common tracker rates no sample then falls midway between two frames, where the rounding of a
# timestamp would decide.
_TIE_BREAK_S = 0.00127


def find_window_rows(times_s: Floats, newest: Ints) -> Ints:
    """Return the rows (B, WINDOW_FRAMES) nearest each of `LAGS_S` before the rows `newest` (B,).

    A lag that precedes the first frame gives -1.
    """
    targets_s = times_s[newest, None] - LAGS_S + _TIE_BREAK_S
    later = np.minimum(np.searchsorted(times_s, targets_s), newest[:, None])
    earlier = np.maximum(later - 1, 0)
    rows = np.where(times_s[later] - targets_s <= targets_s - times_s[earlier], later, earlier)
    rows[:, 0] = newest
    return np.where(targets_s < times_s[0] - 0.5 / RATE_HZ, -1, rows)


def gather_windows(features: Floats, rows: Ints, padding: float | None) -> Floats:
    """Return windows (B, WINDOW_FRAMES, F); row -1 gives `padding`, or frame 0 if that is None."""
    windows = features[np.maximum(rows, 0)]
    if padding is not None:
        windows[rows < 0] = padding
    return windows


class WindowBuffer:
    """Buffers the frames of a stream that later windows can still include."""

    def __init__(self, feature_count: int, padding: float | None) -> None:
        self._padding = padding
        self._times_s: Floats = np.empty(0)
        self._features: Floats = np.empty((0, feature_count), dtype=np.float32)

    def append_frames(self, times_s: Floats, features: Floats) -> Floats:
        buffered_count = len(self._times_s)
        times_s = np.concatenate([self._times_s, times_s])
        features = np.concatenate([self._features, features])
        rows = find_window_rows(times_s, np.arange(buffered_count, len(times_s)))
        oldest = max(int(rows[-1, -1]) - 1, 0)
        self._times_s, self._features = times_s[oldest:], features[oldest:]
        return gather_windows(features, rows, self._padding)
