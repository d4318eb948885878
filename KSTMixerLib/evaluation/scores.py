"""Aggregates the errors of several runs and seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.evaluation.run_scorer import RunErrors
from KSTMixerLib.evaluation.statistics import compute_nan_p95, compute_nanmean, compute_nanstd


@dataclass(frozen=True)
class Metrics:
    """Means weight all runs equally; percentiles and fractions pool all scored frames."""

    med_mm: float
    p95_mm: float
    radius_coverage: float
    ok_fraction: float
    tip_polyline_mean_mm: float
    tip_polyline_p95_mm: float
    tip_centerline_mean_mm: float
    tip_centerline_p95_mm: float

    @classmethod
    def from_errors(cls, folds: Sequence[RunErrors]) -> Self:
        def compute_mean(column: Callable[[RunErrors], Floats]) -> float:
            return compute_nanmean([compute_nanmean(column(fold)) for fold in folds])

        def pool_frames(column: Callable[[RunErrors], Floats]) -> Floats:
            return np.concatenate([column(fold) for fold in folds])

        return cls(
            med_mm=compute_mean(lambda fold: fold.distances_mm),
            p95_mm=compute_nan_p95(pool_frames(lambda fold: fold.distances_mm)),
            radius_coverage=compute_nanmean(pool_frames(lambda fold: fold.covered)),
            ok_fraction=compute_nanmean(pool_frames(lambda fold: fold.ok)),
            tip_polyline_mean_mm=compute_mean(lambda fold: fold.tip.polyline),
            tip_polyline_p95_mm=compute_nan_p95(pool_frames(lambda fold: fold.tip.polyline)),
            tip_centerline_mean_mm=compute_mean(lambda fold: fold.tip.centerline),
            tip_centerline_p95_mm=compute_nan_p95(pool_frames(lambda fold: fold.tip.centerline)),
        )


@dataclass(frozen=True)
class Score:
    """One method under one protocol."""

    overall: Metrics
    sd_mm: float
    """The sample standard deviation of `med_by_run_mm`."""
    frames: int
    """The number of scored frames that have both an estimate and a true marker."""
    med_by_run_mm: list[float]
    med_by_seed_mm: list[float]
    med_by_marker_mm: list[float]
    med_by_length_mm: list[float]
    folds: list[list[Metrics]]
    """By seed, then by scored run."""

    @classmethod
    def from_errors(
        cls, by_seed: Sequence[Sequence[RunErrors]], length_edges_mm: Sequence[float]
    ) -> Self:
        folds = [fold for by_run in by_seed for fold in by_run]
        metrics = [[Metrics.from_errors([fold]) for fold in by_run] for by_run in by_seed]
        meds = np.array([[fold.med_mm for fold in by_run] for by_run in metrics])
        med_by_run = [compute_nanmean(column) for column in meds.T]
        distances = np.concatenate([fold.distances_mm for fold in folds])
        lengths = np.concatenate([fold.lengths_mm for fold in folds])
        return cls(
            overall=Metrics.from_errors(folds),
            sd_mm=compute_nanstd(med_by_run),
            frames=int((~np.isnan(distances)).any(axis=1).sum()) // len(by_seed),
            med_by_run_mm=med_by_run,
            med_by_seed_mm=[compute_nanmean(row) for row in meds],
            med_by_marker_mm=[compute_nanmean(column) for column in distances.T],
            med_by_length_mm=[
                compute_nanmean(distances[(start <= lengths) & (lengths < end)])
                for start, end in pairwise(length_edges_mm)
            ],
            folds=metrics,
        )
