from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from KSTMixerLib.base.dependencies import OptionalDependency
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.evaluation.cross_validation import evaluate
from KSTMixerLib.evaluation.methods import METHODS, Method, mixer_method
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.shape_model import Calibration
from KSTMixerLib.navigation.estimator import predict
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.training.recipe import DEFAULT
from Testing.evaluation.hairpin_runs import (
    COLON,
    FRAMES,
    make_hairpin_run,
    make_hairpin_runs,
    remove_markers,
)
from Testing.shared_data import get_phantom_run_paths

LOOKUP, MEAN = METHODS["lookup"], METHODS["mean"]


def make_spy_method(calls, recipe="first"):
    def fit_model(runs, seed, progress):
        calls.append(([run.name for run in runs], seed))
        return MEAN.fit(runs, seed, progress)

    return Method("spy", "Spy", fit_model, recipe)


def make_motionless_runs(*offsets_mm):
    return [make_hairpin_run(n, (0, mm, 0), sway_mm=0) for n, mm in enumerate(offsets_mm, start=1)]


def test_each_run_is_left_out_once_for_each_seed():
    calls = []
    evaluate(make_hairpin_runs()[::-1], [make_spy_method(calls)], seeds=[4, 7, 4])
    others = [["run2.csv", "run3.csv"], ["run1.csv", "run3.csv"], ["run1.csv", "run2.csv"]]
    assert calls == [(names, seed) for seed in (4, 7) for names in others]


def test_errors_equal_the_analytic_values():
    score = evaluate(make_motionless_runs(0, 6, 18), [MEAN]).methods["mean"].paper
    assert score.med_by_run_mm == pytest.approx([12, 3, 15], abs=1e-3)
    assert score.overall.med_mm == pytest.approx(10, abs=1e-3)
    assert score.sd_mm == pytest.approx(39**0.5, abs=1e-3)
    assert score.overall.p95_mm == pytest.approx(15, abs=1e-3)
    assert score.med_by_marker_mm == pytest.approx([10] * 12, abs=1e-3)
    assert score.frames == 3 * FRAMES


def test_the_error_is_that_of_predict_and_the_t_test_pairs_runs():
    runs = make_hairpin_runs()
    results = evaluate(runs, [LOOKUP, MEAN])
    lookup, mean = (method.paper.med_by_run_mm for method in results.methods.values())
    estimates = predict(LOOKUP.fit(runs[1:], 0, None), runs[0])
    assert lookup[0] == pytest.approx(compute_norms(estimates.markers - runs[0].markers).mean())
    assert results.paired_p["paper"]["lookup"]["mean"] == ttest_rel(lookup, mean).pvalue


def test_the_papers_protocol_does_not_adapt_to_the_held_out_runs_colon():
    other, held_out = make_motionless_runs(0, 6)
    moved_colon = replace(COLON, markers=held_out.markers[0])
    result = evaluate([other, held_out.replace_header(colon=moved_colon)], [LOOKUP]).methods[
        "lookup"
    ]
    assert result.paper.med_by_run_mm[1] == pytest.approx(6, abs=0.01)
    assert result.rest_known.med_by_run_mm[1] < 3


def test_coverage_uses_each_protocols_own_radii():
    def fit_model(runs, seed, progress):
        model = MEAN.fit(runs, seed, progress)
        radii = np.ones(model.lookup.markers.shape[:2])
        return replace(
            model,
            calibration=Calibration(radii_mm=13 * radii),
            rest_calibration=Calibration(radii_mm=4 * radii),
        )

    result = evaluate(make_motionless_runs(1, 7, 19), [Method("m", "M", fit_model)]).methods["m"]
    assert result.paper.overall.radius_coverage == pytest.approx(2 / 3)
    assert result.rest_known.overall.radius_coverage == pytest.approx(1 / 3)


def test_missing_markers_are_left_out_of_the_score():
    runs = make_motionless_runs(0, 6)
    runs[0] = remove_markers(remove_markers(runs[0], slice(None, 10), slice(None)), 20, 3)
    score = evaluate(runs, [MEAN]).methods["mean"].paper
    assert score.med_by_run_mm == pytest.approx([6, 6], abs=1e-3)
    assert score.frames == 2 * FRAMES - 10


def test_the_end_of_a_run_is_unscored_only_where_it_is_the_rest_shape():
    own, other = make_hairpin_runs(2)
    own = own.replace_header(colon=Colon.from_markers(COLON.anus, own.markers[-6:].mean(axis=0)))
    result = evaluate([own, other], [LOOKUP]).methods["lookup"]
    assert (result.paper.frames, result.rest_known.frames) == (2 * FRAMES, 2 * FRAMES - 18)


def test_simulated_runs_are_not_scored_if_there_are_real_ones():
    calls = []
    results = evaluate(
        [*make_hairpin_runs(2, simulated=True), make_hairpin_run(3)], [make_spy_method(calls)]
    )
    assert calls == [(["run1.csv", "run2.csv"], 0)]
    assert [run.name for run in results.scored_runs] == ["run3.csv"]
    assert not results.simulated


