"""Loads KSTMixer.py and manages its widget's lifecycle as the desktop application does."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import slicer
from PySide6.QtCore import Property
from PySide6.QtWidgets import QWidget

from KSTMixerLib.base.resources import get_resource_path
from KSTMixerLib.standalone.desktop.strict_qt import StrictObject, unwrap_value
from KSTMixerLib.standalone.main_window import MainWindow

MODULE_FILE = get_resource_path().parent / "KSTMixer" / "KSTMixer.py"


class _ModuleFrame(QWidget):
    """The Qt widget that contains the module's controls."""

    is_entered = False
    isEntered = Property(bool, lambda self: self.is_entered)


class _WidgetRepresentation(StrictObject):
    """`slicer.qSlicerScriptedLoadableModuleWidget`: the `parent` of the module's Python widget."""

    def reload(self) -> None:
        slicer.modules.KSTMixerWidget = sys.modules["KSTMixer"].KSTMixerWidget(self)
        slicer.modules.KSTMixerWidget.setup()

    def self(self) -> Any:
        return slicer.modules.KSTMixerWidget


class _ScriptedModule:
    """`slicer.qSlicerScriptedLoadableModule`, which creates its widget on first request."""

    name = "KSTMixer"

    def __init__(self, window: MainWindow, module_file: Path) -> None:
        self.path = str(module_file)
        self._window = window
        self._representation: _WidgetRepresentation | None = None

    def widgetRepresentation(self) -> _WidgetRepresentation:
        if self._representation is None:
            frame = _ModuleFrame()
            self._window.replace_panel(frame)
            self._representation = _WidgetRepresentation(frame)
            self._representation.reload()
        return self._representation


def load_module(window: MainWindow, module_file: Path = MODULE_FILE) -> None:
    """Register the module as Slicer does at startup, without creating its widget."""
    spec = importlib.util.spec_from_file_location("KSTMixer", module_file)
    assert spec and spec.loader
    source = sys.modules["KSTMixer"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(source)
    slicer.qSlicerScriptedLoadableModule = _ScriptedModule
    slicer.qSlicerScriptedLoadableModuleWidget = _WidgetRepresentation
    slicer.modules.kstmixer = _ScriptedModule(window, module_file)
    source.KSTMixer(slicer.modules.kstmixer)


def host_module(window: MainWindow, module_file: Path = MODULE_FILE) -> Any:
    """Load the module, enter it in `window`, and return its KSTMixerWidget."""
    load_module(window, module_file)
    widget = slicer.util.getModuleWidget("KSTMixer")
    unwrap_value(widget.parent).is_entered = True
    widget.enter()
    return widget
