"""Reads and writes volumes: NRRD, NIfTI, MetaImage, DICOM or a closed surface."""

import math
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from KSTMixerLib.anatomy import itk_io
from KSTMixerLib.anatomy.dicom_file import read_dicom_volume
from KSTMixerLib.anatomy.dicom_series import is_dicom_file
from KSTMixerLib.anatomy.volume import MAX_VOXELS, Volume, check_voxel_count
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file, write_atomically
from KSTMixerLib.geometry.transforms import LPS_TO_RAS

SURFACE_SUFFIXES = (".stl", ".vtp", ".ply", ".obj")
# ITK's other formats drop the geometry, or use a second file that an atomic rename would omit.
_WRITTEN_SUFFIXES = (".nrrd", ".nii", ".nii.gz", ".mha")
_UNAVAILABLE_DATA = re.compile(r"(couldn't|cannot) open|not available", re.IGNORECASE)


def read_layers(path: str | Path) -> list[Volume]:
    """Read a CT, a label map, a segmentation or a closed surface.

    Args:
        path: A NRRD, NIfTI, MetaImage or DICOM file, a directory with one DICOM series, or a closed
            surface of the lumen (STL, VTP, VTK, PLY or OBJ), which is voxelized.

    Returns:
        One volume, or one for each layer of a segmentation whose segments overlap. Each has
            `voxels` (K, J, I) and `ijk_to_ras` (4, 4) in millimeters.

    Raises:
        KSTMixerError: If the input is missing, damaged, not 3D or over 1,000 million voxels.
    """
    path = Path(path)
    try:
        if path.is_dir() or is_dicom_file(path):
            return [read_dicom_volume(path)]
        require_file(path, "volume", 4 * MAX_VOXELS)
        if _is_surface_file(path):
            # Imported here because VTK is slow to import.
            from KSTMixerLib.anatomy.mesh_file import read_poly_data
            from KSTMixerLib.anatomy.voxelization import voxelize_surface

            return [voxelize_surface(read_poly_data(path), str(path))]
        with itk_io.import_simple_itk() as sitk:
            if not path.name.lower().endswith(itk_io.NIFTI_SUFFIXES):
                return _read_image_layers(sitk, path, path)
            with itk_io.isolate_from_siblings(path) as source:
                return _read_image_layers(sitk, source, path)
    except MemoryError as error:
        raise make_memory_error(path) from error
    except OSError as error:
        raise KSTMixerError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error


def make_memory_error(path: Path) -> KSTMixerError:
    return KSTMixerError(
        f"There is not enough memory for {path}. Close other programs, or crop it to the colon."
    )


def write_volume(volume: Volume, path: str | Path) -> None:
    """Write `volume` atomically as `.nrrd`, `.nii`, `.nii.gz` or `.mha`; only `.gz` compresses."""
    path = Path(path)
    if not path.name.lower().endswith(_WRITTEN_SUFFIXES):
        raise KSTMixerError(
            f"Cannot write a volume as {path.name}. End the name in {', '.join(_WRITTEN_SUFFIXES)}."
        )
    ijk_to_lps = LPS_TO_RAS @ volume.ijk_to_ras
    spacing = volume.spacing_mm[::-1]
    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    with itk_io.import_simple_itk() as sitk, write_atomically(path) as temporary_path:
        image = sitk.GetImageFromArray(voxels)
        image.SetSpacing(spacing.tolist())
        image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(ijk_to_lps[:3, 3].tolist())
        try:
            sitk.WriteImage(image, str(temporary_path))
        except RuntimeError as error:
            raise KSTMixerError(
                f"Cannot write {path}. Choose a .nrrd or .nii.gz path on a disk with free space."
            ) from error


def _is_surface_file(path: Path) -> bool:
    if path.suffix.lower() == ".vtk":  # The legacy VTK format stores images too.
        with path.open("rb") as file:
            return b"DATASET POLYDATA" in file.read(512)
    return path.suffix.lower() in SURFACE_SUFFIXES


def _read_image_layers(sitk: Any, source: Path, path: Path) -> list[Volume]:
    """Read `source` with ITK. `path` is the name that error messages show."""
    reader = _read_header(sitk, source, path)
    is_nifti = source.name.lower().endswith(itk_io.NIFTI_SUFFIXES)
    if is_nifti and not itk_io.is_nifti_complete(source, reader):
        raise KSTMixerError(f"{path} is damaged: its voxel data is incomplete. Copy it again.")
    image = _read_image(sitk, reader, path)
    view = sitk.GetArrayViewFromImage(image)
    # A copy would double the memory. This view holds a reference to the image that owns its data.
    voxels = np.asarray(SimpleNamespace(__array_interface__=view.__array_interface__, image=image))
    ijk_to_ras = itk_io.get_sheared_sform(reader) if is_nifti else None
    if ijk_to_ras is None:
        ijk_to_lps = np.eye(4)
        ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        ijk_to_lps[:3, 3] = image.GetOrigin()
        ijk_to_ras = LPS_TO_RAS @ ijk_to_lps
    layers = np.moveaxis(voxels, -1, 0) if voxels.ndim == 4 else [voxels]
    return [Volume(layer, ijk_to_ras) for layer in layers]


def _read_header(sitk: Any, source: Path, path: Path) -> Any:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(source))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        is_recognized = reader.GetImageIOFromFileName(str(source))
        cause = _get_itk_cause(error) if is_recognized else "its format is not supported"
        raise KSTMixerError(
            f"Cannot read {path} as a volume: {cause}. Choose a NRRD, NIfTI, MetaImage or DICOM "
            "file, or a closed surface as STL or VTP."
        ) from error
    if reader.GetDimension() != 3:
        raise KSTMixerError(f"{path} is a {reader.GetDimension()}D image. Choose a 3D volume.")
    check_voxel_count(path, math.prod(reader.GetSize()) * reader.GetNumberOfComponents())
    return reader


def _read_image(sitk: Any, reader: Any, path: Path) -> Any:
    try:
        return reader.Execute()
    except RuntimeError as error:
        # ITK reports a failed allocation as a read error. Its readers hold up to two copies of the
        # voxels, so this raises MemoryError if that was the cause.
        component_size = sitk.Image([1, 1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        np.empty((2, *reader.GetSize(), reader.GetNumberOfComponents(), component_size), np.uint8)
        if _UNAVAILABLE_DATA.search(str(error)) or path.suffix.lower() in (".mhd", ".hdr"):
            raise KSTMixerError(
                f"Cannot read the voxel data of {path}: {_get_itk_cause(error)}. Check its data "
                "file, or save it as one .nrrd file."
            ) from error
        raise KSTMixerError(
            f"{path} is damaged: its voxel data is incomplete or invalid. Copy it again."
        ) from error


def _get_itk_cause(error: RuntimeError) -> str:
    """Return the last line of an ITK error without its source prefix or control characters."""
    line = re.sub(r"^(ITK ERROR: |\[nrrd\] )(\S+: )?", "", str(error).strip().splitlines()[-1])
    return "".join(filter(str.isprintable, line))[:200].rstrip(". ")
