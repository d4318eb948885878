"""Rigid transforms in files. Those of Slicer and ITK hold the inverse transform, in LPS."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file, write_atomically
from KSTMixerLib.geometry.transforms import LPS_TO_RAS, require_rigid_transform
from KSTMixerLib.recording.matrix_file import parse_matrix
from KSTMixerLib.recording.text_encoding import detect_encoding

TRANSFORM_SUFFIXES = (".h5", ".tfm", ".txt", ".mat")
MAX_FILE_BYTES = 20_000_000
_HDF5_SIGNATURE = b"\x89HDF"
_ITK_CLASS_NAME = re.compile(rb"([A-Za-z0-9]{1,60})_(?:double|float)_\d_\d")


def read_transform(path: Path) -> Floats:
    """Return the 4 x 4 to-parent matrix in RAS, as Slicer displays it for this file.

    The content selects the format: ITK's HDF5, MATLAB or text format, or a plain matrix.
    """
    require_file(path, "transform", MAX_FILE_BYTES)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise KSTMixerError(
            f"Cannot read {path}: {error.strerror or error}. Check its permissions."
        ) from error
    if content.startswith(_HDF5_SIGNATURE):
        return _parse_itk_transform(path, content, ".h5")
    if path.suffix.lower() == ".mat":  # As text, this is FSL's matrix, which is not in RAS.
        return _parse_itk_transform(path, content, ".mat")
    text = path.read_text(detect_encoding(path), errors="replace")
    if not re.search(r"^ *Transform: *\w+_\d_\d|^#Insight Transform File", text, re.MULTILINE):
        return parse_matrix(path, text)
    content = re.sub(r"(?m)^[ \t]*#.*", "", text).encode() + b"\n"
    _require_parameter_lines(path, content)
    return _parse_itk_transform(path, content, ".tfm")


def _parse_itk_transform(path: Path, content: bytes, suffix: str) -> Floats:
    """Return the to-parent matrix in RAS of `content`, in the ITK format that `suffix` names."""
    import SimpleITK

    _validate_transform_count(path, content)
    # SimpleITK lacks Rigid3DTransform, which has the parameters of AffineTransform. The padding
    # preserves the offsets in a binary file.
    padding = b"" if suffix == ".tfm" else b"\0"
    content = re.sub(
        rb"\bRigid3D(Transform_[a-z]+_3_3)", lambda match: b"Affine" + match[1] + padding, content
    )
    with _create_itk_path(path.with_suffix(suffix)) as itk_path:
        itk_path.write_bytes(content)
        try:
            # The public ReadTransform also downcasts, which fails for subclasses that SimpleITK
            # does not wrap, such as CenteredAffineTransform.
            stored = SimpleITK._SimpleITK.ReadTransform(str(itk_path))
        except RuntimeError as error:
            raise _make_format_error(path) from error
    dimension = stored.GetDimension()
    if not stored.IsLinear():
        raise KSTMixerError(f"{path} is not a linear transform. Choose a rigid registration.")
    points = np.eye(dimension + 1, dimension, -1).tolist()
    origin, *axes = (np.array(stored.TransformPoint(point)) for point in points)
    from_parent_lps = np.eye(4)
    from_parent_lps[:dimension, :dimension] = (axes - origin).T
    from_parent_lps[:dimension, 3] = origin
    require_rigid_transform(from_parent_lps, str(path))
    return LPS_TO_RAS @ np.linalg.inv(from_parent_lps) @ LPS_TO_RAS


def _validate_transform_count(path: Path, content: bytes) -> None:
    """Raise unless there is one transform or one composite; SimpleITK would read only the first.

    Each ITK format stores every transform's class name as plain text.
    """
    class_names = _ITK_CLASS_NAME.findall(content)
    composite_count = class_names.count(b"CompositeTransform")
    if len(class_names) == composite_count:
        raise _make_format_error(path)
    if len(class_names) > 1 and (composite_count != 1 or class_names[0] != b"CompositeTransform"):
        raise KSTMixerError(
            f"{path} holds {len(class_names) - composite_count} transforms that are not one "
            "CompositeTransform, so their order is undefined. Save the registration alone."
        )


def _make_format_error(path: Path) -> KSTMixerError:
    return KSTMixerError(
        f"{path} is not a linear transform in an ITK format. Save it from Slicer again, or write "
        "its 4 x 4 matrix in a .txt file."
    )


def write_transform(matrix: Floats, path: Path) -> None:
    """Save a rigid 4 x 4 to-parent matrix in RAS, in the format that the suffix names."""
    import SimpleITK

    require_rigid_transform(matrix, "The transform")
    from_parent_lps = LPS_TO_RAS @ np.linalg.inv(matrix) @ LPS_TO_RAS
    stored = SimpleITK.AffineTransform(
        from_parent_lps[:3, :3].ravel().tolist(), from_parent_lps[:3, 3].tolist()
    )
    with _create_itk_path(path) as itk_path, write_atomically(path) as temporary_path:
        SimpleITK.WriteTransform(stored, str(itk_path))
        shutil.copyfile(itk_path, temporary_path)


def _require_parameter_lines(path: Path, content: bytes) -> None:
    """Raise if a transform lacks a parameter line, which ITK would read as the identity."""
    transform_count = len(re.findall(rb"^[ \t]*Transform: *(?! |Composite)", content, re.MULTILINE))
    for key in ("Parameters", "FixedParameters"):
        if len(re.findall(rb"\b%b:" % key.encode(), content)) < transform_count:
            raise KSTMixerError(f"{path} lacks a line of {key}. Save it from Slicer again.")


@contextmanager
def _create_itk_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path with a lower-case suffix and an ASCII name, as ITK requires."""
    suffix = path.suffix.lower()
    if suffix not in TRANSFORM_SUFFIXES:
        raise KSTMixerError(
            f"{path} is not named as a transform file. Use {', '.join(TRANSFORM_SUFFIXES)}."
        )
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory, f"transform{suffix}")