def keep_eight_markers(run):
    colon = Colon.from_centerline(COLON.centerline, markers=COLON.markers[:8])
    return replace(run, markers=run.markers[:, :8]).replace_header(colon=colon)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([], "at least two runs"),
        ([replace(make_hairpin_run(1), name="copy.csv")], "same run"),
        ([replace(make_hairpin_run(2), markers=None)], "no ground truth"),
        ([keep_eight_markers(make_hairpin_run(2))], "12 markers and run2.csv has 8"),
        ([remove_markers(make_hairpin_run(2), slice(None), 4)], "Without run1.csv.* marker 5"),
    ],
)
def test_unusable_runs_are_refused_before_any_training(others, message, tmp_path):
    calls = []
    with pytest.raises(KSTMixerError, match=message):
        evaluate(
            [make_hairpin_run(1), *others], [make_spy_method(calls)], fold_folder=tmp_path / "folds"
        )
    assert not calls
    assert not list(tmp_path.iterdir())


def test_a_missing_library_is_reported_before_any_training():
    calls = []
    missing = OptionalDependency("no-such-library", "no_such_library")
    with pytest.raises(KSTMixerError, match="'mean' needs no-such-library"):
        evaluate(
            make_hairpin_runs(2), [make_spy_method(calls), replace(MEAN, dependencies=(missing,))]
        )
    assert not calls


def test_a_method_cannot_skip_frames():
    def fit_model(runs, seed, progress):
        model = MEAN.fit(runs, seed, progress)
        return replace(model, network=lambda windows: np.full((len(windows), 12, 3), np.nan))

    with pytest.raises(KSTMixerError, match="no finite estimate"):
        evaluate(make_hairpin_runs(2), [Method("m", "M", fit_model)])


def test_an_interrupted_evaluation_resumes_with_the_same_results(tmp_path):
    def raise_interrupt(fraction, step):
        if step.startswith("2 of 3"):
            raise KeyboardInterrupt

    calls, fractions = [], []
    with pytest.raises(KeyboardInterrupt):
        evaluate(
            make_hairpin_runs(),
            [make_spy_method([])],
            fold_folder=tmp_path,
            progress=raise_interrupt,
        )
    resumed = evaluate(
        make_hairpin_runs(),
        [make_spy_method(calls)],
        [0],
        tmp_path,
        progress=lambda f, _: fractions.append(f),
    )
    uncached = evaluate(make_hairpin_runs(), [make_spy_method([])])
    assert len(calls) == 1
    assert repr(resumed.methods["spy"].paper) == repr(uncached.methods["spy"].paper)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


@pytest.mark.parametrize("change", ["markers", "tip", "recipe", "seed", "version", "damage"])
def test_stale_folds_are_never_reused(change, tmp_path, monkeypatch):
    runs, calls = make_hairpin_runs(2), []
    evaluate(runs, [make_spy_method([])], fold_folder=tmp_path)
    if change == "markers":
        runs[0].markers[5, 5, 0] += 0.01
    elif change == "tip":
        runs[0] = runs[0].replace_header(sensors=replace(runs[0].header.sensors, tip_offset_mm=5))
    elif change == "version":
        monkeypatch.setattr(
            "KSTMixerLib.evaluation.fold_cache.get_package_versions", lambda: {"numpy": "9"}
        )
    elif change == "damage":
        for path in tmp_path.iterdir():
            path.write_bytes(path.read_bytes()[:999])
    method = make_spy_method(calls, "second" if change == "recipe" else "first")
    evaluate(runs, [method], [int(change == "seed")], tmp_path)
    assert len(calls) == 2


def test_a_method_without_a_recipe_is_not_cached(tmp_path):
    evaluate(make_hairpin_runs(2), [make_spy_method([], recipe=None)], fold_folder=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_corrected_and_pretrained_methods_do_not_see_the_held_out_rest_shape():
    def evaluate_with_rest_offset(offset_mm):
        first, second = (run[::3] for run in make_hairpin_runs(2))
        colons = [Colon.from_markers(COLON.anus, COLON.markers + mm) for mm in (offset_mm, 0)]
        runs = [first.replace_header(colon=colons[0]), second.replace_header(colon=colons[1])]
        methods = [mixer_method(replace(DEFAULT, name="m"), "M"), METHODS["pretrained"]]
        return list(evaluate(runs, methods).methods.values())

    originals = evaluate_with_rest_offset(0)
    assert originals[0].paper.overall.med_mm < originals[1].paper.overall.med_mm
    for original, offset in zip(originals, evaluate_with_rest_offset(5), strict=True):
        assert 0 < original.paper.overall.radius_coverage <= 1
        assert offset.paper.med_by_run_mm[0] == original.paper.med_by_run_mm[0]
        assert offset.rest_known.med_by_run_mm[0] != original.rest_known.med_by_run_mm[0]


def test_the_papers_runs_give_the_known_baselines_and_the_published_results():
    runs = [read_recording(path) for path in get_phantom_run_paths()]
    results = evaluate(runs, [MEAN])
    mean, motionless = results.methods["mean"].paper, results.motionless_rest_shape.overall
    assert (mean.overall.med_mm, mean.sd_mm) == pytest.approx((12.19, 1.71), abs=0.01)
    assert mean.frames == 1388
    assert motionless.med_mm == pytest.approx(12.90, abs=0.01)
    assert motionless.tip_polyline_mean_mm == pytest.approx(7.9, abs=0.2)
    assert motionless.tip_polyline_p95_mm == pytest.approx(32, abs=1)
    assert results.published[0].med_mm == 11.92
    assert not evaluate(runs[:2], [MEAN]).published
