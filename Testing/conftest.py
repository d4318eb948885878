import ctypes
import locale
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

QT_TEST_DIRECTORIES = {"logic", "panel", "scene", "standalone"}


def pytest_pycollect_makemodule(module_path):
    directories = set(module_path.relative_to(Path(__file__).parent).parts)
    if QT_TEST_DIRECTORIES & directories and find_spec("slicer"):
        install_checked_desktop_classes()


def install_checked_desktop_classes():
    """Make `qt` importable, restricted to the methods that were checked against PythonQt."""
    from KSTMixerLib.standalone.desktop import api, strict_qt
    from Testing.standalone.checked_calls import CHECKED_CALLS

    api.install_desktop_classes()
    strict_qt.allowed_member_names = CHECKED_CALLS


@pytest.fixture(scope="session")
def display():
    """Start Xvfb if there is no display, so that windows get real focus and pop-ups."""
    if os.environ.get("DISPLAY") or not shutil.which("Xvfb"):
        return
    # -terminate stops the server when its last client exits: Qt aborts if the server stops first.
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp"]
    server = subprocess.Popen([*command, "-terminate"], stdout=subprocess.PIPE, text=True)
    os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
    # This connection is never closed, so the server outlives the subprocesses that tests start.
    open_display = ctypes.CDLL("libX11.so.6").XOpenDisplay
    open_display.restype = ctypes.c_void_p
    assert open_display(None), f"Cannot connect to Xvfb on {os.environ['DISPLAY']}"


@pytest.fixture(scope="session")
def application(display, tmp_path_factory):
    from PySide6.QtCore import QSettings

    from KSTMixerLib.standalone.application import start_application

    install_checked_desktop_classes()
    settings_directory = str(tmp_path_factory.mktemp("settings"))
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings_directory)
    return start_application()


@pytest.fixture
def scene(application):
    application.scene.Clear(False)
    return application.scene


@pytest.fixture(autouse=True)
def callback_errors(monkeypatch):
    """Fail the test on exceptions in Qt slots and VTK observers, which are only printed."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: errors.append(error))
    yield errors
    if errors:
        raise errors[0]


@pytest.fixture(autouse=True)
def restore_locale():
    """Restore LC_CTYPE after the test, since some native libraries set it to the C locale."""
    before = locale.setlocale(locale.LC_CTYPE)
    yield
    locale.setlocale(locale.LC_CTYPE, before)
