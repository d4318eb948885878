import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.navigation.estimator import predict
from KSTMixerLib.training.baseline import fit_mean_shape
from KSTMixerLib.training.comparison_models.forests import ForestConfig, fit_forests
from KSTMixerLib.training.comparison_models.sen import SenConfig, fit_sen, make_sen_inputs
from KSTMixerLib.training.runs import checked_runs
from Testing.evaluation.hairpin_runs import make_hairpin_run, remove_markers

TRAINING = [remove_markers(make_hairpin_run(1), slice(5, 40), 2), make_hairpin_run(2)]
RUNS, HELD_OUT = checked_runs(TRAINING), make_hairpin_run(3)


def compute_error_mm(model):
    return compute_norms(predict(model, HELD_OUT).markers - HELD_OUT.markers).mean()


def test_the_mean_shape_never_moves():
    markers = predict(fit_mean_shape(RUNS), HELD_OUT).markers
    mean = np.nanmean([run.markers for run in RUNS], axis=(0, 1))
    assert np.abs(markers - mean).max() < 1e-3


def test_forests_learn_despite_missing_markers_and_repeat_with_their_seed():
    pytest.importorskip("sklearn")
    first, repeated, other = (
        compute_error_mm(fit_forests(RUNS, ForestConfig(trees=3), seed)) for seed in (0, 0, 1)
    )
    assert first == repeated != other
    assert first < compute_error_mm(fit_mean_shape(RUNS)) / 4


def test_sen_learns_despite_missing_markers():
    pytest.importorskip("tensorflow")
    model = fit_sen(RUNS, SenConfig(units=16, epochs=40), seed=0)
    assert compute_error_mm(model) < compute_error_mm(fit_mean_shape(RUNS)) / 2


def test_sen_reads_the_newest_frame_last_with_each_pairs_distance_and_angle():
    windows = np.zeros((1, 18, 13))
    windows[0, 0] = [0, 0, 0, 0.3, 0.4, 0, 1, 0.5, 0.5, 0, 0.5, 0.5, 0.7]
    assert make_sen_inputs(windows)[0, -1, -3:] == pytest.approx([0.7, 0.5, -1])
