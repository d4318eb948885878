"""Installs `qt`, `ctk` and the desktop application's attributes of the `slicer` package."""

import sys
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import slicer
import vtkmodules
from PySide6.QtCore import QProcessEnvironment
from PySide6.QtWidgets import QApplication, QMessageBox
from vtkmodules.vtkCommonMath import vtkMatrix3x3, vtkMatrix4x4

from KSTMixerLib.standalone.desktop import i18n, scripted_module
from KSTMixerLib.standalone.desktop.ctk_widgets import ctkPathLineEdit
from KSTMixerLib.standalone.desktop.layout_manager import LayoutManager
from KSTMixerLib.standalone.desktop.qt_module import get_qt_class
from KSTMixerLib.standalone.desktop.strict_qt import make_strict_class, wrap_value
from KSTMixerLib.standalone.slicer_core import SlicerCore
from KSTMixerLib.standalone.views.render_view import RenderView
from KSTMixerLib.standalone.views.three_d_view import ThreeDView


@dataclass
class _App:
    """Substitute for `slicer.app`."""

    _core: SlicerCore
    _layout_manager: LayoutManager | None = None
    applicationName = "KSTMixer"

    @property
    def temporaryPath(self) -> str:
        return self._core.application_logic.GetTemporaryPath()

    def applicationLogic(self) -> Any:
        return self._core.application_logic

    def layoutManager(self) -> LayoutManager | None:
        return self._layout_manager

    def moduleManager(self) -> Any:
        return SimpleNamespace(module=lambda name: getattr(slicer.modules, name.lower(), None))

    def pauseRender(self) -> None:
        RenderView.pause_count += 1

    def resumeRender(self) -> None:
        RenderView.pause_count -= 1

    def processEvents(self) -> None:
        QApplication.processEvents()

    def startupEnvironment(self) -> Any:
        return wrap_value(QProcessEnvironment.systemEnvironment())

    def testingEnabled(self) -> bool:
        return False

    def topLevelWidgets(self) -> tuple[Any, ...]:
        return wrap_value(QApplication.topLevelWidgets())


@dataclass(frozen=True)
class _Module:
    """Substitute for a loadable module in `slicer.modules`."""

    _logic: Any

    def logic(self) -> Any:
        return self._logic


class _MessageBox(QMessageBox):
    def deleteLater(self) -> None:
        """Defer deletion until the dialog closes: `slicer.util` calls this before showing it."""
        self.finished.connect(super().deleteLater)


def install_desktop_classes() -> None:
    """Install the modules and classes that importing a scripted module requires."""
    _add_module("qt", __getattr__=get_qt_class)
    _add_module(
        "ctk",
        ctkMessageBox=make_strict_class(_MessageBox),
        ctkPathLineEdit=make_strict_class(ctkPathLineEdit),
    )
    # slicer.util imports `vtk` for its matrices. The real module loads every VTK library, which
    # delays the first frame; this one does so only when another name is requested.
    if "vtk" not in sys.modules:
        matrices = {"vtkMatrix3x3": vtkMatrix3x3, "vtkMatrix4x4": vtkMatrix4x4}
        _add_module("vtk", __path__=vtkmodules.__path__, __getattr__=_get_vtk_member, **matrices)
    slicer.ScriptedLoadableModule = sys.modules["slicer.ScriptedLoadableModule"] = scripted_module
    slicer.i18n = sys.modules["slicer.i18n"] = i18n


def install_desktop_objects(core: SlicerCore) -> None:
    """Set `slicer.mrmlScene`, `slicer.app` and `slicer.modules` from `core`."""
    slicer.mrmlScene = core.scene
    slicer.app = _App(core)
    slicer.modules = SimpleNamespace(
        **{name.lower(): _Module(logic) for name, logic in core.module_logics.items()}
    )


def install_layout_manager(view: ThreeDView) -> None:
    slicer.app._layout_manager = LayoutManager([view])


def _add_module(name: str, **members: Any) -> None:
    vars(sys.modules.setdefault(name, ModuleType(name))).update(members)


def _get_vtk_member(name: str) -> Any:
    if name.startswith("__"):  # PySide6 inspects every imported module.
        raise AttributeError(name)
    return getattr(import_module("vtkmodules.all"), name)
