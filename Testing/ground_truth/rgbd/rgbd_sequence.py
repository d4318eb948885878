"""Writing of rendered frames in the camera tools' layouts, and scoring of found markers."""

import json
from dataclasses import dataclass

import cv2
import numpy as np

from KSTMixerLib.geometry.transforms import compute_norms

MAX_LATERAL_ERROR_MM = 12.0


@dataclass(frozen=True)
class Score:
    found: float
    """The fraction of visible markers that were found."""
    wrong: int
    """The count of positions that are nearer to another marker, or on no marker."""
    mean_mm: float


@dataclass(frozen=True)
class RenderedSequence:
    markers: np.ndarray
    visible: np.ndarray

    def score_positions(self, positions):
        errors = compute_norms(positions - self.markers)
        nearest = compute_norms(positions[:, :, None] - self.markers[:, None]).min(axis=-1)
        lateral_errors = compute_norms(np.cross(positions, self.markers)) / compute_norms(
            self.markers
        )
        wrong = (errors > nearest) | (lateral_errors > MAX_LATERAL_ERROR_MM)
        found = np.isfinite(errors[self.visible]).mean()
        return Score(float(found), int(wrong.sum()), float(np.nanmean(errors)))


def render_rgbd_sequence(scene, run, directory, tum=False):
    """Write a run's frames and YOLO labels in Open3D's layout, or with TUM lists."""
    color_directory, scale = ("rgb", 5) if tum else ("color", 1)
    for name in (color_directory, "depth", "labels"):
        (directory / name).mkdir(parents=True)
    lists, markers, visible = {"rgb": [], "depth": []}, [], []
    for index, time_s in enumerate(run.times_s):
        frame = scene.render_frame(run.markers[index], time_s)
        stem = f"{time_s:.6f}" if tum else f"{index:05}"
        save_image(directory / color_directory / f"{stem}.jpg", frame.color)
        save_image(
            directory / "depth" / f"{stem}.png", np.rint(frame.depth_mm * scale).astype("u2")
        )
        rows = np.column_stack([np.zeros(len(frame.boxes)), frame.boxes])
        np.savetxt(directory / "labels" / f"{stem}.txt", rows, fmt="%g")
        lists["rgb"].append(f"{time_s:.6f} rgb/{stem}.jpg\n")
        lists["depth"].append(f"{time_s + 0.004:.6f} depth/{stem}.png\n")
        markers.append(frame.markers)
        visible.append(frame.visible)
    for name, lines in lists.items() if tum else ():
        (directory / f"{name}.txt").write_text("".join(["# timestamp filename\n", *lines]))
    save_intrinsics(
        scene.camera, directory, **({} if tum else {"fps": 1 / np.diff(run.times_s)[0]})
    )
    return RenderedSequence(np.array(markers), np.array(visible))


def save_image(path, image):
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def save_intrinsics(camera, directory, **extra_fields):
    (fx, fy), (cx, cy), (width, height) = camera.focal, camera.center, camera.size
    stored = {"width": width, "height": height, "intrinsic_matrix": [fx, 0, 0, 0, fy, 0, cx, cy, 1]}
    (directory / "intrinsic.json").write_text(json.dumps(stored | extra_fields))
