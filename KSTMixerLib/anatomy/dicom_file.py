"""Decodes a DICOM series into a volume in Hounsfield units."""

import itertools
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from KSTMixerLib.anatomy import dicom_series
from KSTMixerLib.anatomy.dicom_series import DicomSlice
from KSTMixerLib.anatomy.itk_io import import_simple_itk
from KSTMixerLib.anatomy.volume import Volume, check_voxel_count
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import LPS_TO_RAS


def read_dicom_volume(path: Path) -> Volume:
    """Read the series under a directory, or a file's series. Uneven spacing is resampled."""
    with warnings.catch_warnings(action="ignore"):  # pydicom warns of each nonconformant tag.
        stack = dicom_series.find_slice_stack(path)
        first, last = stack[0], stack[-1]
        offsets = dicom_series.compute_slice_offsets(stack)
        is_even = dicom_series.compute_spacing_error(stack) <= dicom_series.POSITION_TOLERANCE_MM
        gaps = np.diff(offsets)
        step_mm = max(gaps.min(), gaps.mean() / 2)
        slice_count = len(stack) if is_even else round(offsets[-1] / step_mm) + 1
        check_voxel_count(path, slice_count * first.shape[0] * first.shape[1])
        voxels = _read_voxels(stack)
    if not is_even:
        voxels = _resample_slices(voxels, offsets, slice_count)
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :2] = first.axes_lps.T
    ijk_to_lps[:3, 2] = (last.position_lps - first.position_lps) / (slice_count - 1)
    ijk_to_lps[:3, 3] = first.position_lps
    return Volume(voxels, LPS_TO_RAS @ ijk_to_lps)


def _read_voxels(stack: Sequence[DicomSlice]) -> NDArray[np.int16]:
    voxels = np.empty((len(stack), *stack[0].shape), np.int16)
    limits = np.iinfo(np.int16)
    order = sorted(range(len(stack)), key=lambda k: (stack[k].path, stack[k].frame_index))
    for _, group in itertools.groupby(order, key=lambda k: stack[k].path):
        indices = list(group)
        frames, slope, intercept = _decode_frames(stack[indices[0]])
        for index in indices:
            member = stack[index]
            stored = (frames[member.frame_index].astype(np.float32) - intercept) / slope
            hounsfield = np.rint(stored * member.slope + member.intercept)
            voxels[index] = hounsfield.clip(limits.min, limits.max)
    return voxels


def _decode_frames(first: DicomSlice) -> tuple[np.ndarray, float, float]:
    """Return a file's frames (F, J, I), and the slope and intercept that the decoder applied."""
    import pydicom

    dataset = pydicom.dcmread(first.path, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in pydicom.uid.UncompressedTransferSyntaxes:
        try:
            return dataset.pixel_array.reshape(-1, *first.shape), 1.0, 0.0
        except (ValueError, AttributeError, TypeError) as error:
            raise KSTMixerError(
                f"{first.path} is damaged: its pixel data is incomplete. Copy the series again."
            ) from error
    # pydicom needs plug-ins for JPEG. GDCM has the codecs, and applies the first frame's rescale.
    with import_simple_itk() as sitk:
        try:
            image = sitk.ReadImage(str(first.path), imageIO="GDCMImageIO")
        except RuntimeError as error:
            raise KSTMixerError(
                f"Cannot decode {first.path}, whose transfer syntax is {syntax.name}. Export the "
                "series uncompressed."
            ) from error
        return sitk.GetArrayFromImage(image).reshape(-1, *first.shape), first.slope, first.intercept


def _resample_slices(
    voxels: NDArray[np.int16], offsets_mm: Floats, slice_count: int
) -> NDArray[np.int16]:
    """Interpolate slices at `offsets_mm` linearly to `slice_count` evenly spaced slices."""
    resampled = np.empty((slice_count, *voxels.shape[1:]), np.int16)
    even_offsets = np.linspace(0, offsets_mm[-1], slice_count)
    for k, fractional_index in enumerate(np.interp(even_offsets, offsets_mm, range(len(voxels)))):
        lower = min(int(fractional_index), len(voxels) - 2)
        weight = np.float32(fractional_index - lower)
        resampled[k] = np.rint((1 - weight) * voxels[lower] + weight * voxels[lower + 1])
    return resampled
