"""Runs folds in joblib's worker processes."""

import os
import signal
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache

from KSTMixerLib.base.dependencies import JOBLIB, require_dependencies
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import ignore_progress
from KSTMixerLib.evaluation.dataset import EvaluationDataset
from KSTMixerLib.evaluation.fold import Fold, FoldResult, run_fold

_MAX_DEFAULT_WORKERS = 4
_PARENT_POLL_INTERVAL_S = 0.5


def get_default_worker_count() -> int:
    """Return the core count, but at most 4, because each worker may load TensorFlow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_DEFAULT_WORKERS)


def run_in_workers(
    dataset: EvaluationDataset, folds: Sequence[Fold], worker_count: int
) -> Generator[tuple[int, FoldResult]]:
    """Yield each fold's index and result, in the order in which the folds finish."""
    require_dependencies("Evaluating with more than one worker", JOBLIB)
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    parallel = Parallel(
        worker_count, return_as="generator_unordered", batch_size=1, max_nbytes=None
    )
    run_task = delayed(_run_task)
    try:
        yield from parallel(run_task(dataset, *each, os.getpid()) for each in enumerate(folds))
    except BrokenExecutor as error:
        raise KSTMixerError(
            "A worker process stopped, perhaps for lack of memory. "
            "Run the evaluation again with --workers 1; finished folds are kept."
        ) from error
    # joblib would keep the idle workers, and their memory, for minutes.
    get_reusable_executor(reuse=True).shutdown()


def _run_task(
    dataset: EvaluationDataset, index: int, fold: Fold, parent_pid: int
) -> tuple[int, FoldResult]:
    # joblib runs tasks in the calling process where it cannot start others.
    if os.getpid() != parent_pid:
        _initialize_worker()
    return index, run_fold(dataset, fold, ignore_progress)


@cache
def _initialize_worker() -> None:
    """Leave Ctrl+C to the parent process, and exit if the parent is killed (POSIX only)."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_when_orphaned, args=(os.getppid(),), daemon=True).start()


def _exit_when_orphaned(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_INTERVAL_S)
    os._exit(1)
