import numpy as np
import pytest

from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.runs import checked_runs
from Testing.evaluation.hairpin_runs import (
    make_hairpin_run,
    make_hairpin_runs,
    remove_markers,
)
from Testing.training.sample_runs import compute_error_mm, make_offset_rest_run, make_pushed_run


def fit_lookup(recordings):
    return fit_baseline(checked_runs(recordings))


def test_the_look_up_follows_the_insertion_length():
    assert compute_error_mm(fit_lookup(make_hairpin_runs()), make_hairpin_run(9, (0, 2, 0))) < 0.6


def test_the_look_up_is_robust_to_one_outlier_run():
    runs = [*(make_hairpin_run(number) for number in range(4)), make_hairpin_run(5, (0, 45, 0))]
    assert compute_error_mm(fit_lookup(runs), make_hairpin_run(9)) < 2.5


def test_a_run_with_more_frames_has_no_more_weight():
    dense = make_hairpin_run(1, (0, 4, 0))[np.repeat(np.arange(60), 20)]
    model = fit_lookup([dense, make_hairpin_run(2, (0, -4, 0))])
    assert compute_error_mm(model, make_hairpin_run(9)) < 1.5


def test_missing_markers_are_ignored():
    runs = [remove_markers(make_hairpin_run(1), slice(0, 60, 2), 3), make_hairpin_run(2)]
    assert compute_error_mm(fit_lookup(runs), make_hairpin_run(9)) < 0.6


@pytest.mark.parametrize("lost", [[], [1, 2, 3]])
def test_an_outlier_sensor_position_is_ignored(lost):
    run = make_hairpin_run(1)
    run.poses[20, 0, 2, 3] = 1e6
    run.poses[20, lost] = np.nan
    with_outlier, clean = fit_lookup([run]).lookup, fit_lookup([make_hairpin_run(1)]).lookup
    assert with_outlier.max_length_mm == clean.max_length_mm
    np.testing.assert_allclose(with_outlier.sensors, clean.sensors, atol=10)


def test_a_scope_shape_of_one_run_in_twelve_is_within_the_training_range():
    model = fit_lookup([*make_hairpin_runs(11), make_pushed_run(12, 90, simulated=False)])
    assert (model.lookup.scope_spread_mm[10:] > 90).all()
    assert (fit_lookup(make_hairpin_runs()).lookup.scope_spread_mm < 40).all()


def test_one_real_run_outweighs_many_simulated_ones():
    runs = [*make_hairpin_runs(8, simulated=True), make_hairpin_run(9, (20, 0, 0))]
    assert compute_error_mm(fit_lookup(runs), make_hairpin_run(10, (20, 0, 0))) < 3


@pytest.mark.parametrize("gain", [0.1, 1.0])
def test_the_rest_gain_is_fitted_to_the_runs(gain):
    model = fit_lookup(
        [make_offset_rest_run(n, offset, gain) for n, offset in enumerate((-20, -10, 10, 20))]
    )
    current = make_offset_rest_run(9, 15, gain)
    assert compute_error_mm(model.adapt_to_rest_shape(current.header.colon), current) < 1.0
