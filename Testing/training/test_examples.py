from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.examples import Examples
from KSTMixerLib.training.runs import checked_runs
from Testing.evaluation.hairpin_runs import (
    FRAMES,
    make_hairpin_run,
    make_hairpin_runs,
    remove_markers,
)

RUNS = checked_runs(make_hairpin_runs(2))


@pytest.mark.parametrize("relative", [True, False])
def test_training_windows_equal_tracking_windows(relative):
    model, live = fit_baseline(RUNS, relative), []

    def record_windows(windows):
        live.append(windows)
        return np.zeros((len(windows), 12, 3))

    for run in RUNS:
        Estimator(replace(model, network=record_windows)).process(run.track)
    np.testing.assert_array_equal(Examples(model, RUNS).plain()[0], np.concatenate(live))


def test_a_frame_without_any_marker_is_no_example():
    runs = checked_runs([remove_markers(make_hairpin_run(1), slice(0, 10), slice(None))])
    assert len(Examples(fit_baseline(runs), runs)) == FRAMES - 10


def test_the_papers_epoch_shows_every_example_once_and_unchanged():
    examples = Examples(fit_baseline(RUNS, relative=False), RUNS)
    windows, _ = next(examples.iterate_batches(len(examples), np.random.default_rng(0)))
    assert sorted(map(bytes, windows)) == sorted(map(bytes, examples.plain()[0]))
