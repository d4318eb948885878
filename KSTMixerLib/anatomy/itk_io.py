"""SimpleITK's configuration, and corrections to its NIfTI reader.

`reader` is an ImageFileReader that has read the header.
"""

import contextlib
import gzip
import math
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import normalize_vectors

NIFTI_SUFFIXES = (".nii", ".nii.gz")
# Without it ITK rejects a NIfTI sform whose axes are not orthogonal.
_PERMISSIVE_SFORM = "ITK_NIFTI_SFORM_PERMISSIVE"
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_COORDINATES = 1
_ORTHOGONALITY_TOLERANCE = 1e-5


@contextlib.contextmanager
def import_simple_itk() -> Iterator[Any]:
    """Yield SimpleITK with its warnings disabled and sheared NIfTI sforms accepted."""
    import SimpleITK

    displays_warnings = SimpleITK.ProcessObject.GetGlobalWarningDisplay()
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    was_set = _PERMISSIVE_SFORM in os.environ
    os.environ.setdefault(_PERMISSIVE_SFORM, "1")
    try:
        yield SimpleITK
    finally:
        SimpleITK.ProcessObject.SetGlobalWarningDisplay(displays_warnings)
        if not was_set:
            del os.environ[_PERMISSIVE_SFORM]


@contextlib.contextmanager
def isolate_from_siblings(path: Path) -> Iterator[Path]:
    """Yield `path`, or a temporary copy if ITK could take the voxels from a file of equal stem."""
    stem, _, extension = path.name.lower().rpartition(".nii")
    names = {f"{stem}.{kind}{gz}" for kind in ("nii", "img", "hdr") for gz in ("", ".gz")}
    if sum(entry.name.lower() in names for entry in path.parent.iterdir()) <= 1:
        yield path
        return
    with tempfile.TemporaryDirectory() as directory:
        yield shutil.copyfile(path, Path(directory, f"volume.nii{extension}"))


def is_nifti_complete(path: Path, reader: Any) -> bool:
    """Return whether the file holds all its voxels. ITK pads a truncated file without an error."""
    bits = int(reader.GetMetaData("bitpix")) * math.prod(reader.GetSize())
    size = int(float(reader.GetMetaData("vox_offset"))) + bits // 8
    if path.suffix.lower() != ".gz":
        return path.stat().st_size >= size
    with path.open("rb") as compressed:
        compressed.seek(-4, os.SEEK_END)
        if int.from_bytes(compressed.read(), "little") == size:  # Avoids decompressing twice.
            return True
    try:
        with gzip.open(path) as decompressed:
            return decompressed.seek(size) == size
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return False


def get_sheared_sform(reader: Any) -> Floats | None:
    """Return the sform as IJK to RAS if it defines the geometry and ITK has discarded its shear."""
    sform_code, qform_code = (int(reader.GetMetaData(f"{x}form_code")) for x in "sq")
    if sform_code <= 0 or (qform_code > 0 and sform_code != _SCANNER_COORDINATES):
        return None
    sform = np.eye(4)
    sform[:3] = [[float(x) for x in reader.GetMetaData(f"srow_{axis}").split()] for axis in "xyz"]
    sform[:3] *= _MM_PER_UNIT.get(int(reader.GetMetaData("xyzt_units")) & 7, 1.0)
    if not abs(np.linalg.det(sform)) > 0:
        return None
    axes = normalize_vectors(sform[:3, :3].T)
    return sform if np.abs(axes @ axes.T - np.eye(3)).max() > _ORTHOGONALITY_TOLERANCE else None
