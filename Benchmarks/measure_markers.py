"""Marker detection on rendered images: `python -m Benchmarks.measure_markers`."""

import tempfile
import time
from pathlib import Path

from KSTMixerLib.ground_truth.rgbd.camera_markers import find_markers
from KSTMixerLib.ground_truth.rgbd.color_detector import ColorMarkerDetector
from KSTMixerLib.ground_truth.rgbd.image_sequence import open_image_sequence
from KSTMixerLib.ground_truth.rgbd.label_detector import LabelMarkerDetector
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import simulate_runs
from Testing.ground_truth.rgbd.rgbd_scene import RgbdScene
from Testing.ground_truth.rgbd.rgbd_sequence import render_rgbd_sequence

FRAME_COUNT = 200
SCENES = [
    *((seed, (960, 540)) for seed in range(200, 206)),
    (206, (1280, 720)),
    (207, (1920, 1080)),
]


def measure_detection(seed, size, directory):
    """Render a withdrawal at `size` pixels, and print the accuracy and rate of each detector."""
    withdrawal = simulate_runs(make_demo_phantom().colon, 2, seed)[1]
    run = withdrawal[:: -(-len(withdrawal) // FRAME_COUNT)]
    sequence = render_rgbd_sequence(RgbdScene(run.header.colon, seed, size), run, directory)
    detectors = {
        "color": ColorMarkerDetector.from_color("green"),
        "labels": LabelMarkerDetector(directory / "labels"),
    }
    for name, detector in detectors.items():
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        result = find_markers(open_image_sequence(directory), detector, run.header.colon.markers)
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        score = sequence.score_positions(result.table.positions)
        print(
            f"Seed {seed}, {size[0]} x {size[1]}, {name}: {score.found:.1%} of "
            f"{sequence.visible.sum()} found, {score.wrong} wrong, mean {score.mean_mm:.2f} mm, "
            f"{len(run) / wall_s:.0f} frames per second ({len(run) / cpu_s:.0f} on one core)",
            flush=True,
        )


if __name__ == "__main__":
    for seed, size in SCENES:
        with tempfile.TemporaryDirectory() as directory:
            measure_detection(seed, size, Path(directory))
