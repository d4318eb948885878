"""Starts the environment of a Slicer module: a scene, the desktop's API and a window."""

import atexit
import locale
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from PySide6.QtCore import QLoggingCategory
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from KSTMixerLib.base.resources import get_resource_path
from KSTMixerLib.standalone.desktop import api
from KSTMixerLib.standalone.main_window import MainWindow
from KSTMixerLib.standalone.slicer_core import SlicerCore


@dataclass(frozen=True)
class Application:
    scene: Any
    window: MainWindow


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@cache
def start_application() -> Application:
    """Return the process's only application, with its window shown and its panel empty."""
    if not has_display():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        QLoggingCategory.setFilterRules("default.warning=false")  # The plugin's limits.
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    QApplication(["KSTMixer"], organizationName="KSTMixer", applicationName="KSTMixer")
    # QApplication sets the user's locale, whose decimal separator VTK may not parse.
    locale.setlocale(locale.LC_NUMERIC, "C")
    QApplication.setStyle("Fusion")
    QApplication.setWindowIcon(QIcon(str(get_resource_path("Icons", "KSTMixer.png"))))

    temporary_directory = Path(tempfile.mkdtemp(prefix="KSTMixer-"))
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
    core = SlicerCore(temporary_directory)
    api.install_desktop_classes()
    api.install_desktop_objects(core)

    window = MainWindow()
    api.install_layout_manager(window.views.three_d)
    window.show()
    return Application(core.scene, window)
