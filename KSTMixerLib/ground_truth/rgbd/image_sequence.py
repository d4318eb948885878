"""Directories of aligned color and depth images, in Open3D's or TUM RGB-D's layout."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file
from KSTMixerLib.ground_truth.rgbd.camera import Camera, read_camera

INTRINSICS_NAMES = ("intrinsic.json", "camera_intrinsic.json")
COLOR_DIRECTORY_NAMES = ("color", "rgb", "image")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
OPEN3D_DEPTH_SCALE = 1000.0
TUM_DEPTH_SCALE = 5000.0
MAX_PAIR_GAP_S = 0.02
MAX_FRAME_STEP_S = 2.0
MAX_NUMBER_STEP = 10
MAX_FRAMES = 500_000
MAX_LIST_BYTES = 100_000_000

_ImagePaths = dict[float, Path]
"""Image paths by time in seconds."""


@dataclass(frozen=True, eq=False)
class ImageSequence:
    camera: Camera
    depth_unit_mm: float
    times_s: Floats
    """(T,) increasing seconds."""
    color_paths: list[Path]
    depth_paths: list[Path]


def open_image_sequence(
    directory: Path, fps: float | None = None, depth_scale: float | None = None
) -> ImageSequence:
    """List the frames; `fps` and `depth_scale` (units per meter) override the intrinsics file."""
    if not directory.is_dir():
        raise KSTMixerError(f"There is no directory at {directory}. Check the path.")
    camera = read_camera(_find_first_existing(directory, INTRINSICS_NAMES))
    if (directory / "rgb.txt").exists():
        colors, depths = (_read_image_list(directory / name) for name in ("rgb.txt", "depth.txt"))
        default_scale = TUM_DEPTH_SCALE
    else:
        color_directory = _find_first_existing(directory, COLOR_DIRECTORY_NAMES)
        if not (fps := fps or camera.fps):
            raise KSTMixerError(f"{directory} states neither times nor a frame rate. Give --fps.")
        colors = _list_numbered_images(color_directory, fps)
        depths = _list_numbered_images(_find_first_existing(directory, ("depth",)), fps)
        default_scale = OPEN3D_DEPTH_SCALE
    unit_mm = 1000 / (depth_scale or camera.depth_scale or default_scale)
    return ImageSequence(camera, unit_mm, *_pair_images(directory, colors, depths))


def _find_first_existing(directory: Path, names: tuple[str, ...]) -> Path:
    for name in names:
        if (directory / name).exists():
            return directory / name
    raise KSTMixerError(
        f"{directory} has no {' or '.join(names)}. Choose the directory that contains the color "
        "and depth directories and the intrinsics file."
    )


def _read_image_list(path: Path) -> _ImagePaths:
    require_file(path, "image list", MAX_LIST_BYTES)
    images = {}
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith("#"):
            continue
        if not (entry := re.fullmatch(r"(\d+(?:\.\d*)?(?:[eE][-+]?\d\d?)?)\s+(.+)", line)):
            raise KSTMixerError(
                f"Line {number} of {path} is not a time in seconds, a space and a file name. "
                "Correct it, or start it with #."
            )
        images[float(entry[1])] = path.parent / entry[2].replace("\\", "/")
    return images


def _list_numbered_images(directory: Path, fps: float) -> _ImagePaths:
    """Return the images by frame number over `fps`, so that a deleted one shifts no other."""
    images: dict[int, Path] = {}
    for path in directory.iterdir():
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("."):
            name = re.fullmatch(r"\D*(\d+)\D*", path.stem)
            if not name or int(name[1]) in images:
                raise _make_numbering_error(path)
            images[int(name[1])] = path
    numbers = sorted(images)
    if len(numbers) > 1 and np.median(np.diff(np.array(numbers, dtype=float))) > MAX_NUMBER_STEP:
        raise _make_numbering_error(images[numbers[1]])
    return {number / fps: path for number, path in images.items()}


def _make_numbering_error(path: Path) -> KSTMixerError:
    return KSTMixerError(
        f"{path} is not named by a frame number of its own. Number the images, or list their "
        "times in rgb.txt and depth.txt."
    )


def _pair_images(
    directory: Path, colors: _ImagePaths, depths: _ImagePaths
) -> tuple[Floats, list[Path], list[Path]]:
    """Return the times and paths of the color images that have a simultaneous depth image."""
    if not colors or not depths or len(colors) > MAX_FRAMES:
        raise KSTMixerError(
            f"{directory} has {len(colors):,} color and {len(depths):,} depth images. "
            f"Give 1 to {MAX_FRAMES:,} of each."
        )
    times, depth_times = np.array(sorted(colors)), np.array(sorted(depths))
    nearest = depth_times[np.searchsorted((depth_times[1:] + depth_times[:-1]) / 2, times)]
    step_s = np.median(np.diff(times)) if len(times) > 1 else MAX_FRAME_STEP_S
    if step_s > MAX_FRAME_STEP_S:
        raise KSTMixerError(
            f"The images in {directory} are {step_s:g} apart in time, which is too slow or not "
            "seconds. Give times in seconds."
        )
    is_paired = np.abs(nearest - times) <= min(MAX_PAIR_GAP_S, 0.6 * step_s)
    if 2 * is_paired.sum() < min(len(colors), len(depths)):
        raise KSTMixerError(
            f"Only {is_paired.sum()} color images in {directory} have a depth image within "
            f"{MAX_PAIR_GAP_S} s. Check that both are of one run."
        )
    times, nearest = times[is_paired], nearest[is_paired]
    return times, [colors[time_s] for time_s in times], [depths[time_s] for time_s in nearest]
