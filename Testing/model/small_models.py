"""Models with random weights, which need no TensorFlow."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from KSTMixerLib.model.feature_encoder import count_features, count_sensor_slots
from KSTMixerLib.model.linear_residual import LinearResidualModel, count_linear_rows
from KSTMixerLib.model.mixer import Architecture, Mixer
from KSTMixerLib.model.shape_model import Calibration, Provenance
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.runs import checked_runs
from Testing.evaluation.hairpin_runs import make_hairpin_runs

VERSION_2_PATH = Path(__file__).with_name("version_2.kstm")
"""A stored sample: a tiny network with random weights, corrected on the hairpin runs."""
SMALL_ARCHITECTURE = Architecture(
    channels=4, blocks=1, token_units=5, channel_units=6, head_units=(8,), linear_head=False
)


def read_members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def make_random_weights(architecture, seed=0):
    random = np.random.default_rng(seed)
    return {
        name: random.normal(name.endswith("gain"), 0.6 / np.sqrt(max(shape)), shape).astype("f4")
        for name, shape in architecture.weight_shapes().items()
    }


def make_random_model(relative=True):
    runs = checked_runs(make_hairpin_runs())
    model = fit_baseline(runs, relative)
    architecture = replace(SMALL_ARCHITECTURE, sensor_slots=count_sensor_slots(model.sensor_count))
    random = np.random.default_rng(0)
    radii = random.uniform(1, 9, model.lookup.markers.shape[:2])
    shape = count_linear_rows(len(radii)), count_features(model.sensor_count)
    kernels, matrices = random.normal(0, 0.1, (*shape, 36)), np.zeros((*shape, shape[1]))
    return replace(
        model,
        network=Mixer(architecture, make_random_weights(architecture)),
        linear_residual=LinearResidualModel(kernels, matrices) if relative else None,
        calibration=Calibration(0.7, 0.2, radii, 4.5, simulated=True),
        rest_calibration=Calibration(0.4, 0.5, radii / 2, 2.5, simulated=True),
        provenance=Provenance("default", 3, ("Läufe 1.csv",), 2, 180, "1.0"),
    )
