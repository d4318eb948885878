"""KSTMixer.py in a new process, as Slicer loads it: from the unpacked archive or a checkout."""

import os
import shutil
import sys

import pytest

from Testing.extension.archives import MODULES_PATH, PROJECT_DIRECTORY, run_process, unpack_archive

# The standalone window replaces desktop Slicer, so it is the only code from outside the archive.
WINDOW_SETUP_SCRIPT = """
import sys
from pathlib import Path

import KSTMixerLib

KSTMixerLib.__path__.append(sys.argv[1])
from KSTMixerLib.standalone.application import start_application
from KSTMixerLib.standalone.module_host import host_module

window = start_application().window
widget = host_module(window, Path("KSTMixer.py").resolve())
import slicer
"""


@pytest.fixture
def run_in_window(tmp_path):
    modules = unpack_archive(tmp_path) / MODULES_PATH
    shutil.copytree(PROJECT_DIRECTORY / "KSTMixerLib/standalone", tmp_path / "desktop/standalone")
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}

    def run_in_window(script):
        command = [sys.executable, "-c", WINDOW_SETUP_SCRIPT + script, tmp_path / "desktop"]
        return run_process(*command, cwd=modules, env=environment)

    return run_in_window


def test_the_self_test_tracks_the_demo_from_the_archive_alone(run_in_window):
    run_in_window(f"""
sys.modules["KSTMixer"].KSTMixerTest().runTest()
widget.cleanup()
files = [m.__file__ for name, m in sys.modules.items() if name.startswith("KSTMixer")]
assert any("estimator" in file for file in files)
assert not [file for file in files if file.startswith({str(PROJECT_DIRECTORY / "KSTMixer")!r})]
""")


def test_reload_applies_an_edit_of_the_library(run_in_window):
    run_in_window("""
with open("KSTMixerLib/panel/module_panel.py", "a") as source:
    source.write("ModulePanel.edited = True")
widget.onReload()
assert slicer.modules.KSTMixerWidget.panel.edited
slicer.modules.KSTMixerWidget.cleanup()
""")


def test_slicer_startup_imports_no_library_module_but_finds_the_library_in_a_checkout(tmp_path):
    script = f"""
import runpy, sys
from KSTMixerLib.standalone.desktop.api import install_desktop_classes

install_desktop_classes()
for name in [name for name in sys.modules if name.startswith("KSTMixerLib")]:
    del sys.modules[name]
sys.path[:] = [directory for directory in sys.path if directory != {str(PROJECT_DIRECTORY)!r}]
before = set(sys.modules)
runpy.run_path({str(PROJECT_DIRECTORY / "KSTMixer/KSTMixer.py")!r})
print(sorted(set(sys.modules) - before), sys.path[0])
"""
    assert run_process(sys.executable, "-c", script, cwd=tmp_path) == f"[] {PROJECT_DIRECTORY}\n"
