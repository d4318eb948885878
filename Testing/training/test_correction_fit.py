import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.lookup import interpolate_rows
from KSTMixerLib.training.correction_fit import (
    compute_plausibilities,
    fit_radius_scales,
    split_held_out_folds,
)
from KSTMixerLib.training.runs import checked_runs
from Testing.evaluation.hairpin_runs import make_hairpin_run, make_hairpin_runs

LENGTHS_MM = np.linspace(0, 700, 200)


def sample_ratios(seed):
    """Return errors that grow with the length, and are 3 times larger for the second marker."""
    errors = np.random.default_rng(seed).normal(size=(200, 2, 3))
    return compute_norms(errors) * (2 + LENGTHS_MM / 200)[:, None] * [1, 3]


@pytest.mark.parametrize("run_count", [1, 6])
def test_the_radii_cover_90_percent_of_a_new_runs_markers(run_count):
    ratios = [sample_ratios(seed) for seed in range(run_count)]
    scales = fit_radius_scales([LENGTHS_MM] * run_count, ratios, 72)
    new_ratios = np.array([sample_ratios(seed) for seed in range(20, 30)])
    coverage = (new_ratios < interpolate_rows(scales, LENGTHS_MM)).mean()
    assert coverage == pytest.approx(0.9, abs=0.03)
    assert scales[-1, 1] > scales[0, 1] > scales[0, 0]


def test_only_candidates_that_are_not_significantly_worse_share_the_weight():
    run_errors = np.array([[5, 9, 7], [6, 8, 7.1], [5.5, 9.5, 7.6]])
    assert compute_plausibilities(run_errors) == pytest.approx([0.5, 0.5, 0], abs=0.01)


def test_only_real_runs_are_held_out_when_there_are_any():
    runs = checked_runs([*make_hairpin_runs(5, simulated=True), make_hairpin_run(8)])
    assert split_held_out_folds(runs) == [[runs[5]]]


def test_a_single_run_is_not_held_out():
    assert split_held_out_folds(checked_runs([make_hairpin_run(1)])) == []
