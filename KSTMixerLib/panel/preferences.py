"""Application settings, which belong to the computer and are not saved with a scene."""

from datetime import datetime
from pathlib import Path

import qt

from KSTMixerLib.base.files import find_unused_path

_OUTPUT_DIRECTORY_KEY = "KSTMixer/Folder"
_TRAINING_PYTHON_KEY = "KSTMixer/TrainingPython"


def get_output_directory() -> Path:
    """Return the directory for recordings, trained models and reports."""
    return Path(qt.QSettings().value(_OUTPUT_DIRECTORY_KEY) or Path.home() / "KSTMixer")


def set_output_directory(directory: str) -> None:
    qt.QSettings().setValue(_OUTPUT_DIRECTORY_KEY, _strip_quotes(directory))


def make_output_path(prefix: str, suffix: str) -> Path:
    """Return an unused path in the output directory, named by `prefix` and the current time."""
    stem = f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}"

    def make_path(number: int) -> Path:
        return get_output_directory() / (stem + (f"-{number}" if number > 1 else "") + suffix)

    return find_unused_path(make_path)


def get_training_python() -> str:
    """Return the interpreter for training and evaluation; empty for Slicer's own."""
    return str(qt.QSettings().value(_TRAINING_PYTHON_KEY) or "")


def set_training_python(executable: str) -> None:
    qt.QSettings().setValue(_TRAINING_PYTHON_KEY, _strip_quotes(executable))


def _strip_quotes(path: str) -> str:
    """Remove the quotes that Windows' "Copy as path" adds."""
    return path.strip().strip('"')
