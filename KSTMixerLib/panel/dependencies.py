"""Asks for consent to install optional packages, at the point of use."""

import sys
from collections.abc import Callable, Sequence

import slicer
from slicer.i18n import tr as _

from KSTMixerLib.base.dependencies import (
    JOBLIB,
    MATPLOTLIB,
    PYIGTL,
    TENSORFLOW,
    TRAINING_DEPENDENCIES,
    OptionalDependency,
    is_installed,
)
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.module_logic import ModuleLogic


def run_with_openigtlink(logic: ModuleLogic, action: Callable[[], object]) -> None:
    """Call `action`, after installing pyigtl if it is missing."""
    cause = _("OpenIGTLink needs pyigtl (under 1 MB).")
    advice = _("Replay and transforms in the scene work without it.")
    _run_when_installed(logic, (PYIGTL,), cause, advice, action)


def run_with_report_packages(logic: ModuleLogic, action: Callable[[], object]) -> None:
    """Call `action`, after installing what the default evaluation needs if it is missing."""
    cause = _("The evaluation needs matplotlib and joblib.")
    advice = _("You can instead choose another Python that has them, under Training.")
    _run_when_installed(logic, (JOBLIB, MATPLOTLIB), cause, advice, action)


def run_with_tensorflow(logic: ModuleLogic, action: Callable[[], object]) -> None:
    """Call `action`, after installing the `train` extra's packages if any is missing."""
    cause = _("This needs TensorFlow, scikit-learn and matplotlib (about 2 GB).")
    advice = _("You can instead choose another Python that has them, under Training.")
    if sys.platform == "darwin" and not is_installed(TENSORFLOW):
        refusal = _("They cannot be installed into Slicer for macOS.")
        raise KSTMixerError(" ".join((cause, refusal, advice)))
    _run_when_installed(logic, TRAINING_DEPENDENCIES, cause, advice, action)


def _run_when_installed(
    logic: ModuleLogic,
    dependencies: Sequence[OptionalDependency],
    cause: str,
    advice: str,
    action: Callable[[], object],
) -> None:
    if all(map(is_installed, dependencies)):
        action()
    elif slicer.util.confirmOkCancelDisplay(" ".join((cause, _("Download and install now?")))):
        logic.install_dependencies(dependencies, action)
    else:
        raise KSTMixerError(" ".join((cause, _("Nothing was installed."), advice)))
