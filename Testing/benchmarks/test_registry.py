"""The benchmarks run at their smallest sizes. No assertion depends on a duration."""

import json
import math
import sys
from pkgutil import resolve_name

import numpy as np
import pytest

from Benchmarks.__main__ import main
from Benchmarks.inputs import simulate_tracker_run, write_study_files
from Benchmarks.registry import BENCHMARKS, GROUPS
from Benchmarks.workload import SMALLEST_SIZES, Workload
from KSTMixerLib import read_recording, write_recording


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    return Workload(tmp_path_factory.mktemp("bench é"), **SMALLEST_SIZES)


@pytest.mark.parametrize(
    ("name", "expected_targets"),
    [
        ("estimate", [2.5, 2.5]),
        ("network", [2, 2]),
        ("tick", [3, 8, 5, 10]),
        ("reading", []),
        ("predict", [2000]),
        ("report", []),
        ("module", [0.1]),
    ],
)
def test_a_speed_benchmark_yields_values_with_targets(
    name, expected_targets, workload, application
):
    measurements = BENCHMARKS[name].measure_in_this_process(workload)
    assert measurements
    assert all(0 <= each.value < math.inf for each in measurements)
    targets = [each.maximum or each.minimum for each in measurements]
    assert [target for target in targets if target] == expected_targets


@pytest.mark.parametrize("name", GROUPS["endurance"])
def test_an_endurance_benchmark_finds_no_data_loss_corruption_or_leak(name, workload, application):
    measurements = BENCHMARKS[name].measure_in_this_process(workload)
    counts = {m.label: m.value for m in measurements if m.unit in ("frames", "files", "nodes")}
    assert set(counts.values()) == {0}, counts


@pytest.mark.parametrize(
    ("rows", "expected_count"),
    [([0, 1, 2, 3], 0), ([0, 1, 2], 1), ([0, 2, 3], 3), ([0, 1, 2, 3, 3], 1)],
)
def test_a_dropped_or_duplicated_frame_is_counted(rows, expected_count, tmp_path, application):
    from Benchmarks.endurance_streams import count_missing_frames

    run = simulate_tracker_run()[:400:100]
    write_recording(run[np.array(rows)], tmp_path / "run.csv")
    assert count_missing_frames(tmp_path / "run.csv", run, range(4)).value == expected_count


def test_every_benchmark_names_a_function(application):
    for benchmark in BENCHMARKS.values():
        assert callable(resolve_name(f"Benchmarks.{benchmark.function}"))


def test_the_study_has_the_layout_of_the_paper_and_scales_tenfold(workload):
    base, scaled = (read_recording(write_study_files(workload, scale)[0]) for scale in (1, 10))
    assert (base.poses.shape[:2], base.markers.shape) == ((40, 6), (40, 12, 3))
    assert len(scaled) == 400
    np.testing.assert_array_equal(scaled.poses[78], base.poses[0])


def test_the_json_lists_measurements_and_skipped_benchmarks(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert main(["--json", "--small", "help", "network"]) == 0
    results = json.loads(capsys.readouterr().out)["benchmarks"]
    assert [each["maximum"] for each in results["help"]["measurements"]] == [0.3, 0.3]
    assert "'train' extra" in results["network"]["skipped"]


def test_the_table_reports_why_a_benchmark_is_skipped(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "slicer", None)
    assert main(["tick"]) == 0
    assert "Skipped. 'tick' needs slicer-core" in capsys.readouterr().out
