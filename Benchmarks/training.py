"""Training and evaluation, each as a command in a new process, and the report."""

from collections.abc import Iterator
from functools import partial

from Benchmarks.inputs import write_study_files
from Benchmarks.measurement import Measurement
from Benchmarks.timing import time_call, time_command
from Benchmarks.workload import Workload
from KSTMixerLib import read_recording


def measure_training(workload: Workload) -> Iterator[Measurement]:
    """Time one fold of the default preset and, if `workload.full` is set, of the paper's."""

    def time_training(preset: str, scale: int) -> float:
        runs, output = write_study_files(workload, scale)[1:], workload.directory / "trained.kstm"
        return time_command("train", *runs, "--preset", preset, "-o", output)

    run_count = workload.study_run_count - 1
    size = f"{run_count * workload.study_frame_count:,} frames in {run_count} runs, with start-up"
    yield workload.measure_scaling(f"default preset: {size}", partial(time_training, "default"))
    if workload.full:
        yield Measurement(f"paper preset: {size}", time_training("paper", 1), "s")


def measure_evaluation(workload: Workload) -> Iterator[Measurement]:
    def time_evaluation(scale: int) -> float:
        output = workload.directory / f"evaluation-{scale}"
        return time_command("evaluate", *write_study_files(workload, scale), "-o", output)

    label = f"{_describe_study(workload)}, default methods, with start-up"
    yield workload.measure_scaling(label, time_evaluation)


def measure_report(workload: Workload) -> Iterator[Measurement]:
    from KSTMixerLib.evaluation.cross_validation import evaluate
    from KSTMixerLib.evaluation.methods import METHODS
    from KSTMixerLib.evaluation.report.files import write_report  # It needs matplotlib.

    def time_report(scale: int) -> float:
        runs = [read_recording(path) for path in write_study_files(workload, scale)]
        results = evaluate(runs, [METHODS["lookup"], METHODS["mean"]])
        output = workload.directory / f"report-{scale}"
        return time_call(partial(write_report, results, output), workload.repeat_count)

    yield workload.measure_scaling(f"{_describe_study(workload)}, two methods", time_report)


def _describe_study(workload: Workload) -> str:
    return f"{workload.study_run_count} runs of {workload.study_frame_count} frames"
