"""Detections from label files, as YOLOv5's `detect.py --save-txt` writes them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.rgbd.camera import Camera
from KSTMixerLib.ground_truth.rgbd.detections import MAX_DETECTIONS

MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class LabelMarkerDetector:
    """A `MarkerDetector` that ignores classes; a missing label file means no detections."""

    directory: Path

    def __post_init__(self) -> None:
        if not any(self.directory.glob("*.txt")):
            raise KSTMixerError(f"{self.directory} has no .txt label files. Check the path.")

    def __call__(self, color_path: Path, camera: Camera) -> Floats:
        boxes = _read_boxes(self.directory / f"{color_path.stem}.txt")
        centers, sizes = boxes[:, :2] * camera.size, boxes[:, 2:] * camera.size
        # Boxes count from the image's corner, and pixels from the first one's center.
        return _suppress_duplicates(np.column_stack([centers - 0.5, sizes.mean(axis=1) / 2]))


def _read_boxes(path: Path) -> Floats:
    """Return centers and sizes (K, 4) as fractions of the image, by descending confidence."""
    if not path.exists():
        return np.empty((0, 4))
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(MAX_FILE_BYTES).splitlines()
    rows = [
        _parse_box(path, number, line) for number, line in enumerate(lines, start=1) if line.strip()
    ]
    if len(rows) > MAX_DETECTIONS:
        raise KSTMixerError(
            f"{path} has over {MAX_DETECTIONS} boxes. Raise the detector's threshold."
        )
    return np.array(
        [row[:4] for row in sorted(rows, key=lambda row: row[4:], reverse=True)]
    ).reshape(-1, 4)


def _parse_box(path: Path, number: int, line: str) -> list[float]:
    try:
        values = [float(token) for token in line.split()[1:]]
    except ValueError:
        values = []
    if len(values) not in (4, 5) or not all(0 <= value <= 1 for value in values):
        raise KSTMixerError(
            f"Line {number} of {path} is not 'class x y width height' with values from 0 to 1. "
            "Save the labels in YOLO format."
        )
    return values


def _suppress_duplicates(detections: Floats) -> Floats:
    """Remove each detection whose center lies within an earlier one's radius."""
    distances = np.hypot(*(detections[:, None, :2] - detections[:, :2]).T)
    return detections[~np.tril(distances < detections[:, 2], k=-1).any(axis=1)]
