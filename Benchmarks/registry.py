"""The benchmarks by name. Nothing here imports NumPy, so a process can set its affinity first."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pkgutil import resolve_name

from Benchmarks.measurement import Measurement
from Benchmarks.workload import Workload
from KSTMixerLib.base.dependencies import (
    KERAS,
    MATPLOTLIB,
    TENSORFLOW,
    VIEWER_DEPENDENCIES,
    OptionalDependency,
)


@dataclass(frozen=True)
class Benchmark:
    function: str
    """`module:function` in this package. It takes a `Workload` and yields measurements."""
    dependencies: tuple[OptionalDependency, ...] = ()
    single_core: bool = False

    def measure_in_new_process(self, workload: Workload) -> list[Measurement]:
        """Return the measurements from a process that has no other benchmark's threads or heap."""
        initializer = _pin_to_one_core if self.single_core else None
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer) as executor:
            return executor.submit(self.measure_in_this_process, workload).result()

    def measure_in_this_process(self, workload: Workload) -> list[Measurement]:
        return list(resolve_name(f"{__package__}.{self.function}")(workload))


def _pin_to_one_core() -> None:
    """Limit this process to one BLAS thread and, on Linux, to one core."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


_TENSORFLOW, _VIEWER = (TENSORFLOW, KERAS), VIEWER_DEPENDENCIES
SPEED_BENCHMARKS = {
    "first-estimate": Benchmark("offline:measure_first_estimate"),
    "estimate": Benchmark("offline:measure_estimate", single_core=True),
    "network": Benchmark("network:measure_station_mixer", _TENSORFLOW, single_core=True),
    "paper-network": Benchmark("network:measure_paper_mixer", _TENSORFLOW, single_core=True),
    "predict": Benchmark("offline:measure_prediction"),
    "tick": Benchmark("live:measure_tick", _VIEWER),
    "reading": Benchmark("offline:measure_reading"),
    "centerline": Benchmark("offline:measure_centerline"),
    "simulation": Benchmark("offline:measure_simulation"),
    "training": Benchmark("training:measure_training"),
    "evaluation": Benchmark("training:measure_evaluation", (MATPLOTLIB,)),
    "report": Benchmark("training:measure_report", (MATPLOTLIB,)),
    "help": Benchmark("startup:measure_help"),
    "module": Benchmark("startup:measure_module_load", _VIEWER),
    "demo": Benchmark("startup:measure_demo", _VIEWER),
}
ENDURANCE_BENCHMARKS = {
    "long-stream": Benchmark("endurance_streams:measure_long_stream", _VIEWER),
    "fast-stream": Benchmark("endurance_streams:measure_fast_stream", _VIEWER),
    "restarts": Benchmark("endurance_streams:measure_server_restarts", _VIEWER),
    "kill-recording": Benchmark("endurance_kills:measure_recording_kills", _VIEWER),
    "kill-saving": Benchmark("endurance_kills:measure_file_save_kills"),
    "kill-saving-scene": Benchmark("endurance_kills:measure_scene_save_kills", _VIEWER),
    "kill-training": Benchmark("endurance_kills:measure_training_kills"),
}
"""These run on Linux only."""
BENCHMARKS = SPEED_BENCHMARKS | ENDURANCE_BENCHMARKS
GROUPS = {"speed": list(SPEED_BENCHMARKS), "endurance": list(ENDURANCE_BENCHMARKS)}
