"""The results of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.evaluation.dataset import EvaluationDataset
from KSTMixerLib.evaluation.fold import Fold, FoldEstimates, FoldResult
from KSTMixerLib.evaluation.methods import Method
from KSTMixerLib.evaluation.provenance import describe_machine, get_package_versions
from KSTMixerLib.evaluation.published import PublishedResult, get_published_results
from KSTMixerLib.evaluation.run_scorer import RunScorer
from KSTMixerLib.evaluation.scores import Score
from KSTMixerLib.evaluation.statistics import compute_nanmean, compute_paired_p_value
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.scope_geometry import interpolate_scope_curve
from KSTMixerLib.training.baseline import fit_baseline

_LENGTH_STEP_MM = 50.0
_EXAMPLE_PERCENTILES = (10, 50, 90, 100)


@dataclass(frozen=True)
class RunMetadata:
    number: int
    name: str
    frames: int
    simulated: bool
    scored: bool
    sha256: str


@dataclass(frozen=True)
class MethodResult:
    label: str
    recipe: str | None
    seeds: list[int]
    paper: Score
    rest_known: Score
    replay_med_mm: dict[str, float]
    training_s: list[float]
    """One per fold; the first in a process includes importing the method's libraries."""
    estimate_ms: float


@dataclass(frozen=True, eq=False)
class ShapeExample:
    percentile: int
    """Of the frames' errors; 100 is the worst frame."""
    run_number: int
    frame: int
    med_mm: float
    scope: Floats
    """(P, 3)."""
    truth: Floats
    """(M, 3)."""
    estimate: Floats
    """(M, 3)."""


@dataclass(frozen=True)
class Results:
    """All results. An undefined value, such as the SD of one run, is NaN."""

    simulated: bool
    """Whether the scored runs are simulated."""
    seeds: list[int]
    runs: list[RunMetadata]
    methods: dict[str, MethodResult]
    motionless_rest_shape: Score
    """Under the rest-shape-known protocol. Its tip error is that of rigid matching."""
    paired_p: dict[str, dict[str, dict[str, float]]]
    """By protocol, then by the two methods."""
    published: list[PublishedResult]
    length_edges_mm: list[float]
    examples: list[ShapeExample]
    """Of the first method and seed, under the paper's protocol."""
    versions: dict[str, str]
    machine: str

    @property
    def scored_runs(self) -> list[RunMetadata]:
        return [run for run in self.runs if run.scored]


def summarize_folds(
    dataset: EvaluationDataset, seeds: Sequence[int], folds: Mapping[Fold, FoldResult]
) -> Results:
    scorers = _make_scorers(dataset)
    max_length_mm = max(np.nanmax(scorer.lengths_mm) for scorer in scorers.values())
    edges = [_LENGTH_STEP_MM * step for step in range(int(max_length_mm / _LENGTH_STEP_MM) + 2)]
    compared = list(dict.fromkeys(fold.method for fold in folds))
    methods = {method.name: _summarize_method(method, folds, scorers, edges) for method in compared}
    motionless = [scorer.compute_motionless_errors() for scorer in scorers.values()]
    example_estimates = {
        index: folds[Fold(compared[0], seeds[0], index)].paper for index in dataset.scored
    }
    return Results(
        simulated=dataset.runs[dataset.scored[0]].simulated,
        seeds=list(seeds),
        runs=[
            RunMetadata(
                index + 1, run.name, len(run.track), run.simulated, index in scorers, digest
            )
            for index, (run, digest) in enumerate(zip(dataset.runs, dataset.hashes, strict=True))
        ],
        methods=methods,
        motionless_rest_shape=Score.from_errors([motionless], edges),
        paired_p={
            "paper": _compute_paired_tests({name: m.paper for name, m in methods.items()}),
            "rest_known": _compute_paired_tests(
                {name: m.rest_known for name, m in methods.items()}
            ),
        },
        published=get_published_results(dataset.runs),
        length_edges_mm=edges,
        examples=_select_shape_examples(dataset, example_estimates),
        versions=get_package_versions(),
        machine=describe_machine(),
    )


def _make_scorers(dataset: EvaluationDataset) -> dict[int, RunScorer]:
    baseline = fit_baseline(dataset.runs)
    offsets_mm = [recording.header.sensors.tip_offset_mm for recording in dataset.recordings]
    return {
        index: RunScorer(baseline, dataset.runs[index], offsets_mm[index])
        for index in dataset.scored
    }


def _summarize_method(
    method: Method,
    folds: Mapping[Fold, FoldResult],
    scorers: Mapping[int, RunScorer],
    length_edges_mm: Sequence[float],
) -> MethodResult:
    seeds = list(dict.fromkeys(fold.seed for fold in folds if fold.method == method))
    by_seed = [
        [(scorer, folds[Fold(method, seed, index)]) for index, scorer in scorers.items()]
        for seed in seeds
    ]
    paper = [[scorer.compute_paper_errors(fold.paper) for scorer, fold in row] for row in by_seed]
    rest = [
        [scorer.compute_rest_known_errors(fold.rest_known) for scorer, fold in row]
        for row in by_seed
    ]
    method_folds = [fold for row in by_seed for _, fold in row]
    return MethodResult(
        label=method.label,
        recipe=method.recipe,
        seeds=seeds,
        paper=Score.from_errors(paper, length_edges_mm),
        rest_known=Score.from_errors(rest, length_edges_mm),
        replay_med_mm={
            label: compute_nanmean([fold.replay_med_mm[label] for fold in method_folds])
            for label in method_folds[0].replay_med_mm
        },
        training_s=[fold.training_s for fold in method_folds],
        estimate_ms=float(np.median([fold.estimate_ms for fold in method_folds])),
    )


def _compute_paired_tests(scores: Mapping[str, Score]) -> dict[str, dict[str, float]]:
    return {
        name: {
            other_name: compute_paired_p_value(score.med_by_run_mm, other.med_by_run_mm)
            for other_name, other in scores.items()
            if other_name != name
        }
        for name, score in scores.items()
    }


def _select_shape_examples(
    dataset: EvaluationDataset, estimates_by_run: Mapping[int, FoldEstimates]
) -> list[ShapeExample]:
    """Return the frames at fixed percentiles of the mean marker error."""
    frames = []
    for index, estimates in estimates_by_run.items():
        distances = np.ma.masked_invalid(
            compute_norms(estimates.markers - dataset.runs[index].markers)
        )
        meds = distances.mean(axis=1).filled(np.nan)
        frames += [(float(meds[i]), index, int(i)) for i in np.flatnonzero(~np.isnan(meds))]
    frames.sort()
    examples = []
    for percentile in _EXAMPLE_PERCENTILES:
        med_mm, index, frame = frames[(len(frames) - 1) * percentile // 100]
        run, estimate = dataset.runs[index], estimates_by_run[index].markers[frame]
        scope = interpolate_scope_curve(run.track.positions[frame], run.track.directions[frame])
        examples.append(
            ShapeExample(percentile, index + 1, frame, med_mm, scope, run.markers[frame], estimate)
        )
    return examples
