"""Small simulated input files, under the names that the docs' examples use."""

import re
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.ground_truth.marker_table import MarkerTable, write_marker_table
from KSTMixerLib.recording.files import write_recording
from KSTMixerLib.recording.formats.dat_file import VOXEL_TO_RAS_MM
from KSTMixerLib.recording.formats.sensor_slots import SLOT_COUNT
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from KSTMixerLib.simulation.runs import simulate_demo_run
from Testing.demo_data import MODEL_PATH, load_demo_model

FRAME_COUNT = 40
CLOCK_OFFSET_S = -12.5


@cache
def simulate_withdrawal(seed):
    """Return a withdrawal in the demo's colon, downsampled to FRAME_COUNT frames at 6 Hz."""
    run = simulate_demo_run(load_demo_model().colon, load_demo_model().spacings_mm, seed)
    run = run[np.linspace(len(run) // 2, len(run) - 1, FRAME_COUNT).astype(int)]
    return replace(run, times_s=np.arange(FRAME_COUNT) / 6)


def write_run(path, seed):
    write_recording(simulate_withdrawal(seed), path)


def write_run_without_truth(path):
    run = simulate_withdrawal(1)
    write_recording(replace(run, markers=None, times_s=run.times_s + CLOCK_OFFSET_S), path)


def write_dat_run(path, seed):
    run = simulate_withdrawal(seed)
    track = run.compute_scope_track()
    sections = {
        "ctmarker": run.markers,
        "sensorposanddir": np.stack([track.positions, track.directions], axis=2)[:, :SLOT_COUNT],
        "sensorinterpolate": np.tile(run.header.colon.anus, (FRAME_COUNT, 1)),
    }
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        for keyword, points in sections.items():
            rows = (points / VOXEL_TO_RAS_MM).reshape(FRAME_COUNT, -1)
            np.savetxt(file, rows, "%.4f", header=keyword, comments="")


def write_camera_frames(path):
    from Testing.ground_truth.rgbd.rgbd_scene import RgbdScene
    from Testing.ground_truth.rgbd.rgbd_sequence import render_rgbd_sequence

    render_rgbd_sequence(RgbdScene(load_demo_model().colon, seed=21), simulate_withdrawal(1), path)


def write_measured_markers(path):
    run = simulate_withdrawal(1)
    write_marker_table(MarkerTable(run.times_s, run.markers), path)


def write_ct(path, argv):
    """Write a CT of a straight colon between the command's --anus and --cecum."""
    ends = re.findall(r"--(?:anus|cecum)[= ](\S+)", " ".join(argv))
    write_volume(
        make_synthetic_ct(Colon.from_centerline(np.array([end.split(",") for end in ends], float))),
        path,
    )


def write_runs(pattern, write):
    """Write two runs that match the wildcard `pattern`, or the one run that it names."""
    name = re.sub(r"\[(.).*?\]", r"\1", str(pattern))
    for seed in (1, 2):
        write(Path(name.replace("*", f"run{seed}")), seed)


_WRITERS = {
    r"[\w-]+\.mrk\.json": lambda path: write_colon(load_demo_model().colon, path),
    r"MODEL|[\w-]+\.kstm": lambda path: shutil.copy(MODEL_PATH, path),
    r"run1?\.(csv|igs\.mha)": write_run_without_truth,
    r"run(\d+)-truth\.csv": lambda path: write_run(path, int(re.sub(r"\D", "", path.name))),
    r"markers\.csv": write_measured_markers,
    r"run1-frames": write_camera_frames,
    r"runs/.*\.csv": lambda path: write_runs(path, write_run),
    r".*\.dat": lambda path: write_runs(path, write_dat_run),
}


def create_input_files(names):
    """Create each file in `names` that has a writer, unless an earlier example has written it."""
    for name in names:
        for pattern, write in _WRITERS.items():
            if re.fullmatch(pattern, name) and not any(Path().glob(name)):
                write(Path(name))
    if "centerline" in names and not Path(volume := names[names.index("centerline") + 1]).exists():
        write_ct(Path(volume), names)
