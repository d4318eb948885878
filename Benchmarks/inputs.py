"""Generated inputs in the demo phantom."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from Benchmarks.workload import Workload
from KSTMixerLib import Colon, Recording, read_recording, simulate_runs, write_recording
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import RATE_HZ, simulate_demo_run
from KSTMixerLib.simulation.sensor_layout import DEFAULT_SENSOR_COUNT, choose_spacings

TRACKER_RATE_HZ = 40.0
LONG_COLON_MM = 2300.0


def make_colon(length_mm: float | None = None) -> Colon:
    """Return the demo phantom's colon, scaled to `length_mm` if that is given."""
    colon = make_demo_phantom().colon
    if length_mm is None:
        return colon
    return Colon.from_centerline(colon.centerline * length_mm / colon.length_mm)


@cache
def simulate_tracker_run(colon_length_mm: float | None = None) -> Recording:
    """Return one insertion and withdrawal of a scope whose sensors cover the colon."""
    colon = make_colon(colon_length_mm)
    return simulate_demo_run(colon, choose_spacings(colon), seed=1)


def make_ping_pong_recording(run: Recording, frame_count: int, rate_hz: float) -> Recording:
    """Return `frame_count` frames at `rate_hz` that play `run` forward and backward."""
    last = len(run) - 1
    indices = last - np.abs(np.arange(frame_count) % (2 * last) - last)
    return replace(run[indices], times_s=np.arange(frame_count) / rate_hz)


def write_tracker_file(workload: Workload, scale: int, suffix: str = ".csv") -> Path:
    """Return the path of a recording with `scale` times the workload's frame count."""
    path = workload.directory / f"tracker-{scale}{suffix}"
    if not path.exists():
        count = scale * workload.frame_count
        run = make_ping_pong_recording(simulate_tracker_run(), count, TRACKER_RATE_HZ)
        write_recording(run, path)
    return path


def write_study_files(workload: Workload, scale: int = 1) -> list[Path]:
    """Return the paths of runs with the paper's 6 sensors and 12 markers, `scale` times as long."""
    count, frame_count = workload.study_run_count, workload.study_frame_count
    paths = [workload.directory / f"study-{scale}-{index}.csv" for index in range(count)]
    if paths[-1].exists():
        return paths
    if scale == 1:
        colon = make_colon()
        runs = simulate_runs(colon, count, spacings_mm=choose_spacings(colon, DEFAULT_SENSOR_COUNT))
        runs = [run[np.linspace(0, len(run) - 1, frame_count).astype(int)] for run in runs]
    else:
        runs = [read_recording(path) for path in write_study_files(workload)]
    for run, path in zip(runs, paths, strict=True):
        write_recording(make_ping_pong_recording(run, scale * frame_count, RATE_HZ), path)
    return paths
