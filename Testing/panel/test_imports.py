"""The panel in a new process that cannot import any package that a fresh Slicer lacks."""

import os
import sys

from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.base.progress import PROGRESS_LINES_VARIABLE
from KSTMixerLib.recording.files import write_recording
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from Testing.demo_data import MODEL_PATH, get_deep_frames, load_demo_model
from Testing.extension.archives import PROJECT_DIRECTORY, run_process

# Loaded modules are removed, so that the window's imports hide none of the panel's.
HIDE_UNBUNDLED_PACKAGES = """
import sys
from importlib.metadata import packages_distributions

bundled = {"numpy", "scipy", "vtk", "vtkmodules", "PIL", "SimpleITK", "slicer", *sys.argv[1:]}
distributions = packages_distributions()
bundled |= {
    name for name, owners in distributions.items() if {"charset-normalizer", "pydicom"} & {*owners}
}
absent = set(distributions) - bundled - {"KSTMixerLib", "PySide6", "shiboken6"}
assert {"tqdm", "matplotlib"} <= absent
for name in list(sys.modules):
    top = name.partition(".")[0]
    if top in absent or (top == "KSTMixerLib" and ".standalone" not in name):
        del sys.modules[name]
sys.modules.update(dict.fromkeys(absent))
"""
START_WITH_BUNDLED_PACKAGES = f"""
from KSTMixerLib.standalone.application import start_application
from KSTMixerLib.standalone.module_host import host_module
from Testing.panel import steps
from Testing.standalone import user

application = start_application()
{HIDE_UNBUNDLED_PACKAGES}
widget = host_module(application.window)
panel = widget.panel
"""


def run_with_bundled_packages(script, tmp_path, *installed):
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}
    program = START_WITH_BUNDLED_PACKAGES + script + "widget.cleanup()"
    run_process(sys.executable, "-c", program, *installed, cwd=PROJECT_DIRECTORY, env=environment)


def test_without_pyigtl_the_panel_opens_replays_and_reports_the_missing_package(display, tmp_path):
    script = f"""
from pathlib import Path
from KSTMixerLib.recording.files import write_recording
from Testing.demo_data import MODEL_PATH, get_deep_frames

steps.load_model(panel, MODEL_PATH)
for button, answers in ((panel.ui.demo, ["OK", "Cancel"]), (panel.navigation.ui.start, ["Cancel"])):
    with user.answer_dialogs(*answers):
        user.click_widget(button)
    assert "needs pyigtl" in steps.get_message(panel)

path = Path({str(tmp_path)!r}, "run.csv")
write_recording(get_deep_frames(), path)
steps.open_replay(panel, path)
steps.wait_for_status(panel, "Tracking")

user.select_item(steps.expand_section(panel.tracker).input, "Transforms in the scene")
user.click_widget(panel.tracker.ui.connectButton)
assert panel.logic.live_source is not None
"""
    run_with_bundled_packages(script, tmp_path)


def test_the_demo_starts_without_a_dialog_and_needs_only_pyigtl(display, tmp_path):
    script = """
user.click_widget(panel.ui.demo)
steps.wait_for_status(panel, "Tracking")
"""
    run_with_bundled_packages(script, tmp_path, "pyigtl", "crcmod")


def test_the_commands_that_the_panel_starts_need_nothing_that_slicer_lacks(tmp_path):
    colon = load_demo_model().colon
    write_volume(make_synthetic_ct(colon), tmp_path / "ct.nrrd")
    write_recording(get_deep_frames(), tmp_path / "run.csv")
    anus, cecum = (
        ",".join(map(str, colon.interpolate_centerline(arc))) for arc in (5.0, colon.length_mm - 5)
    )
    ends = [f"--anus={anus}", f"--cecum={cecum}"]
    commands = [
        ["centerline", "ct.nrrd", *ends, "-o", "c.mrk.json", "--surface", "wall.vtp"],
        ["convert", "run.csv", "-o", "run.igs.mha"],
        ["predict", str(MODEL_PATH), "run.csv", "-o", "estimates.csv"],
    ]
    script = f"""
from KSTMixerLib.cli.main import main
assert not any(map(main, {commands!r}))
"""
    environment = os.environ | {PROGRESS_LINES_VARIABLE: "1", "PYTHONPATH": str(PROJECT_DIRECTORY)}
    run_process(
        sys.executable, "-c", HIDE_UNBUNDLED_PACKAGES + script, cwd=tmp_path, env=environment
    )
