"""Selects one stack of parallel slices from DICOM headers and validates its geometry."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms

MIN_SLICE_COUNT = 10
MAX_FILE_COUNT = 20_000
MAX_SLICE_GAP_MM = 10.0
POSITION_TOLERANCE_MM = 0.1
_MISSING_SLICE_GAP_RATIO = 1.5
_MAX_LATERAL_OFFSET_MM = 0.5
_AXIS_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class DicomSlice:
    path: Path
    frame_index: int
    instance_uid: str
    series_key: tuple[object, ...]
    """Equal for slices of one series, image class and matrix size."""
    acquisition_key: tuple[object, ...]
    """Separates acquisitions that cover the same positions within a series."""
    shape: tuple[int, int]
    position_lps: Floats
    """(3,) center of the first pixel."""
    axes_lps: Floats
    """(2, 3) displacement per column and per row, in mm."""
    slope: float
    intercept: float


def is_dicom_file(path: Path) -> bool:
    """Test for the DICM prefix, or for a leading group 0002 or 0008 if there is no preamble."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        prefix = file.read(132)
    return prefix[128:] == b"DICM" or (prefix[:2] in (b"\2\0", b"\x08\0") and prefix[3:4] == b"\0")


def find_slice_stack(path: Path, validate: bool = True) -> list[DicomSlice]:
    """Return the sorted slices of the only stack under a directory, or of a file's stack.

    With `validate`, raises if slices are missing, repeated or not on a straight line.
    """
    entries = path.rglob("*") if path.is_dir() else path.parent.iterdir()
    paths = sorted(itertools.islice(entries, MAX_FILE_COUNT + 1))
    if len(paths) > MAX_FILE_COUNT:
        raise KSTMixerError(
            f"The directory of {path} has more than {MAX_FILE_COUNT:,} files. Choose a directory "
            "that contains only the series."
        )
    slices, errors = _read_headers(paths)
    if path in errors:
        raise KSTMixerError(f"{errors[path]}. Choose a slice of the CT, or export it again.")
    first_error = f" ({next(iter(errors.values()))})" if errors else ""
    stacks = [
        stack
        for stack in _group_slices(slices)
        if path.is_dir() or any(member.path == path for member in stack)
    ]
    stacks = [stack for stack in map(_remove_copies, stacks) if len(stack) >= MIN_SLICE_COUNT]
    if not stacks:
        raise KSTMixerError(
            f"{path} has no DICOM series of at least {MIN_SLICE_COUNT} parallel slices"
            f"{first_error}. Choose the CT's directory or one of its slices."
        )
    if len(stacks) > 1:
        examples = ", ".join(f"{stack[0].path} ({len(stack)} slices)" for stack in stacks[:4])
        raise KSTMixerError(
            f"{path} holds {len(stacks)} DICOM series or acquisitions. Choose one file of the one "
            f"to read, such as {examples}."
        )
    if validate:
        _validate_positions(stacks[0], path, first_error)
    return stacks[0]


def compute_slice_offsets(stack: Sequence[DicomSlice]) -> Floats:
    """Return each slice's distance from the first slice, in mm."""
    return compute_norms(
        np.array([member.position_lps for member in stack]) - stack[0].position_lps
    )


def compute_spacing_error(stack: Sequence[DicomSlice]) -> float:
    """Return the largest position error, in mm, if the slices are assumed evenly spaced."""
    offsets = compute_slice_offsets(stack)
    return float(np.abs(offsets - np.linspace(0, offsets[-1], len(offsets))).max())


def _read_headers(paths: Iterable[Path]) -> tuple[list[DicomSlice], dict[Path, str]]:
    """Return all slices, and the reason for skipping each DICOM file that has none."""
    import pydicom

    slices: list[DicomSlice] = []
    errors: dict[Path, str] = {}
    for path in paths:
        try:
            if is_dicom_file(path):
                header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
                slices += _parse_slices(path, header)
        except KSTMixerError as error:
            errors[path] = str(error)
        except Exception as error:  # pydicom has no common base class for parse errors.
            errors[path] = f"{path} has an unreadable DICOM header: {type(error).__name__}"
    return slices, errors


