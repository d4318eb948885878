import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.cli.main import main
from KSTMixerLib.logic.tasks.inputs import expand_globs
from KSTMixerLib.recording.files import write_recording
from Testing.demo_data import MODEL_PATH, get_deep_frames, load_demo_model


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    directory = tmp_path / "Prüfung 1"
    write_recording(get_deep_frames(20), directory / "runs" / "a.csv")
    write_colon(load_demo_model().colon, directory / "c.mrk.json")
    shutil.copy(directory / "runs" / "a.csv", directory / "runs" / "b.csv")
    shutil.copy(MODEL_PATH, directory / "m.kstm")
    (directory / "foreign").mkdir()
    for name in ("summary.csv", "ct.nrrd", "data.zip", "depth.png", "talk.gif"):
        (directory / "foreign" / name).write_text("from another program")
    monkeypatch.chdir(directory)


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict m.kstm runs/a.csv -o .", "is a "),
        ("predict m.kstm runs -o e.csv", "is a "),
        ("predict m.kstm 'two\nlines.csv' -o e.csv", "no recording file"),
        ("predict m.kstm runs/a.csv -o runs/a.csv", "also an input"),
        ("predict m.kstm runs/a.csv -o runs/b.csv", "--force"),
        ("predict m.kstm runs/a.csv -o e.csv --tip-offset nan", "tip offset"),
        ("predict m.kstm runs/a.csv -o e.csv --tip-offset -5e3", "tip offset"),
        ("predict m.kstm runs/a.csv -o e.csv --flipped Sensor1", "Sensor1 is not a sensor"),
        ("predict m.kstm runs/a.csv -o e.csv --names Sensor1ToTracker,Rear", "no tool Rear"),
        ("predict m.kstm runs/a.csv -o e.csv --reference Phantom", "no tool Phantom"),
        ("predict m.kstm runs/a.csv -o e.csv --spacing 100", "trained for one layout"),
        ("predict pretrained runs/a.csv -o e.csv --scope tip", "the layout has 1"),
        ("predict pretrained runs/a.csv -o e.csv --scope aurora", "aurora-6"),
        ("predict pretrained runs/a.csv -o e.csv --spacing 0.1", "in millimeters"),
        ("track pretrained --listen --port 0 -o e.csv", "Add --centerline"),
        ("simulate c.mrk.json -o new --scope tip --sensors 2", "Leave out --sensors"),
        ("train runs/a.csv -o new.kstm --sensors 2", "not 2"),
        ("train c.mrk.json -o new.kstm --preset paper --fine-tune pretrained", "fine-tuned"),
        ("train -o new.kstm", "nothing to train on"),
        ("pretrain -o w.kstm --cache cache", ".npz"),
        ("pretrain -o w.npz --cache cache --steps 0", "--steps"),
        ("pretrain -o w.npz --cache cache --seed -1", "seed is -1"),
        ("train -o runs/a.csv runs/b.csv", "--force"),
        ("predict m.kstm runs/a.csv -o runs/a.csv --force", "also an input"),
        ("predict m.kstm runs/a.csv -o c.mrk.json", "holds a centerline, not estimates"),
        ("track m.kstm --listen --port 0 --seconds 0.1 -o runs/a.csv", "--force"),
        ("convert runs/a.csv -o runs/b.csv", "--force"),
        ("train runs/a.csv -o c.mrk.json", "holds a centerline, not a model"),
        ("evaluate runs/*.csv -o foreign", "summary.csv already exists"),
        ("phantom -o foreign/ct.nrrd", "--force"),
        ("package -o foreign/data.zip", "--force"),
        ("demo --screenshot foreign/depth.png", "--force"),
        ("demo --animation foreign/talk.gif", "--force"),
        ("predict m.kstm runs/a.csv -o e.csv --names '\x1b[2J\r'", r"no tool \x1b[2J"),
        ("train runs/*.csv -o runs/b.csv", "also an input"),
        ("train runs/*.dat -o new.kstm", "no recording file"),
        ("train missing.csv -o m.kstm/new.kstm", "Cannot write"),
        ("evaluate runs/*.csv -o report", "same run"),
        ("evaluate runs/*.csv -o m.kstm", "Cannot write"),
        ("simulate c.mrk.json -o m.kstm", "Cannot write"),
        ("centerline ct.nrrd --anus -1,2,3 --cecum -.5,2,3 -o n.mrk.json --surface s.stl", ".vtp"),
    ],
)
def test_invalid_input_gives_its_cause_in_one_line_and_changes_no_file(capsys, command, cause):
    before = read_all_files()
    assert main(shlex.split(command)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert read_all_files() == before


def test_earlier_estimates_are_replaced():
    for run in ("runs/a.csv", "runs/b.csv"):
        assert main(["predict", "m.kstm", run, "-o", "e.csv"]) == 0


@pytest.mark.parametrize("command", ["predict m.kstm", "convert"])
def test_force_replaces_a_recording(command):
    write_recording(get_deep_frames(3), Path("short.csv"))
    assert main([*command.split(), "runs/a.csv", "-o", "short.csv", "--force"]) == 0
    assert len([row for row in Path("short.csv").read_text().splitlines() if row[0] != "#"]) == 21


def test_control_characters_are_escaped_in_ordinary_output(capsys):
    write_recording(get_deep_frames(3).replace_header(notes="\x9b2J"), Path("n.csv"))
    assert main(["info", "n.csv"]) == 0
    assert r"\x9b2J" in capsys.readouterr().out


def test_naming_fewer_sensors_drops_the_flips_of_the_others():
    run = get_deep_frames(20)
    sensors = replace(run.header.sensors, flipped=("Sensor9ToTracker",))
    write_recording(run.replace_header(sensors=sensors), Path("f.csv"))
    assert main(["predict", "m.kstm", "f.csv", "--names", "Sensor1ToTracker", "-o", "e.csv"]) == 0


def test_wildcards_are_expanded_and_brackets_are_not_wildcards():
    Path("runs").rename("runs [1]")
    runs = [Path("runs [1]", name) for name in ("a.csv", "b.csv")]
    assert expand_globs([Path("runs [1]/*.csv"), runs[0]]) == [*runs, runs[0]]


@pytest.mark.parametrize("argument", ["m.kstm", "--help"])
def test_a_closed_pipe_ends_a_command_without_an_error_message(monkeypatch, argument):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "KSTMixerLib.cli", "info", argument]
    process = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (process.returncode, process.stderr) == (141, b"")


def test_info_shows_notes_without_escaping_non_ascii_characters(capsys):
    write_recording(get_deep_frames(20).replace_header(notes="Prüfung"), Path("n.csv"))
    assert main(["info", "n.csv"]) == 0
    assert "Prüfung" in capsys.readouterr().out
