"""The start-up times of the command line, the module and the demo, and the demo's frame rate."""

import runpy
import time
from collections.abc import Iterator
from types import SimpleNamespace

from Benchmarks.measurement import Measurement
from Benchmarks.timing import start_command, time_call, time_command
from Benchmarks.workload import Workload


def measure_help(workload: Workload) -> Iterator[Measurement]:
    for argv in (["--help"], ["train", "--help"]):
        seconds = min(time_command(*argv) for _ in range(workload.repeat_count))
        yield Measurement(" ".join(["kstmixer", *argv]), seconds, "s", maximum=0.3)


def measure_module_load(_workload: Workload) -> Iterator[Measurement]:
    """Time what Slicer does at start-up: run the module's file and construct its class."""
    from KSTMixerLib.standalone.application import start_application
    from KSTMixerLib.standalone.module_host import MODULE_FILE

    start_application()
    parent = SimpleNamespace(path=str(MODULE_FILE))
    seconds = time_call(lambda: runpy.run_path(parent.path)["KSTMixer"](parent))
    yield Measurement("Added to the standalone window's start-up", seconds, "s", maximum=0.1)


def measure_demo(workload: Workload) -> Iterator[Measurement]:
    start_s = time.perf_counter()
    with start_command("demo", "--seconds", workload.drawing_s) as lines:
        next(line for line in lines if line.startswith("KSTMixer is running"))
        first_image_s = time.perf_counter() - start_s
        summary = "".join(lines).partition("Drew ")[2]
    yield Measurement("From the start of the process to the first image", first_image_s, "s", 5.0)
    rate = float(summary.partition(": ")[2].split()[0])
    yield Measurement("Drawn, in all four views", rate, "frames/s", minimum=20.0)
