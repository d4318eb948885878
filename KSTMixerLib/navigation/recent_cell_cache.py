"""A cache keyed by the grid cells that the tip entered last, so a pause adds no entries."""

from collections.abc import Iterator

import numpy as np

from KSTMixerLib.base.arrays import Floats

_CELL_MM = 25.0
_MAX_CELLS = 32

Cell = tuple[float, ...]
"""A cell's center."""


class RecentCellCache[Value]:
    """Holds one value for each of the last `_MAX_CELLS` cells that the tip has entered."""

    def __init__(self) -> None:
        self._values: dict[Cell, Value] = {}
        self._last_cell: Floats = np.full((1, 3), np.nan)

    @property
    def values(self) -> list[Value]:
        """The cached values, oldest first."""
        return list(self._values.values())

    def find_cell_entries(self, tips: Floats) -> Iterator[tuple[int, Cell]]:
        """Return the frames and cells at which the stream's next `tips` (T, 3) change cell."""
        tracked = np.flatnonzero(~np.isnan(tips[:, 0]))
        centers = _CELL_MM * (np.floor(tips[tracked] / _CELL_MM) + 0.5)
        cells = np.concatenate([self._last_cell, centers])
        self._last_cell = cells[-1:]
        entered = (cells[1:] != cells[:-1]).any(axis=1)
        return zip(tracked[entered].tolist(), map(tuple, cells[1:][entered].tolist()), strict=True)

    def put(self, cell: Cell, value: Value) -> None:
        self._values.pop(cell, None)
        self._values[cell] = value
        if len(self._values) > _MAX_CELLS:
            del self._values[next(iter(self._values))]

    def clear(self) -> None:
        self._values.clear()


def find_cached_frames(tips: Floats) -> list[int]:
    """Return the frames that alone give a new cache the state that all `tips` (T, 3) give."""
    cache: RecentCellCache[int] = RecentCellCache()
    for frame, cell in cache.find_cell_entries(tips):
        cache.put(cell, frame)
    return cache.values
