"""The exception for errors that users can correct."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from KSTMixerLib.base.arrays import Floats


class KSTMixerError(Exception):
    """An error that the user can correct. Its message is one line with the cause and the remedy."""

    position: "Floats | None" = None
    """The RAS position (3,) in mm that the error refers to, if there is one."""
