import csv
import json
import re
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from KSTMixerLib.evaluation.cross_validation import evaluate
from KSTMixerLib.evaluation.methods import METHODS
from KSTMixerLib.evaluation.report.files import write_report
from KSTMixerLib.recording.escaping import decode_cell
from Testing.evaluation.hairpin_runs import make_hairpin_run, make_hairpin_runs

NAME = '=1+1,<b>"größe" & 50%_\\input{x}.csv'
LABEL = r"<i>$\nonsense$"


@pytest.fixture(scope="module")
def results():
    runs = make_hairpin_runs(simulated=True)
    runs[0] = replace(runs[0], name=NAME)
    mean = replace(METHODS["mean"], label=LABEL, seeded=True)
    return evaluate(runs, [METHODS["lookup"], mean], seeds=[3, 5])


@pytest.fixture(scope="module")
def files(results, tmp_path_factory):
    directory = write_report(results, tmp_path_factory.mktemp("report")).parent
    return {path.name: path.read_text(encoding="utf-8") for path in directory.iterdir()}


def test_every_file_gives_the_same_error(results, files):
    score = results.methods["mean"].paper
    med, stored = score.overall.med_mm, json.loads(files["results.json"])
    summary = list(csv.DictReader(files["summary.csv"].splitlines()))
    assert stored["methods"]["mean"]["paper"]["overall"]["med_mm"] == med
    assert float(summary[1]["med_mm"]) == pytest.approx(med, abs=1e-4)
    assert f"{med:.2f} ± {score.sd_mm:.2f}" in files["report.html"]
    assert rf"{med:.2f} $\pm$ {score.sd_mm:.2f}" in files["tables.tex"]


def test_undefined_metrics_are_empty(files):
    stored = json.loads(files["results.json"])
    assert stored["methods"]["lookup"]["paper"]["overall"]["radius_coverage"] is None
    assert next(csv.DictReader(files["summary.csv"].splitlines()))["radius_coverage"] == ""


def test_the_page_is_self_contained_and_states_its_provenance(results, files):
    page = files["report.html"]
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    figures = [b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources]
    assert len(figures) == 4
    assert LABEL in "".join(ElementTree.fromstring(figures[-1]).itertext())
    for expected in (results.runs[2].sha256, results.versions["numpy"], "Seeds: 3, 5"):
        assert expected in page


def test_names_are_escaped_in_every_format(files):
    assert "<b>&quot;" not in files["report.html"]
    assert "<i>" not in files["report.html"]
    assert "&lt;b&gt;&quot;größe&quot; &amp; 50%" in files["report.html"]
    assert r"\& 50\%\_\textbackslash{}input\{x\}.csv" in files["tables.tex"]
    cell = next(csv.DictReader(files["folds.csv"].splitlines()))["run"]
    assert not cell.startswith("=")
    assert decode_cell(cell) == [NAME]


def test_simulated_results_are_labeled_in_every_file(files):
    assert json.loads(files["results.json"])["simulated"]
    assert "Simulated data" in files["report.html"]
    assert files["tables.tex"].count("(simulated)") == 5
    for name in ("summary.csv", "folds.csv"):
        assert {row["simulated"] for row in csv.DictReader(files[name].splitlines())} == {"True"}


def test_one_scored_run_is_reported_without_sd_or_test(tmp_path):
    runs = [make_hairpin_run(1, simulated=True), make_hairpin_run(2)]
    page = write_report(evaluate(runs, [METHODS["lookup"], METHODS["mean"]]), tmp_path)
    stored = json.loads((tmp_path / "results.json").read_text())
    assert stored["methods"]["mean"]["paper"]["sd_mm"] is None
    assert stored["paired_p"]["paper"]["lookup"]["mean"] is None
    assert "only for training: 1" in page.read_text(encoding="utf-8")
