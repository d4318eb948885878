import numpy as np
import pytest

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.cli.main import main
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.files import read_recording


@pytest.fixture
def run_simulate(tmp_path):
    curve = tmp_path / "my cölon.mrk.json"
    write_colon(Colon.from_centerline(np.array([[0.0, 0, 0], [0, 20, 150], [120, 0, 250]])), curve)
    return lambda directory, *argv: main(["simulate", str(curve), "-o", str(directory), *argv])


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_simulate_writes_runs_with_ground_truth_and_names_its_layout(
    run_simulate, tmp_path, capsys
):
    assert run_simulate(tmp_path / "runs", "--runs", "2") == 0
    runs = [read_recording(path) for path in (tmp_path / "runs").glob("*.csv")]
    assert len(runs) == 2
    assert all(run.header.simulated and run.markers.shape[1:] == (12, 3) for run in runs)
    assert "6 sensors, 70 mm apart, span 350 mm and cover" in capsys.readouterr().out


def test_simulate_reports_when_the_sensors_cannot_cover_the_scope(run_simulate, tmp_path, capsys):
    assert run_simulate(tmp_path, "--runs", "1", "--spacing", "50,60") == 0
    assert "cannot cover" in capsys.readouterr().out
    assert read_recording(next(tmp_path.glob("*.csv"))).header.spacings_mm == (50.0, 60.0)


@pytest.mark.parametrize(
    ("options", "expected_spacings"),
    [("--scope=tip", ()), ("--sensors=1", ()), ("--scope=coils-12", (100.0,) * 11)],
)
def test_simulate_accepts_a_preset_or_one_sensor(
    run_simulate, tmp_path, options, expected_spacings
):
    assert run_simulate(tmp_path, "--runs", "1", options) == 0
    header = read_recording(next(tmp_path.glob("*.csv"))).header
    assert header.spacings_mm == expected_spacings
    assert len(header.sensors.names) == len(expected_spacings) + 1


def test_the_same_seed_writes_the_same_bytes(run_simulate, tmp_path):
    for directory in "ab":
        run_simulate(tmp_path / directory, "--runs", "1", "--seed", "5")
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b")


def test_simulate_replaces_a_run_only_with_force(run_simulate, tmp_path, capsys):
    run_simulate(tmp_path, "--runs", "1")
    before = read_files(tmp_path)
    assert run_simulate(tmp_path, "--runs", "2", "--sensors", "4") == 1
    assert "already exists" in capsys.readouterr().err
    assert read_files(tmp_path) == before
    assert run_simulate(tmp_path, "--runs", "1", "--sensors", "4", "--force") == 0
    assert len(read_recording(next(tmp_path.glob("*.csv"))).header.tool_names) == 4


@pytest.mark.parametrize("argv", [("--runs", "0"), ("--seed", "-1"), ("--spacing", "0")])
def test_an_invalid_option_gives_one_line_and_no_directory(run_simulate, tmp_path, capsys, argv):
    assert run_simulate(tmp_path / "runs", *argv) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not (tmp_path / "runs").exists()