def _parse_slices(path: Path, header: Any) -> list[DicomSlice]:
    modality = header.get("Modality")
    if modality in ("SEG", "RTSTRUCT"):
        raise KSTMixerError(
            f"{path} is a DICOM {modality} object, which must be converted to .seg.nrrd in Slicer"
        )
    image_type = str(header.get("ImageType", ""))
    if not header.get("Rows") or header.get("SamplesPerPixel") == 3 or "LOCALIZER" in image_type:
        raise KSTMixerError(f"{path} is not a grayscale cross-sectional image")
    frame_groups = header.get("PerFrameFunctionalGroupsSequence") or [{}]
    if int(header.get("NumberOfFrames") or 1) != len(frame_groups):
        raise KSTMixerError(f"{path} has no ImagePositionPatient for each of its frames")
    shared_group = (header.get("SharedFunctionalGroupsSequence") or [{}])[0]
    shape, instance_uid = (header.Rows, header.Columns), str(header.get("SOPInstanceUID"))
    series_tags = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID")
    series_key = (*(str(header.get(tag)) for tag in series_tags), shape, "DERIVED" in image_type)
    acquisition_key = (
        str(header.get("AcquisitionNumber")),
        image_type,
        instance_uid if len(frame_groups) > 1 else "",
    )

    def get_numbers(group: Any, sequence: str, tag: str, default: float = np.nan) -> Floats:
        """Return a tag's value from the frame's group, the shared group or the top level."""
        items = [*(group.get(sequence) or []), *(shared_group.get(sequence) or []), header]
        value = next((item.get(tag) for item in items if item.get(tag) not in (None, "")), default)
        numbers = np.array(value, dtype=float)
        if not np.isfinite(numbers).all():
            raise KSTMixerError(f"{path} has no value for {tag}")
        return numbers

    slices = []
    for frame_index, group in enumerate(frame_groups):
        position = get_numbers(group, "PlanePositionSequence", "ImagePositionPatient")
        directions = get_numbers(group, "PlaneOrientationSequence", "ImageOrientationPatient")
        spacing = get_numbers(group, "PixelMeasuresSequence", "PixelSpacing")
        axes = directions.reshape(2, 3) * spacing.reshape(2, 1)[::-1]
        if not np.cross(*axes).any():
            raise KSTMixerError(f"{path} has a zero PixelSpacing or ImageOrientationPatient")
        rescale_sequence = "PixelValueTransformationSequence"
        slices.append(
            DicomSlice(
                path,
                frame_index,
                instance_uid,
                series_key,
                acquisition_key,
                shape,
                position.reshape(3),
                axes,
                float(get_numbers(group, rescale_sequence, "RescaleSlope", 1)),
                float(get_numbers(group, rescale_sequence, "RescaleIntercept", 0)),
            )
        )
    return slices


def _group_slices(slices: Iterable[DicomSlice]) -> list[list[DicomSlice]]:
    """Group by series and pixel axes, and by acquisition if positions repeat; sort each group."""
    series: dict[object, list[list[DicomSlice]]] = defaultdict(list)
    for member in slices:
        for stack in series[member.series_key]:
            if np.abs(stack[0].axes_lps - member.axes_lps).max() < _AXIS_TOLERANCE:
                stack.append(member)
                break
        else:
            series[member.series_key].append([member])
    stacks: list[list[DicomSlice]] = []
    for stack in itertools.chain.from_iterable(series.values()):
        normal = np.cross(*stack[0].axes_lps)
        order = np.argsort([member.position_lps @ normal for member in stack], kind="stable")
        sorted_stack = [stack[index] for index in order]
        has_repeats = _has_repeated_position(_remove_copies(sorted_stack))
        acquisitions = defaultdict(list)
        for member in sorted_stack:
            acquisitions[member.acquisition_key if has_repeats else ()].append(member)
        stacks += acquisitions.values()
    return stacks


def _remove_copies(stack: Iterable[DicomSlice]) -> list[DicomSlice]:
    """Keep one slice for each combination of SOPInstanceUID, frame and position."""
    unique = {(item.instance_uid, item.frame_index, *item.position_lps): item for item in stack}
    return list(unique.values())


def _has_repeated_position(stack: Sequence[DicomSlice]) -> bool:
    return bool((np.diff(compute_slice_offsets(stack)) < POSITION_TOLERANCE_MM / 10).any())


def _validate_positions(stack: Sequence[DicomSlice], path: Path, first_error: str) -> None:
    if _has_repeated_position(stack):
        raise KSTMixerError(
            f"The series at {path} has different slices with a repeated ImagePositionPatient. "
            "Export one acquisition, with its slice positions."
        )
    offsets = compute_slice_offsets(stack)
    displacements = np.array([member.position_lps for member in stack]) - stack[0].position_lps
    lateral_mm = compute_norms(
        displacements - np.outer(offsets / offsets[-1], displacements[-1])
    ).max()
    if lateral_mm > _MAX_LATERAL_OFFSET_MM:
        raise KSTMixerError(
            f"The slice positions at {path} deviate {lateral_mm:.1f} mm from a straight line. "
            "Export one reconstruction with a fixed field of view."
        )
    gaps = np.diff(offsets)
    padded_gaps = np.pad(gaps, 1)
    limits = _MISSING_SLICE_GAP_RATIO * np.maximum(padded_gaps[:-2], padded_gaps[2:])
    is_missing = gaps > np.minimum(limits, MAX_SLICE_GAP_MM)
    if is_missing.any():
        index = int(is_missing.argmax())
        raise KSTMixerError(
            f"Slices are missing after {stack[index].path}: the gap is {gaps[index]:.1f} mm and "
            f"the median spacing is {np.median(gaps):.1f} mm{first_error}. Copy the series again."
        )
