"""The optional packages, and the check that precedes their use."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec

from KSTMixerLib.base.errors import KSTMixerError


@dataclass(frozen=True)
class OptionalDependency:
    """A package that only some features import."""

    package: str
    """The distribution name, as pip takes it."""
    module: str
    """The top-level import name."""
    version_range: str = ""
    extra: str | None = None
    """The extra in pyproject.toml that installs it; None if only Slicer's Python can lack it."""
    max_python_version: tuple[int, int] | None = None
    """The latest (major, minor) Python version for which it has a build; None for no limit."""

    @property
    def requirement(self) -> str:
        """The argument for `pip install`."""
        return self.package + self.version_range


PYIGTL = OptionalDependency("pyigtl", "pyigtl", ">=0.3.4,<0.4")
TENSORFLOW = OptionalDependency("tensorflow-cpu", "tensorflow", ">=2.18", "train", (3, 14))
KERAS = OptionalDependency("keras", "keras", ">=3.12", "train", (3, 14))
JOBLIB = OptionalDependency("joblib", "joblib", ">=1.4", "train")
MATPLOTLIB = OptionalDependency("matplotlib", "matplotlib", ">=3.9", "train")
SCIKIT_LEARN = OptionalDependency("scikit-learn", "sklearn", ">=1.5", "train")
SLICER_CORE = OptionalDependency("slicer-core", "slicer", ">=5.12.4,<5.13", "viewer", (3, 13))
# Keras and PySide6 are used only with TensorFlow and slicer-core, and so share their limits.
PYSIDE = OptionalDependency("PySide6-Essentials", "PySide6", ">=6.12", "viewer", (3, 13))
OPENCV = OptionalDependency("opencv-python-headless", "cv2", ">=5.0", "camera")

TRAINING_DEPENDENCIES = (TENSORFLOW, KERAS, JOBLIB, MATPLOTLIB, SCIKIT_LEARN)
VIEWER_DEPENDENCIES = (SLICER_CORE, PYSIDE)
OPTIONAL_DEPENDENCIES = (PYIGTL, *TRAINING_DEPENDENCIES, *VIEWER_DEPENDENCIES, OPENCV)


def is_installed(dependency: OptionalDependency) -> bool:
    """Return whether `dependency.module` can be found, without importing it."""
    return sys.modules.get(dependency.module) is not None or bool(find_spec(dependency.module))


def require_dependencies(feature: str, *dependencies: OptionalDependency) -> None:
    """Raise `KSTMixerError` unless all `dependencies` are installed.

    `feature` is the subject of the message, such as "Training". If a missing package has no build
    for the running Python, the message names the Python versions that have one.
    """
    missing = [dependency for dependency in dependencies if not is_installed(dependency)]
    major, minor = sys.version_info[:2]
    for dependency in missing:
        limit = dependency.max_python_version
        if limit is not None and (major, minor) > limit:
            raise KSTMixerError(
                f"{feature} needs {dependency.package}, which is not available for Python "
                f"{major}.{minor}. Install KSTMixer with its '{dependency.extra}' extra on "
                f"Python 3.12 to {limit[0]}.{limit[1]}."
            )
    if missing:
        dependency = missing[0]
        remedy = (
            f"Install KSTMixer with its '{dependency.extra}' extra."
            if dependency.extra
            else f'Install it with: pip install "{dependency.requirement}"'
        )
        raise KSTMixerError(f"{feature} needs {dependency.package}. {remedy}")
