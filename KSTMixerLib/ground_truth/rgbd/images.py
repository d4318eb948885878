"""Image I/O through byte buffers, because OpenCV cannot open non-ASCII paths on Windows."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file, write_atomically
from KSTMixerLib.ground_truth.rgbd.camera import Camera

Image = NDArray[Any]
MAX_IMAGE_BYTES = 200_000_000


def read_color_image(path: Path, camera: Camera) -> Image:
    """Return the image as (H, W, 3) bytes in BGR order."""
    return _decode_image(path, camera, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)


def read_depth_image(path: Path, camera: Camera) -> Image:
    """Return the image as (H, W) depth units, with zero for no measurement."""
    depth = _decode_image(path, camera, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise KSTMixerError(f"{path} is not a 16-bit depth image. Export the raw depth values.")
    return depth


def write_png(image: Image, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(cv2.imencode(".png", image)[1].tobytes())


def _decode_image(path: Path, camera: Camera, flags: int) -> Image:
    require_file(path, "camera image", MAX_IMAGE_BYTES)
    image = cv2.imdecode(np.fromfile(path, dtype=np.uint8), flags)
    if image is None:
        raise KSTMixerError(f"{path} is damaged or not an image. Delete it, or export it again.")
    if (size := image.shape[1::-1]) != camera.size:
        raise KSTMixerError(
            f"{path} has {size[0]} x {size[1]} pixels, and the intrinsics are for "
            f"{camera.size[0]} x {camera.size[1]}. Export depth aligned to color."
        )
    return image
