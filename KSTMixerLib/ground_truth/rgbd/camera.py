"""A pinhole camera with aligned depth, as Open3D's intrinsics files describe it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.files import parse_json, require_file

MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True, eq=False)
class Camera:
    """Pinhole intrinsics. Camera coordinates are millimeters right, down and forward."""

    size: tuple[int, int]
    """Width and height in pixels."""
    focal: Floats
    """(2,) pixels."""
    center: Floats
    """(2,) pixels."""
    depth_scale: float | None = None
    """Depth units per meter, if stated."""
    fps: float | None = None

    def back_project_pixels(self, pixels: Floats, depths_mm: Floats) -> Floats:
        """Return the points (K, 3) of `pixels` (K, 2) at `depths_mm` along the optical axis."""
        rays = np.column_stack([(pixels - self.center) / self.focal, np.ones(len(pixels))])
        return rays * depths_mm[:, None]

    def project_points(self, points: Floats) -> Floats:
        return points[..., :2] / points[..., 2:] * self.focal + self.center


def read_camera(path: Path) -> Camera:
    require_file(path, "camera intrinsics", MAX_FILE_BYTES)
    error_message = (
        f"{path} is not an intrinsics file. It needs JSON with width, height and "
        "intrinsic_matrix as [fx, 0, 0, 0, fy, 0, cx, cy, 1] in pixels."
    )
    return parse_json(path.read_bytes(), _parse_camera, error_message)


def _parse_camera(stored: dict[str, Any]) -> Camera:
    matrix = np.array(stored["intrinsic_matrix"], dtype=float).reshape(3, 3)
    size = int(stored["width"]), int(stored["height"])
    depth_scale, fps = (float(stored.get(key) or 0) for key in ("depth_scale", "fps"))
    # Open3D stores columns and OpenCV rows; the other triangle is zero either way.
    focal, center = matrix.diagonal()[:2], matrix[2, :2] + matrix[:2, 2]
    is_finite = np.isfinite([*matrix.flat, depth_scale, fps]).all()
    if not is_finite or min(depth_scale, fps) < 0 or min(*focal, *center) <= 1:
        raise ValueError(f"intrinsics out of range: {matrix=}, {depth_scale=}, {fps=}")
    return Camera(size, focal, center, depth_scale or None, fps or None)
