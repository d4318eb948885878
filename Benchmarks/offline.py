"""The features that need neither TensorFlow nor a window."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from Benchmarks import inputs
from Benchmarks.measurement import Measurement
from Benchmarks.timing import Action, time_call, time_command, time_interleaved_calls
from Benchmarks.workload import Workload
from KSTMixerLib import (
    Estimator,
    Recording,
    load_pretrained_model,
    predict,
    read_colon,
    read_recording,
    simulate_runs,
    write_recording,
)
from KSTMixerLib.anatomy.centerline import trace_colon
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.logic.tasks.centerline import extract_centerline
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct

_MAX_FIRST_ESTIMATE_S = 5.0
_MAX_ESTIMATE_MS = 2.5
_MIN_FRAMES_PER_S = 2000.0


def measure_first_estimate(workload: Workload) -> Iterator[Measurement]:
    """Time the path from a volume file to the first estimate, in Python and as two commands."""
    volume, (anus, cecum), name, maximum_s = _get_volume(workload)
    curve, run, output = (workload.directory / n for n in ("c.mrk.json", "tip.csv", "first.csv"))
    # The time does not depend on the scope's shape, so one sensor at the cecum suffices.
    track = ScopeTrack(np.zeros(1), cecum[None, None], np.array([[[0.0, 0.0, 1.0]]]))
    write_recording(Recording.from_scope_track(track), run)

    def compute_first_estimate() -> None:
        extract_centerline(volume, anus.tolist(), cecum.tolist(), curve)
        Estimator(load_pretrained_model(read_colon(curve))).process(track)

    python_s = time_call(compute_first_estimate)
    label = f"{name}, {read_colon(curve).length_mm / 1000:.1f} m, to the first estimate"
    yield Measurement(f"{label}: Python", python_s, "s", maximum_s)
    ends = [f"--anus={','.join(map(str, anus))}", f"--cecum={','.join(map(str, cecum))}"]
    commands_s = time_command("centerline", volume, *ends, "-o", curve)
    commands_s += time_command("predict", "pretrained", run, "--centerline", curve, "-o", output)
    yield Measurement(f"{label}: two commands", commands_s, "s", maximum_s)


def _get_volume(workload: Workload) -> tuple[Path, Floats, str, float | None]:
    """Return a volume's path, RAS end points (2, 3), name and target time in seconds.

    It is gca20's mask under `KSTMIXER_DATA`, or else the demo's CT, which has no target.
    """
    if directory := os.environ.get("KSTMIXER_DATA"):
        mask = Path(directory, "colons", "gca20_inflated_mask.nii.gz")
        reference = json.loads(mask.with_name("gca20_inflated_centerline.json").read_bytes())
        lps_ends = np.array(reference["points"])[[0, reference["landmark_index"]["ICVc"]]]
        return mask, lps_ends * [-1, -1, 1], "gca20's mask", _MAX_FIRST_ESTIMATE_S
    colon, path = inputs.make_colon(), workload.directory / "ct.nrrd"
    write_volume(make_synthetic_ct(colon), path)
    return path, colon.centerline[[0, -1]], "The demo's CT", None


def measure_estimate(workload: Workload) -> Iterator[Measurement]:
    """Time `Estimator.process` on one frame, with features, tip and status, in two colons."""
    for length_mm in (None, inputs.LONG_COLON_MM):
        run = inputs.simulate_tracker_run(length_mm)
        actions = {str(size): _make_estimate_action(run, size) for size in (1, 10)}
        single_ms, tenfold_ms = time_interleaved_calls(actions, workload.round_count).values()
        length_m = inputs.make_colon(length_mm).length_mm / 1000
        label = f"One frame on one core: {run.poses.shape[1]} sensors, {length_m:.1f} m colon"
        yield Measurement(label, single_ms, "ms", _MAX_ESTIMATE_MS, tenfold_value=tenfold_ms)


def _make_estimate_action(run: Recording, batch_size: int) -> Action:
    """Return a function that estimates the next `batch_size` frames of `run`, which loops."""
    assert run.header.colon is not None
    estimator = Estimator(load_pretrained_model(run.header.colon))
    track, starts = run.compute_scope_track(), count(len(run) // 4, batch_size)

    def process_batch() -> None:
        indices = next(starts) + np.arange(batch_size)
        times_s = indices / inputs.TRACKER_RATE_HZ
        estimator.process(replace(track[indices % len(track)], times_s=times_s))

    return process_batch


def measure_prediction(workload: Workload) -> Iterator[Measurement]:
    """Time `predict` with the pretrained model, in Python and as a command."""
    model, output = load_pretrained_model(inputs.make_colon()), workload.directory / "estimates.csv"
    get_path = partial(inputs.write_tracker_file, workload)
    for variant, time_at_scale in {
        "Python": lambda scale: time_call(partial(predict, model, read_recording(get_path(scale)))),
        "Command, with start-up and files": lambda scale: time_command(
            "predict", "pretrained", get_path(scale), "-o", output
        ),
    }.items():
        frame_count = workload.frame_count
        timing = workload.measure_scaling(f"{variant}: {frame_count:,} frames", time_at_scale)
        yield timing
        frame_count *= 10 if workload.full else 1
        rate = frame_count / (timing.tenfold_value or timing.value)
        # Start-up dominates a short command, so its target applies to the long recording only.
        minimum = _MIN_FRAMES_PER_S if workload.full or variant == "Python" else None
        label = f"{variant}: rate on {frame_count:,} frames"
        yield Measurement(label, rate, "frames/s", minimum=minimum)


def measure_reading(workload: Workload) -> Iterator[Measurement]:
    def time_reading(suffix: str, scale: int) -> float:
        path = inputs.write_tracker_file(workload, scale, suffix)
        return time_call(partial(read_recording, path))

    for suffix in (".csv", ".igs.mha"):
        label = f"{workload.frame_count:,} frames from {suffix}"
        yield workload.measure_scaling(label, partial(time_reading, suffix))


def measure_centerline(workload: Workload) -> Iterator[Measurement]:
    """Time `trace_colon`. It merges voxels into 2 mm cells, so a finer CT need not be slower."""
    colon = inputs.make_colon()
    ct, (anus, cecum) = make_synthetic_ct(colon), colon.centerline[[0, -1]]

    def time_tracing(scale: int) -> float:
        volume = ct if scale == 1 else _upsample_volume(ct, scale)
        return time_call(partial(trace_colon, volume, anus, cecum), workload.repeat_count)

    label = f"A CT of {ct.voxels.size / 1e6:.0f} million voxels"
    yield workload.measure_scaling(label, time_tracing)


def _upsample_volume(volume: Volume, factor: int) -> Volume:
    """Return `volume` with `factor` times as many voxels, by nearest-neighbor sampling."""
    step = factor ** (-1 / 3)
    indices = (np.arange(0, size - 1, step).round().astype(int) for size in volume.voxels.shape)
    return volume.replace_grid(volume.voxels[np.ix_(*indices)], np.zeros(3), step)


def measure_simulation(workload: Workload) -> Iterator[Measurement]:
    colon, run_count = inputs.make_colon(), workload.study_run_count
    yield workload.measure_scaling(
        f"{run_count} runs",
        lambda scale: time_call(partial(simulate_runs, colon, scale * run_count)),
    )
