"""The `.dat` runs published with the paper."""

from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.recording.formats.sensor_slots import SLOT_COUNT, assign_slots
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.text_encoding import detect_encoding

RATE_HZ = 6.0
VOXEL_TO_RAS_MM = -np.array([0.738, 0.738, 1.204745])
"""The voxel axes point left, posterior and inferior."""
ANUS_VOXEL = np.array([244.0, 256.0, 337.0])
REST_FRAMES = 6
MAX_VOXEL_INDEX = 1e6
MAX_LINES = 300_000

_MARKERS, _SENSORS, _CURVES = "ctmarker", "sensorposanddir", "sensorinterpolate"
_Lines = list[tuple[int, str]]


def read_dat(path: Path) -> Recording:
    sections = _read_sections(path)
    if not sections.get(_SENSORS):
        raise KSTMixerError(f"{path} has no frames under '{_SENSORS}'. Choose another .dat file.")
    track = _parse_track(path, sections[_SENSORS])
    if not sections.get(_MARKERS):
        return Recording.from_scope_track(track, name=path.name)
    markers = _parse_markers(path, sections[_MARKERS], len(track))
    anus = _parse_points(path, *sections[_CURVES][0])[-1] if sections.get(_CURVES) else None
    return Recording.from_scope_track(
        track, markers, _estimate_rest_shape(anus, markers), name=path.name
    )


def _read_sections(path: Path) -> dict[str, _Lines]:
    sections: dict[str, _Lines] = {}
    lines: _Lines = []  # Lines above the first keyword are a title, and are discarded.
    with path.open(encoding=detect_encoding(path), errors="replace") as file:
        for number, line in enumerate(map(str.strip, file), start=1):
            if number > MAX_LINES:
                raise KSTMixerError(f"{path} has over {MAX_LINES:,} lines. Split it into runs.")
            if (keyword := line.lower()) in (_MARKERS, _SENSORS, _CURVES):
                lines = sections.setdefault(keyword, [])
            elif line:
                lines.append((number, line))
    return sections


def _parse_points(path: Path, number: int, line: str) -> Floats:
    """Return points (n, 3) in RAS millimeters from one line of voxel triples."""
    try:
        voxels = np.array(line.split(), dtype=float).reshape(-1, 3)
    except ValueError:
        raise _make_line_error(path, number, "is not a list of number triples") from None
    if not (np.abs(voxels) < MAX_VOXEL_INDEX).all():
        raise _make_line_error(path, number, "has a number that is not a voxel index")
    return voxels * VOXEL_TO_RAS_MM


def _parse_track(path: Path, lines: _Lines) -> ScopeTrack:
    sensors_by_frame = [_parse_sensors(path, number, line) for number, line in lines]
    vectors = np.full((len(sensors_by_frame), SLOT_COUNT, 2, 3), np.nan)
    for frame, slots in enumerate(assign_slots(sensors[:, 0] for sensors in sensors_by_frame)):
        vectors[frame, slots] = sensors_by_frame[frame]
    return ScopeTrack(
        np.arange(len(sensors_by_frame)) / RATE_HZ,
        vectors[:, :, 0],
        normalize_vectors(vectors[:, :, 1]),
    )


def _parse_sensors(path: Path, number: int, line: str) -> Floats:
    """Return the position and direction (n, 2, 3) of each sensor in `line`."""
    points = _parse_points(path, number, line)
    if len(points) % 2 or len(points) > 2 * SLOT_COUNT or not points[1::2].any(axis=1).all():
        raise _make_line_error(
            path, number, f"is not 1 to {SLOT_COUNT} positions, each with a direction"
        )
    return points.reshape(-1, 2, 3)


def _parse_markers(path: Path, lines: _Lines, frame_count: int) -> Floats:
    if len(lines) != frame_count:
        raise KSTMixerError(
            f"{path} has {len(lines)} frames of markers and {frame_count} of sensors. "
            "It may be truncated: restore it from a copy."
        )
    frames = [_parse_points(path, number, line) for number, line in lines]
    for (number, _), frame in zip(lines, frames, strict=True):
        if len(frame) != len(frames[0]):
            raise _make_line_error(path, number, f"has {len(frame)} markers, not {len(frames[0])}")
    return np.array(frames)


def _estimate_rest_shape(anus: Floats | None, markers: Floats) -> Colon | None:
    """Return the colon at the end of the run, or None if the markers do not form one.

    The scope is almost fully withdrawn by then. A run with invalid markers can still be tracked.
    """
    anus = ANUS_VOXEL * VOXEL_TO_RAS_MM if anus is None else anus
    try:
        return Colon.from_markers(anus, markers[-REST_FRAMES:].mean(axis=0))
    except KSTMixerError:
        return None


def _make_line_error(path: Path, number: int, error_message: str) -> KSTMixerError:
    return KSTMixerError(f"Line {number} of {path} {error_message}. Correct it, or restore a copy.")
