"""A registration as a plain 4 x 4 matrix in a text file."""

import re
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import LPS_TO_RAS, require_rigid_transform
from KSTMixerLib.recording.tables.number_parser import parse_number_lists

_MAX_CHARACTERS = 100_000
_LAST_ROW = (0.0, 0.0, 0.0, 1.0)
_NUMBER_LINE = re.compile(r"(?:[^\w#%]|\d|(?<=[\d.])[eE])*")
_WORD_BOUNDARY = re.compile(r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_CT = "(ct|ras|lps|image|volume|phantom)"
_DEVICE = "(?:tracker|reference|ref|camera|cam|em|emt|ndi|aurora|sensor|scope)"
_ARROW = r"[- ]*(?:to|2|>|→)[- ]*"
_TO_CT = re.compile(rf"{_DEVICE}{_ARROW}{_CT}(?![a-z])")
_FROM_CT = re.compile(rf"(?<![a-z]){_CT}{_ARROW}{_DEVICE}")


def parse_matrix(path: Path, text: str) -> Floats:
    """Return the rigid matrix in `text`, from the tracker or camera to the CT in RAS.

    That is also the direction of the stored matrix, unless the file's name or a line of text
    states another, such as CTToTracker or TrackerToLPS.
    """
    if len(text) > _MAX_CHARACTERS:
        raise _make_format_error(path, f"{len(text):,} characters")
    number_lines: list[str] = []
    labels = [path.stem]
    for line in text.splitlines():
        values, _, comment = line.partition("#")
        label, _, values = values.replace("=", ":").rpartition(":")
        labels += [label, comment]
        (number_lines if _is_matrix_line(values) else labels).append(values)
    matrix = _parse_values(path, "\n".join(number_lines))
    is_inverse, is_lps = _parse_direction(path, labels)
    matrix = np.linalg.inv(matrix) if is_inverse else matrix
    return LPS_TO_RAS @ matrix if is_lps else matrix


def _is_matrix_line(values: str) -> bool:
    """Return whether `values` has four or more numbers; fewer are metadata, such as a date."""
    return bool(_NUMBER_LINE.fullmatch(values)) and any(
        len(numbers) >= 4 for numbers in parse_number_lists(values)
    )


def _parse_values(path: Path, text: str) -> Floats:
    candidates = list(parse_number_lists(text))
    values = next((numbers for numbers in candidates if len(numbers) in (12, 16)), None)
    if values is None:
        raise _make_format_error(path, f"{len(candidates[0]) if candidates else 0} numbers in rows")
    matrix = np.reshape([*values, *_LAST_ROW][:16], (4, 4))
    if not np.allclose(matrix[3], _LAST_ROW, atol=1e-6):
        raise KSTMixerError(
            f"The last row of the matrix in {path} must be 0 0 0 1, got "
            f"{' '.join(f'{value:g}' for value in matrix[3])}. If it is the translation, "
            "transpose the matrix."
        )
    matrix[3] = _LAST_ROW
    require_rigid_transform(matrix, str(path))
    return matrix


def _parse_direction(path: Path, labels: list[str]) -> tuple[bool, bool]:
    """Return whether `labels` state that the CT is the source, and that it is in LPS."""
    text = _WORD_BOUNDARY.sub(" ", "\n".join(labels)).lower()
    targets, sources = _TO_CT.findall(text), _FROM_CT.findall(text)
    if targets and sources:
        raise KSTMixerError(
            f"The name and the text of {path} state both directions, to the CT and from it. "
            "Keep one, such as TrackerToCT or CTToTracker."
        )
    is_lps = "lps" in targets + sources
    if not is_lps and re.search(r"\blps\b", text):
        raise KSTMixerError(
            f"{path} mentions LPS without stating which side of the matrix is in LPS. "
            "State TrackerToLPS, LPSToTracker or, without the word LPS, TrackerToRAS."
        )
    return bool(sources), is_lps


def _make_format_error(path: Path, content: str) -> KSTMixerError:
    return KSTMixerError(
        f"{path} is not an ITK transform or one 4 x 4 matrix: it has {content}. "
        "Save it from Slicer, or write four rows of four numbers."
    )
