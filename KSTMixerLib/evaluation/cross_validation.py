"""Leave-one-run-out cross-validation of several methods and seeds."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from KSTMixerLib.base.dependencies import require_dependencies
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.evaluation.dataset import EvaluationDataset
from KSTMixerLib.evaluation.fold import Fold, FoldResult, run_fold
from KSTMixerLib.evaluation.fold_cache import FoldCache
from KSTMixerLib.evaluation.methods import Method
from KSTMixerLib.evaluation.results import Results, summarize_folds
from KSTMixerLib.evaluation.workers import run_in_workers
from KSTMixerLib.recording.recording import Recording

MAX_SEED = 2**32 - 1
MAX_WORKERS = 60
"""Windows waits on at most 63 processes at once."""
_UNSEEDED_COST = 0.05
"""The approximate duration of a fold without gradient descent, relative to one with it."""


def evaluate(
    recordings: Sequence[Recording],
    methods: Sequence[Method],
    seeds: Sequence[int] = (0,),
    fold_folder: str | Path | None = None,
    workers: int = 1,
    progress: ProgressCallback = ignore_progress,
) -> Results:
    """Compare methods by leaving out each run in turn.

    Args:
        recordings: Two or more runs that `train_model` accepts.
        methods: The report tests the others against the first.
        seeds: A seeded method is trained once for each seed and held-out run.
        fold_folder: The directory in which finished folds are cached, for resuming.
        workers: The number of processes that run folds.
        progress: Called with the completed fraction and the current step's name.

    Returns:
        Each method's errors in millimeters, with the rest shape unknown and known.

    Raises:
        KSTMixerError: If an argument is invalid, or a method lacks a package or gives no estimate.
    """
    dataset, seeds = EvaluationDataset.from_recordings(recordings), list(dict.fromkeys(seeds))
    _validate_arguments(methods, seeds, workers)
    folds = [
        Fold(method, seed, held_out)
        for method in methods
        for seed in (seeds if method.seeded else seeds[:1])
        for held_out in dataset.scored
    ]
    cache = FoldCache(Path(fold_folder), dataset) if fold_folder else None
    results = {fold: cached for fold in folds if cache and (cached := cache.load_result(fold))}
    pending = [fold for fold in folds if fold not in results]
    costs = {fold: 1.0 if fold.method.seeded else _UNSEEDED_COST for fold in pending}

    def report_progress(fold: Fold, fraction: float, _: str = "") -> None:
        done = sum(cost for each, cost in costs.items() if each in results) + fraction * costs[fold]
        step = f"{len(results)} of {len(folds)} folds done; {fold.method.label}"
        progress(min(done / sum(costs.values()), 1.0), step)

    def store_result(fold: Fold, result: FoldResult) -> None:
        results[fold] = result
        if cache:
            cache.save_result(fold, result)
        report_progress(fold, 0.0)

    if workers > 1 and len(pending) > 1:
        report_progress(pending[0], 0.0)
        with closing(run_in_workers(dataset, pending, min(workers, len(pending)))) as finished:
            for index, result in finished:
                store_result(pending[index], result)
    else:
        for fold in pending:
            store_result(fold, run_fold(dataset, fold, partial(report_progress, fold)))
    progress(1.0, "Summarizing")
    return summarize_folds(dataset, seeds, {fold: results[fold] for fold in folds})


def _validate_arguments(methods: Sequence[Method], seeds: Sequence[int], workers: int) -> None:
    names = [method.name for method in methods]
    if not names or len(set(names)) < len(names):
        raise KSTMixerError(f"Give at least one method, each with a unique name; got {names}.")
    if not seeds or not all(0 <= seed <= MAX_SEED for seed in seeds):
        raise KSTMixerError(f"Give at least one seed, each from 0 to {MAX_SEED}; got {seeds}.")
    if not 1 <= workers <= MAX_WORKERS:
        raise KSTMixerError(f"Use 1 to {MAX_WORKERS} workers, not {workers}.")
    for method in methods:
        require_dependencies(f"The method '{method.name}'", *method.dependencies)
