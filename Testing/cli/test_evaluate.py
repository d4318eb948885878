import json

import pytest

from KSTMixerLib.base.progress import PROGRESS_LINES_VARIABLE, parse_job_line
from KSTMixerLib.cli.main import main
from KSTMixerLib.recording.files import write_recording
from Testing.evaluation.hairpin_runs import make_hairpin_runs

FAST_OPTIONS = ["--methods", "lookup", "mean", "--workers", "1"]


@pytest.fixture
def run_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    paths = [tmp_path / day / "summary.csv" for day in ("día 1", "día 2")]
    for run, path in zip(make_hairpin_runs(2), paths, strict=True):
        write_recording(run, path)
    return [str(path) for path in paths]


def test_evaluate_shows_progress_and_writes_the_report(run_paths, tmp_path, capfd, monkeypatch):
    monkeypatch.setenv(PROGRESS_LINES_VARIABLE, "1")
    assert main(["evaluate", *run_paths, "-o", str(tmp_path / "out"), *FAST_OPTIONS]) == 0
    messages = [parse_job_line(line) for line in capfd.readouterr().out.splitlines()]
    lines = messages[-1][1]["text"].splitlines()
    stored = json.loads((tmp_path / "out" / "results.json").read_text())
    med = stored["methods"]["lookup"]["paper"]["overall"]["med_mm"]
    assert [run["name"] for run in stored["runs"]] == ["día 1/summary.csv", "día 2/summary.csv"]
    assert messages[0][1]["step"].startswith("0 of 4 folds")
    assert any(line.startswith("Length look") and f"{med:.2f}" in line for line in lines)
    assert lines[-1].endswith("report.html.")
    assert main(["evaluate", *run_paths, "-o", str(tmp_path / "out"), *FAST_OPTIONS]) == 0


@pytest.mark.parametrize(
    ("options", "message"), [(["--seeds", "-1"], "from 0 to"), (["--workers", "0"], "1 to 60")]
)
def test_an_invalid_option_gives_one_line(run_paths, tmp_path, capsys, options, message):
    assert main(["evaluate", *run_paths, "-o", str(tmp_path / "out"), *options]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_report_never_replaces_a_recording(run_paths, tmp_path, capsys):
    assert main(["evaluate", *run_paths, "-o", str(tmp_path / "día 1"), *FAST_OPTIONS]) == 1
    assert "also an input" in capsys.readouterr().err
