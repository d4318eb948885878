"""Kills processes while they write, and checks the files that remain."""

import ctypes
import multiprocessing
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from shutil import copyfile

from Benchmarks.inputs import make_colon, write_study_files
from Benchmarks.measurement import Measurement
from Benchmarks.timing import start_command
from Benchmarks.workload import Workload
from KSTMixerLib import (
    KSTMixerError,
    load_model,
    load_pretrained_model,
    read_recording,
    save_model,
    write_recording,
)
from KSTMixerLib.base.progress import parse_job_line

type WriteLoop = Callable[[Path], Iterator[None]]
"""Writes to the path forever, and yields after each completed write."""


def measure_recording_kills(workload: Workload) -> Iterator[Measurement]:
    lost_count = 0
    for index in range(workload.kill_count):
        path = workload.directory / f"killed-{index}.csv"
        shown_count = _kill_writer(_record_frames, path)
        lost_count += max(shown_count - len(read_recording(path)), 0)
    label = f"Shown but not in the recording, after {workload.kill_count} kills"
    yield Measurement(label, lost_count, "frames", maximum=0)


def measure_file_save_kills(workload: Workload) -> Iterator[Measurement]:
    model_path, run_path = _write_model(workload), workload.directory / "saved.csv"
    frame_count = len(read_recording(copyfile(write_study_files(workload)[0], run_path)))
    damaged_count = 0
    for _ in range(workload.kill_count):
        _kill_writer(_rewrite_model, model_path)
        _kill_writer(_rewrite_recording, run_path)
        damaged_count += _is_model_damaged(model_path)
        damaged_count += len(read_recording(run_path)) != frame_count
    label = f"Models and recordings damaged, after {2 * workload.kill_count} kills"
    yield Measurement(label, damaged_count, "files", maximum=0)


def measure_scene_save_kills(workload: Workload) -> Iterator[Measurement]:
    from KSTMixerLib.standalone.application import start_application
    from KSTMixerLib.standalone.scene_files import open_scene

    scene, path, damaged_count = start_application().scene, workload.directory / "saved.mrb", 0
    from KSTMixerLib.logic.scene_state import SceneState  # It needs the application.

    for _ in range(workload.kill_count):
        _kill_writer(_rewrite_scene, path, max_delay_s=3.0)
        open_scene(path)
        state = SceneState(scene)
        state.refresh()
        damaged_count += state.model.value is None
    label = f"Scenes that lost their colon, after {workload.kill_count} kills"
    yield Measurement(label, damaged_count, "files", maximum=0)


def measure_training_kills(workload: Workload) -> Iterator[Measurement]:
    """Check that the inputs are unchanged, and that the output is an intact model, old or new."""
    model_path, run_paths = _write_model(workload), write_study_files(workload)
    contents, damaged_count = [path.read_bytes() for path in run_paths], 0
    for index in range(workload.kill_count):
        with start_command("train", *run_paths, "-o", model_path) as lines:
            messages = filter(None, map(parse_job_line, lines))
            fractions = (fields["fraction"] for kind, fields in messages if kind == "progress")
            next(each for each in fractions if each > 0.8 * index / workload.kill_count)
        damaged_count += _is_model_damaged(model_path)
    damaged_count += sum(p.read_bytes() != c for p, c in zip(run_paths, contents, strict=True))
    label = f"Earlier files damaged, after {workload.kill_count} kills"
    yield Measurement(label, damaged_count, "files", maximum=0)


def _write_model(workload: Workload) -> Path:
    path = workload.directory / "saved.kstm"
    save_model(load_pretrained_model(make_colon()), path)
    return path


def _is_model_damaged(path: Path) -> bool:
    try:
        load_model(path)
    except KSTMixerError:
        return True
    return False


def _kill_writer(write_loop: WriteLoop, path: Path, max_delay_s: float = 0.3) -> int:
    """Kill `write_loop` at a random time after its first write; return its completed writes."""
    context = multiprocessing.get_context("spawn")
    counter = context.RawValue(ctypes.c_long)
    process = context.Process(target=_count_writes, args=(write_loop, path, counter), daemon=True)
    process.start()
    while process.is_alive() and not counter.value:
        process.join(0.01)
    time.sleep(random.uniform(0, max_delay_s))
    if not process.is_alive():
        raise KSTMixerError(f"The process that writes {path.name} exited before it was killed.")
    process.kill()
    process.join()
    return counter.value


def _count_writes(write_loop: WriteLoop, path: Path, counter: ctypes.c_long) -> None:
    tempfile.tempdir = str(path.parent)  # A killed process cannot delete its temporary files.
    for _ in write_loop(path):
        counter.value += 1


def _record_frames(path: Path) -> Iterator[None]:
    from Benchmarks.live_fixture import LiveFixture  # It needs the viewer extra.

    fixture = LiveFixture(all_features=True)
    fixture.session.record(path)
    while True:
        fixture.time_frames(1)
        yield


def _rewrite_scene(path: Path) -> Iterator[None]:
    from Benchmarks.live_fixture import LiveFixture
    from KSTMixerLib.standalone.scene_files import save_scene

    fixture = LiveFixture(all_features=False)
    while True:
        fixture.time_frames(1)
        save_scene(path)
        yield


def _rewrite_model(path: Path) -> Iterator[None]:
    model = load_model(path)
    while True:
        save_model(model, path)
        yield


def _rewrite_recording(path: Path) -> Iterator[None]:
    run = read_recording(path)
    while True:
        write_recording(run, path)
        yield
