"""Cross-validates methods on recordings, and writes the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.evaluation.cross_validation import evaluate
from KSTMixerLib.evaluation.methods import METHODS
from KSTMixerLib.evaluation.report.files import REPORT_FILES, write_report
from KSTMixerLib.evaluation.report.tables import (
    format_table,
    make_accuracy_table,
    make_rest_known_table,
)
from KSTMixerLib.evaluation.workers import get_default_worker_count
from KSTMixerLib.logic.tasks.inputs import expand_globs
from KSTMixerLib.logic.tasks.scope_options import ScopeOptions
from KSTMixerLib.recording.files import read_recording

FAST_METHODS = ("default", "pretrained", "lookup", "mean")


def evaluate_recordings(
    inputs: Sequence[Path],
    output: Path,
    scope: ScopeOptions,
    *,
    method_names: Sequence[str] | None = None,
    seeds: Sequence[int] = (0,),
    worker_count: int | None = None,
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> str:
    """Write the report to the directory `output`; a method name is in `METHODS`, or `all`."""
    paths = expand_globs(inputs)
    for name in REPORT_FILES:
        check_output_path(
            output / name, OutputKind.REPORT, [*paths, scope.registration], force=force
        )
    runs = [replace(read_recording(path), name=_make_run_name(path, paths)) for path in paths]
    runs = [run if run.header.simulated else scope.apply_to_recording(run) for run in runs]
    names = dict.fromkeys(
        name
        for choice in method_names or FAST_METHODS
        for name in (METHODS if choice == "all" else [choice])
    )
    methods = [METHODS[name] for name in names]
    if worker_count is None:
        worker_count = get_default_worker_count()
    results = evaluate(runs, methods, seeds, output / "folds", worker_count, progress)
    tables = map(format_table, [make_accuracy_table(results), make_rest_known_table(results)])
    summary = "\n\n".join([*tables, f"Wrote {write_report(results, output)}."])
    if method_names is None:
        slow_names = ", ".join(name for name in METHODS if name not in names)
        summary += f"\nTo add the slower {slow_names}, run this again with --methods all."
    return summary


def _make_run_name(path: Path, all_paths: list[Path]) -> str:
    """Return the file name of `path`, with its directory if another path has the same name."""
    is_ambiguous = sum(other.name == path.name for other in all_paths) > 1
    return f"{path.parent.name}/{path.name}" if is_ambiguous and path.parent.name else path.name
