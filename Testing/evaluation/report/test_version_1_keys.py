"""The report's data files have the keys and columns of those that version 0.1.0 wrote."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from KSTMixerLib.evaluation.cross_validation import evaluate
from KSTMixerLib.evaluation.methods import METHODS
from KSTMixerLib.evaluation.published import PublishedResult
from KSTMixerLib.evaluation.report.data_files import (
    format_folds_csv,
    format_results_json,
    format_summary_csv,
)
from Testing.evaluation.hairpin_runs import make_hairpin_runs

SAMPLE_DIRECTORY = Path(__file__).with_name("version_1")


@pytest.fixture(scope="module")
def results():
    return evaluate(make_hairpin_runs(simulated=True), [METHODS["lookup"]])


def collect_key_paths(value, prefix=""):
    """Return the path of every leaf in a JSON value, without list indices."""
    if isinstance(value, list):
        return {path for item in value for path in collect_key_paths(item, prefix)}
    if isinstance(value, dict):
        return {path for key in value for path in collect_key_paths(value[key], f"{prefix}/{key}")}
    return {prefix}


def test_results_json_has_every_key_of_version_1(results):
    expected = json.loads((SAMPLE_DIRECTORY / "results.json").read_text(encoding="utf-8"))
    expected["versions"] = {"kstmixer": "0.1.0"}  # The other keys name installed libraries.
    assert collect_key_paths(expected) <= collect_key_paths(
        json.loads(format_results_json(results))
    )


def test_published_results_have_the_keys_of_version_1(results):
    stored = json.loads(
        format_results_json(replace(results, published=[PublishedResult("SEN", 1, 2, 3)]))
    )
    assert stored["published"] == [{"label": "SEN", "med_mm": 1, "sd_mm": 2, "estimate_ms": 3}]


@pytest.mark.parametrize(
    ("name", "format_csv"), [("summary.csv", format_summary_csv), ("folds.csv", format_folds_csv)]
)
def test_csv_files_start_with_the_columns_of_version_1(results, name, format_csv):
    expected_header = (SAMPLE_DIRECTORY / name).read_text(encoding="utf-8").splitlines()[0]
    assert format_csv(results).startswith(expected_header)
