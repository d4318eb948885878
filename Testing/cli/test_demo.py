import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from KSTMixerLib.base.outputs import OutputKind, detect_output_kind
from KSTMixerLib.cli.main import main
from KSTMixerLib.recording.files import write_recording
from Testing.demo_data import MODEL_PATH, get_deep_frames


@pytest.fixture
def start_demo(tmp_path):
    """Return a function that starts the command with no display."""
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    environment["XDG_CONFIG_HOME"] = str(tmp_path / "settings")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", "KSTMixerLib.cli", "demo"]
    return lambda *argv: subprocess.Popen([*command, *argv], cwd=tmp_path, env=environment, **pipes)


def test_with_no_display_the_demo_draws_an_animation_and_exits(start_demo, tmp_path):
    demo = start_demo(
        "--seconds", "3", "--screenshot", "last é.png", "--animation", "animation.gif"
    )
    output, errors = demo.communicate()
    assert (demo.returncode, errors) == (0, "")
    assert int(output.partition("Drew ")[2].split()[0]) > 1
    with Image.open(tmp_path / "last é.png") as image:
        three_d_view = np.asarray(image.convert("RGB"))[100:-50, 450:1100]
    assert len(np.unique(three_d_view.reshape(-1, 3), axis=0)) > 1000
    with Image.open(tmp_path / "animation.gif") as animation:
        assert animation.n_frames > 1
    assert detect_output_kind(tmp_path / "last é.png") is OutputKind.IMAGE
    assert detect_output_kind(tmp_path / "animation.gif") is OutputKind.ANIMATION


def test_ctrl_c_closes_the_empty_window_cleanly(start_demo):
    demo = start_demo("--empty", "--seconds", "500")
    assert "running off screen" in demo.stdout.readline()
    demo.send_signal(signal.SIGINT)
    _, errors = demo.communicate(timeout=100)
    in_event_loop, before_event_loop = (0, ""), (130, "kstmixer: Interrupted.\n")
    assert (demo.returncode, errors) in (in_event_loop, before_event_loop)


@pytest.mark.parametrize("model", [MODEL_PATH, "pretrained"], ids=["file", "pretrained"])
def test_a_recording_needs_no_ground_truth_to_be_shown(start_demo, tmp_path, model):
    write_recording(replace(get_deep_frames(), markers=None), tmp_path / "run.csv")
    demo = start_demo("--recording", "run.csv", "--model", model, "--seconds", "2")
    output, errors = demo.communicate()
    assert (demo.returncode, errors) == (0, "")
    assert int(output.partition("Drew ")[2].split()[0]) > 1


def test_a_missing_file_gives_one_line(start_demo):
    demo = start_demo("--recording", "absent.csv", "--model", "absent.npz")
    _, errors = demo.communicate()
    assert demo.returncode == 1
    assert "absent" in errors
    assert len(errors.splitlines()) == 1


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["--seconds", "0"], "--seconds"),
        (["--seconds", "nan"], "--seconds"),
        (["--screenshot", "run.csv"], ".png"),
        (["--animation", "animation.mp4"], ".gif"),
        (["--empty", "--model", "model.npz"], "--empty"),
    ],
)
def test_an_invalid_option_is_reported_before_the_window_opens(argv, cause, capsys):
    assert main(["demo", *argv]) == 1
    assert cause in capsys.readouterr().err
