from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.cli.main import main
from KSTMixerLib.geometry.transforms import (
    invert_rigid_transform,
    make_rigid_transform,
    transform_points,
)
from KSTMixerLib.ground_truth.marker_table import MarkerTable, write_marker_table
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.recording.transform_file import write_transform
from Testing.demo_data import MODEL_PATH, get_deep_frames
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.recording.sample_runs import make_withdrawal
from Testing.shared_data import get_phantom_run_paths

RUN = make_withdrawal()
CAMERA_TO_CT = make_random_rigid_transform(7)
IN_CAMERA = transform_points(invert_rigid_transform(CAMERA_TO_CT), RUN.markers)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recording(replace(RUN, markers=None).replace_header(colon=None), tmp_path / "run.csv")
    write_colon(RUN.header.colon, tmp_path / "colon.mrk.json")
    write_transform(CAMERA_TO_CT, tmp_path / "camera.tfm")
    write_marker_table(MarkerTable(RUN.times_s, RUN.markers), tmp_path / "ct.csv")
    write_marker_table(MarkerTable(RUN.times_s, RUN.markers[:, ::2]), tmp_path / "six.csv")
    write_marker_table(MarkerTable(RUN.times_s + 30, IN_CAMERA), tmp_path / "camera.csv")


def run_truth(tmp_path, *argv):
    assert main(["truth", *map(str, argv), "-o", "out.csv", "--force"]) == 0
    return read_recording(tmp_path / "out.csv")


def test_swapped_real_markers_are_corrected_and_the_inputs_are_unchanged(tmp_path, capsys):
    for path in get_phantom_run_paths():
        run = read_recording(path)
        swapped = run.markers.copy()
        swapped[60:66, [2, 3]] = run.markers[60:66, [3, 2]]
        write_marker_table(MarkerTable(run.times_s, swapped), tmp_path / "swapped.csv")
        before = (tmp_path / "swapped.csv").read_bytes()
        assert run_truth(tmp_path, path, "swapped.csv").markers == pytest.approx(
            run.markers, abs=0.001
        )
        assert "markers 3 and 4 from 10.00 to 10.83 s" in capsys.readouterr().out
        assert (tmp_path / "swapped.csv").read_bytes() == before


def test_a_recording_without_a_colon_gets_its_truth_and_a_hint(tmp_path, capsys):
    assert run_truth(tmp_path, "run.csv", "ct.csv").markers == pytest.approx(RUN.markers, abs=0.001)
    assert "give --centerline" in capsys.readouterr().out


@pytest.mark.parametrize("camera_option", ["--camera-to-ct=camera.tfm", "--fit-camera"])
def test_a_table_in_camera_coordinates_is_registered_by_a_file_or_by_the_rest_markers(
    tmp_path, capsys, camera_option
):
    options = "--clock-offset", "-30", "--centerline", "colon.mrk.json", camera_option
    run = run_truth(tmp_path, "run.csv", "camera.csv", *options)
    assert run.markers == pytest.approx(RUN.markers, abs=0.01)
    assert run.header.colon.markers == pytest.approx(RUN.header.colon.markers, abs=0.01)
    assert capsys.readouterr().out.count("residual") == (
        12 if camera_option == "--fit-camera" else 0
    )


def test_place_markers_replaces_the_rest_markers_with_those_of_the_table(tmp_path):
    run = run_truth(
        tmp_path, "run.csv", "six.csv", "--centerline=colon.mrk.json", "--place-markers"
    )
    assert run.header.colon.markers == pytest.approx(RUN.header.colon.markers[::2], abs=0.01)


def test_markers_streamed_at_half_the_rate_need_no_table(tmp_path):
    streamed = make_rigid_transform(np.eye(3), IN_CAMERA)
    streamed[::2] = np.nan
    names = (*RUN.header.tool_names, *(f"Marker{number:02d}ToCamera" for number in range(1, 13)))
    run = replace(RUN, poses=np.concatenate([RUN.poses, streamed], axis=1), markers=None)
    write_recording(run.replace_header(tool_names=names), tmp_path / "live.csv")
    markers = run_truth(tmp_path, "live.csv", "--fit-camera").markers
    assert markers[1:] == pytest.approx(RUN.markers[1:], abs=0.5)


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("camera.csv", "do not overlap"),
        ("camera.csv --fit-camera", "Add --centerline"),
        ("six.csv --centerline colon.mrk.json", "6 markers"),
        ("ct.csv --clock-offset nan", "not a number"),
        ("ct.csv --fit-camera --place-markers", "only one"),
        ("ct.csv -o ct.csv", "also an input"),
        ("ct.csv -o six.csv", "--force"),
        ("", "no streamed markers"),
    ],
)
def test_invalid_input_gives_one_line_and_writes_nothing(tmp_path, capsys, argv, cause):
    assert main(["truth", "-o", "out.csv", "run.csv", *argv.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("comments", ["kept", "removed"])
def test_estimates_are_rejected_as_ground_truth(tmp_path, capsys, comments):
    estimates = tmp_path / "estimates.csv"
    write_recording(get_deep_frames(20), tmp_path / "deep.csv")
    assert main(["predict", str(MODEL_PATH), "deep.csv", "-o", estimates.name]) == 0
    if comments == "removed":
        lines = estimates.read_text().splitlines(keepends=True)
        estimates.write_text("".join(line for line in lines if not line.startswith("#")))
    assert main(["truth", "deep.csv", estimates.name, "-o", "out.csv"]) == 1
    assert "a model's estimates" in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()
