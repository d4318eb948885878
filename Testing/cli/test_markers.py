import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.ground_truth.marker_table import read_marker_table
from KSTMixerLib.model.model_file import load_model
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import simulate_demo_run
from KSTMixerLib.simulation.sensor_layout import choose_spacings
from Testing.cli.command_line import run_kstmixer
from Testing.ground_truth.rgbd.rgbd_scene import RgbdScene
from Testing.ground_truth.rgbd.rgbd_sequence import render_rgbd_sequence

COLON = make_demo_phantom().colon
FRAME_COUNT = 70


def simulate_withdrawal(colon, seed):
    """Return a withdrawal downsampled to FRAME_COUNT frames at 6 Hz."""
    run = simulate_demo_run(colon, choose_spacings(colon), seed)
    run = run[np.linspace(len(run) // 2, len(run) - 1, FRAME_COUNT).astype(int)]
    return replace(run, times_s=np.arange(FRAME_COUNT) / 6)


@pytest.fixture(scope="module")
def rendered_runs(tmp_path_factory):
    """Write two runs without ground truth, with images in Open3D's and in TUM's layout."""
    directory = tmp_path_factory.mktemp("día de prácticas")
    write_colon(COLON, directory / "colon.mrk.json")
    sequences = []
    for number in (0, 1):
        run = simulate_withdrawal(COLON, seed=number)
        write_recording(replace(run, markers=None), directory / f"run{number}.csv")
        scene = RgbdScene(COLON, seed=20 + number)
        sequences.append(
            (run, render_rgbd_sequence(scene, run, directory / f"frames{number}", tum=bool(number)))
        )
    return directory, sequences


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("labels", [False, True])
def test_markers_are_found_despite_clutter_and_occlusion(rendered_runs, tmp_path, number, labels):
    directory, sequences = rendered_runs
    (run, sequence), frames = sequences[number], directory / f"frames{number}"
    options = [
        "--centerline",
        directory / "colon.mrk.json",
        *(["--labels", frames / "labels"] * labels),
    ]
    assert run_kstmixer("markers", frames, "-o", tmp_path / "m.csv", *options) == 0
    table = read_marker_table(tmp_path / "m.csv")
    score = sequence.score_positions(table.positions)
    assert sequence.visible.mean() < 0.97
    assert score.found >= 0.98
    assert score.wrong == 0
    assert score.mean_mm <= 3
    np.testing.assert_allclose(table.times_s, run.times_s, atol=1e-3)


def test_markers_from_images_can_be_used_to_train_and_evaluate(rendered_runs, tmp_path):
    directory, sequences = rendered_runs
    joined = [tmp_path / f"truth{number}.csv" for number in (0, 1)]
    for number, output in enumerate(joined):
        run, table = directory / f"run{number}.csv", tmp_path / f"markers{number}.csv"
        assert (
            run_kstmixer("markers", directory / f"frames{number}", "--recording", run, "-o", table)
            == 0
        )
        assert run_kstmixer("truth", run, table, "--fit-camera", "-o", output) == 0
        assert (
            np.nanmean(compute_norms(read_recording(output).markers - sequences[number][0].markers))
            < 6
        )
    assert run_kstmixer("train", joined[0], "-o", tmp_path / "model.kstm") == 0
    assert load_model(tmp_path / "model.kstm").provenance.frames == FRAME_COUNT
    fast_options = ["--methods", "lookup", "mean", "--workers", "1"]
    assert run_kstmixer("evaluate", *joined, "-o", tmp_path / "report", *fast_options) == 0
    methods = json.loads((tmp_path / "report" / "results.json").read_text())["methods"]
    assert methods["lookup"]["paper"]["overall"]["med_mm"] < 30


def test_magenta_markers_on_an_open_colon_are_numbered_without_a_centerline(tmp_path, capsys):
    angles = np.linspace(-0.7, 3.7, 60)
    colon = Colon.from_centerline(
        170 * np.column_stack([-np.cos(angles), 0 * angles, np.sin(angles)])
    )
    scene = RgbdScene(colon, seed=5, clutter=False, marker_color=(210, 60, 200))
    sequence = render_rgbd_sequence(
        scene, simulate_withdrawal(colon, seed=0)[::4], tmp_path / "frames"
    )
    options = ["--colour", "C83CD2", "--picture", tmp_path / "número.png"]
    assert run_kstmixer("markers", tmp_path / "frames", "-o", tmp_path / "m.csv", *options) == 0
    score = sequence.score_positions(read_marker_table(tmp_path / "m.csv").positions)
    assert (score.found > 0.95, score.wrong) == (True, 0)
    assert "clockwise" in capsys.readouterr().out
    assert (tmp_path / "número.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def image_directory(rendered_runs, tmp_path):
    """Return a copy of the last 10 images."""
    skipped = shutil.ignore_patterns("000[0-5]*")
    return shutil.copytree(rendered_runs[0] / "frames0", tmp_path / "frames", ignore=skipped)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--centerline"),
        (["--count", "2"], "4 or more"),
        (["--colour", "cyan"], "markers' color"),
        (["--colour", "808080"], "not a saturated color"),
        (["--depth-scale", "5000"], "--depth-scale"),
        (["--fps", "0"], "above zero"),
        (["--labels", "nowhere"], "no .txt label files"),
        (["--picture", "frame.jpg"], "does not end in .png"),
    ],
)
def test_an_invalid_option_gives_one_line_and_no_table(
    image_directory, tmp_path, capsys, options, message
):
    assert run_kstmixer("markers", image_directory, "-o", tmp_path / "m.csv", *options) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "m.csv").exists()


@pytest.mark.parametrize("damaged", ["depth/00062.png", "color/00062.jpg"])
def test_a_damaged_image_is_named_in_one_line(image_directory, tmp_path, capfd, damaged):
    (image_directory / damaged).write_bytes((image_directory / damaged).read_bytes()[:200])
    assert run_kstmixer("markers", image_directory, "-o", tmp_path / "m.csv") == 1
    [line] = capfd.readouterr().err.splitlines()
    assert "00062" in line


def test_an_input_is_never_overwritten(rendered_runs, image_directory, capsys):
    run = rendered_runs[0] / "run0.csv"
    assert run_kstmixer("markers", image_directory, "--recording", run, "-o", run) == 1
    image_option = ["--picture", image_directory / "depth" / "00062.png"]
    assert (
        run_kstmixer("markers", image_directory, "-o", image_directory / "m.csv", *image_option)
        == 1
    )
    assert capsys.readouterr().err.count("also an input") == 2
    assert run_kstmixer("markers", image_directory, "-o", run) == 1
    assert "may be a recording" in capsys.readouterr().err
