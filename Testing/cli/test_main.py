"""The command table, and the reports to a parent process."""

import sys
from argparse import ArgumentParser
from inspect import signature
from pkgutil import resolve_name

import pytest

from KSTMixerLib.base.progress import PROGRESS_LINES_VARIABLE, parse_job_line
from KSTMixerLib.cli.commands import COMMANDS
from KSTMixerLib.cli.main import main, parse_arguments
from KSTMixerLib.evaluation.methods import METHODS
from KSTMixerLib.logic.tasks import recordings
from KSTMixerLib.recording.scope_layout import SCOPE_PRESETS
from KSTMixerLib.simulation.runs import DEFAULT_RUNS


def format_help(name):
    parser = ArgumentParser()
    COMMANDS[name].add_arguments(parser)
    return " ".join(parser.format_help().split())


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_and_a_task_that_returns_text(name):
    assert "--help" in format_help(name)
    task = resolve_name(f"KSTMixerLib.{COMMANDS[name].task}")
    assert signature(task).return_annotation is str


def test_the_help_lists_the_current_presets_methods_and_run_count():
    assert all(name in format_help("track") for name in SCOPE_PRESETS)
    arguments = parse_arguments(["evaluate", "a.csv", "-o", "out", "--methods", *METHODS])
    assert arguments["method_names"] == list(METHODS)
    assert f"default: {DEFAULT_RUNS}" in format_help("simulate")


def test_a_value_may_start_with_a_minus_sign():
    argv = ["centerline", "ct.nrrd", "--anus", "-12,3,4", "--cecum", "-.5,-1,2", "-o", "c"]
    arguments = parse_arguments(argv)
    assert (arguments["anus"], arguments["cecum"]) == ((-12, 3, 4), (-0.5, -1, 2))


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        ("demo", "PySide6", "viewer"),
        ("markers images -o m.csv", "cv2", "camera"),
        ("evaluate a.csv -o report", "matplotlib", "train"),
        ("train --demo-phantom --preset paper -o m.kstm", "tensorflow", "train"),
        ("pretrain -o w.npz --cache cache", "keras", "train"),
    ],
)
def test_a_missing_package_gives_its_extra(monkeypatch, tmp_path, capsys, command, module, extra):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"'{extra}' extra" in line


def test_a_job_reports_the_traceback_of_an_unexpected_error(monkeypatch, capfd):
    monkeypatch.setenv(PROGRESS_LINES_VARIABLE, "1")
    monkeypatch.setattr(recordings, "is_model_file", lambda path: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["info", "run.csv"])
    kind, fields = parse_job_line(capfd.readouterr().out)
    assert (kind, "ZeroDivisionError" in fields["message"]) == ("error", True)
    assert "in describe_file" in fields["traceback"]
