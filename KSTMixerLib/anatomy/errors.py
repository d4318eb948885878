"""Errors that refer to a position on the CT."""

import re

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError

_POSITION_PATTERN = re.compile(r"Place \(RAS\): (-?\d+\.\d), (-?\d+\.\d), (-?\d+\.\d)\s*$")


class LocatedError(KSTMixerError):
    """An error with a RAS `position` (3,) in mm, which the end of its message repeats."""

    def __init__(self, message: str, position: Floats) -> None:
        super().__init__(f"{message} Place (RAS): {', '.join(f'{mm:.1f}' for mm in position)}")
        self.position = np.asarray(position, dtype=float)
        self._message = message

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the constructor's arguments, which differ from `args`."""
        return type(self), (self._message, self.position), self.__dict__


def place_in_message(message: str) -> Floats | None:
    """Return the RAS position (3,) that ends a printed `LocatedError`, or None for other text.

    It is for scripts that read a command's output. In Python, use the error's `position`.
    """
    match = _POSITION_PATTERN.search(message)
    return np.array(match.groups(), dtype=float) if match else None
