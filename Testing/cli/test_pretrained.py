"""The word `pretrained`, the layout options, and the commands that write a model."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from KSTMixerLib import (
    load_model,
    load_pretrained_model,
    predict,
    read_colon,
    read_recording,
    simulate_runs,
    write_colon,
    write_recording,
)
from KSTMixerLib.anatomy.markers import distribute_markers_evenly
from KSTMixerLib.logic.tasks import training
from KSTMixerLib.model.pretrained.weights import load_bundled_weights
from KSTMixerLib.training import train
from KSTMixerLib.training.recipe import PRESETS
from Testing.cli.command_line import read_estimates, run_kstmixer, serve_recording
from Testing.demo_data import get_deep_frames, load_demo_model, simulate_held_out_run
from Testing.shared_data import get_phantom_run_paths

OUTPUT = Path("estimates.csv")
SPACING_MM = load_demo_model().spacings_mm[0]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recording(get_deep_frames(20), Path("run.csv"))
    write_colon(load_demo_model().colon, Path("colon.mrk.json"))


def assert_output_equals(estimates):
    statuses, markers = read_estimates(OUTPUT, estimates.markers.shape[1])
    count = len(estimates.statuses)
    assert statuses[:count] == list(estimates.statuses)
    np.testing.assert_allclose(markers[:count], estimates.markers.reshape(count, -1), atol=0.05)


def select_sensors(run, names, spacings_mm):
    sensors = replace(run.header.sensors, names=names)
    return run.replace_header(sensors=sensors, spacings_mm=spacings_mm)


def test_predict_uses_the_colon_and_layout_of_the_recording():
    run = read_recording(Path("run.csv"))
    assert run_kstmixer("predict", "pretrained", "run.csv", "-o", OUTPUT) == 0
    assert_output_equals(predict(load_pretrained_model(run.header.colon), run))


def test_predict_uses_the_rest_shape_of_a_dat_run():
    run = read_recording(path := get_phantom_run_paths()[0])
    assert run_kstmixer("predict", "pretrained", path, "-o", OUTPUT) == 0
    assert_output_equals(predict(load_pretrained_model(run.header.colon), run))


def test_a_recording_without_a_colon_needs_a_centerline_whose_markers_are_written(capsys):
    run = replace(get_deep_frames(20), markers=None).replace_header(colon=None)
    write_recording(run, Path("run.csv"))
    write_colon(distribute_markers_evenly(load_demo_model().colon, 7), Path("colon.mrk.json"))
    command = ["predict", "pretrained", "run.csv", "-o", OUTPUT]
    assert run_kstmixer(*command) == 1
    assert "--centerline" in capsys.readouterr().err
    assert run_kstmixer(*command, "--centerline", "colon.mrk.json") == 0
    assert_output_equals(predict(load_pretrained_model(read_colon(Path("colon.mrk.json"))), run))


@pytest.mark.parametrize(
    ("numbers", "options", "expected_spacings"),
    [
        ([1], ["--scope", "tip"], ()),
        ([1, 2, 3], ["--spacing", "150"], (150.0, 150.0)),
        ([1, 2, 3], ["--spacing", "150,170"], (150.0, 170.0)),
        ([1, 3], [], (2 * SPACING_MM,)),
    ],
)
def test_the_options_override_the_recorded_layout(numbers, options, expected_spacings):
    names = tuple(f"Sensor{number}ToTracker" for number in numbers)
    options = [*options, "--names", ",".join(names), "-o", OUTPUT]
    assert run_kstmixer("predict", "pretrained", "run.csv", *options) == 0
    run = select_sensors(read_recording(Path("run.csv")), names, expected_spacings)
    assert_output_equals(predict(load_pretrained_model(run.header.colon), run))


@pytest.mark.parametrize("options", [[], ["--spacing", SPACING_MM]], ids=["measured", "stated"])
def test_track_uses_the_default_named_sensors_that_arrive(options):
    run = read_recording(Path("run.csv"))
    with serve_recording(run) as port:
        options = [*options, "--centerline", "colon.mrk.json", "--port", port, "--seconds", 1.5]
        assert run_kstmixer("track", "pretrained", *options, "-o", OUTPUT) == 0
    run = run if "--spacing" in options else run.replace_header(spacings_mm=None)
    assert_output_equals(predict(load_pretrained_model(run.header.colon), run))


def test_track_adds_a_sensor_that_arrives_later():
    run = read_recording(Path("run.csv"))
    run.poses[:10, 2:] = np.nan
    with serve_recording(run, speed=1) as port:
        options = ["--centerline", "colon.mrk.json", "--spacing", SPACING_MM, "--seconds", 2]
        assert run_kstmixer("track", "pretrained", *options, "--port", port, "-o", OUTPUT) == 0
    expected = predict(load_pretrained_model(run.header.colon), run).markers[-1].ravel()
    np.testing.assert_allclose(read_estimates(OUTPUT)[1][len(run) - 1], expected, atol=0.05)


def test_info_describes_the_network_alone_and_in_a_colon(capsys):
    assert run_kstmixer("info", "pretrained", "--json") == 0
    assert json.loads(capsys.readouterr().out)["parameters"] > 10_000
    assert run_kstmixer("info", "pretrained", "--json", "--centerline", "colon.mrk.json") == 0
    assert json.loads(capsys.readouterr().out)["markers"] == 12


@pytest.mark.parametrize(
    ("options", "expected_spacings"),
    [([], None), (["--scope", "coils-12"], (100.0,) * 11), (["--sensors", "1"], ())],
)
def test_train_binds_the_network_to_a_centerline(options, expected_spacings):
    assert run_kstmixer("train", "colon.mrk.json", *options, "-o", "colon.kstm") == 0
    model = load_model(Path("colon.kstm"))
    assert (model.spacings_mm, model.correction) == (expected_spacings, None)
    options = ["--names", "Sensor1ToTracker", "-o", OUTPUT]
    assert run_kstmixer("predict", "colon.kstm", "run.csv", *options) == 0


def test_train_fits_a_correction_without_tensorflow(monkeypatch):
    for name in ("tensorflow", "keras", "joblib"):
        monkeypatch.setitem(sys.modules, name, None)
    write_recording(simulate_held_out_run()[::40], Path("long.csv"))
    inputs = ["long.csv", "colon.mrk.json", "--fine-tune", "pretrained"]
    assert run_kstmixer("train", *inputs, "-o", "colon.kstm") == 0
    assert load_model(Path("colon.kstm")).correction is not None


def test_train_applies_sensor_options_to_simulated_runs_with_a_centerline():
    write_recording(simulate_held_out_run()[::10], Path("long.csv"))
    options = ["--names", "Sensor1ToTracker", "-o", "colon.kstm"]
    assert run_kstmixer("train", "long.csv", "colon.mrk.json", *options) == 0
    assert load_model("colon.kstm").sensor_count == 1


def test_the_paper_preset_trains_on_runs_simulated_in_the_centerline(monkeypatch):
    monkeypatch.setattr(training, "simulate_runs", partial(simulate_runs, count=1))
    monkeypatch.setattr(train, "resolve_preset", lambda name: replace(PRESETS[name], epochs=0))
    options = ["--preset", "paper", "--sensors", 6, "-o", "paper.kstm"]
    assert run_kstmixer("train", "colon.mrk.json", *options) == 0
    model = load_model(Path("paper.kstm"))
    assert (model.provenance.preset, model.provenance.simulated_runs) == ("paper", 1)
    assert model.sensor_count == 6


def test_pretrain_writes_weights_of_the_bundled_shapes_and_logs_nothing():
    options = ["-o", "weights.npz", "--cache", "cache", "--runs", "2", "--steps", "1"]
    command = [sys.executable, "-m", "KSTMixerLib.cli", "pretrain", *options]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    with np.load("weights.npz") as weights:
        shapes = {name: values.shape for name, values in weights.items()}
    assert shapes == {name: values.shape for name, values in load_bundled_weights().items()}
