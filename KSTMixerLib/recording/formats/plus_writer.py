"""Formatting of PLUS sequence files, with one blank pixel as each frame's image."""

from collections.abc import Iterator

import numpy as np

from KSTMixerLib.recording.escaping import encode_ascii, encode_cell
from KSTMixerLib.recording.formats.frame_serialization import (
    group_events_by_frame,
    mask_incomplete_groups,
)
from KSTMixerLib.recording.formats.header_lines import format_header_lines
from KSTMixerLib.recording.formats.plus_reader import (
    EVENT_FIELD,
    HEADER_FIELD,
    MARKER_FIELD,
    STATE_FIELD,
)
from KSTMixerLib.recording.recording import Recording

_METAIMAGE_START = """\
ObjectType = Image
NDims = 3
AnatomicalOrientation = RAI
BinaryData = True
BinaryDataByteOrderMSB = False
CenterOfRotation = 0 0 0
CompressedData = False
DimSize = 1 1 {frames}
Kinds = domain domain list
ElementNumberOfChannels = 1
ElementSpacing = 1 1 1
ElementType = MET_UCHAR
Offset = 0 0 0
TransformMatrix = 1 0 0 0 1 0 0 0 1
UltrasoundImageOrientation = MFA
UltrasoundImageType = BRIGHTNESS
"""
_NRRD_START = """\
NRRD0004
type: uint8
dimension: 3
sizes: 1 1 {frames}
kinds: domain domain list
encoding: raw
endian: little
ultrasound image orientation:=MFA
ultrasound image type:=BRIGHTNESS
"""
_POSE_FORMAT = "%.7f %.7f %.7f %.4f " * 3 + "0 0 0 1"
_IDENTITY = "1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1"


def format_metaimage(recording: Recording) -> Iterator[str]:
    yield _METAIMAGE_START.format(frames=len(recording))
    yield from (f"{key} = {value}\n" for key, value in _format_fields(recording))
    yield "ElementDataFile = LOCAL\n" + "\0" * len(recording)


def format_nrrd(recording: Recording) -> Iterator[str]:
    yield _NRRD_START.format(frames=len(recording))
    yield from (f"{key}:={value}\n" for key, value in _format_fields(recording))
    yield "\n" + "\0" * len(recording)


def _format_fields(recording: Recording) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(format_header_lines(recording.header)):
        yield f"{HEADER_FIELD}{number:04d}", line
    names = [encode_ascii(name) for name in recording.header.tool_names]
    events = group_events_by_frame(recording)
    for frame in range(len(recording)):
        for name, value in _format_frame_fields(recording, frame, names, events.get(frame, [])):
            yield f"Seq_Frame{frame:04d}_{name}", value


def _format_frame_fields(
    recording: Recording, frame: int, names: list[str], events: list[str]
) -> Iterator[tuple[str, str]]:
    poses = mask_incomplete_groups(recording.poses[frame, :, :3].reshape(len(names), 12))
    for name, pose in zip(names, poses.tolist(), strict=True):
        is_lost = np.isnan(pose[0])
        yield f"{name}Transform", _IDENTITY if is_lost else _POSE_FORMAT % tuple(pose)
        yield f"{name}TransformStatus", "INVALID" if is_lost else "OK"
    yield "Timestamp", f"{recording.times_s[frame]:.6f}"
    yield "ImageStatus", "INVALID"
    if recording.markers is not None:
        for number, (r, a, s) in enumerate(recording.markers[frame].tolist(), start=1):
            yield f"{MARKER_FIELD}{number:02d}", f"{r:.4f} {a:.4f} {s:.4f}"
    if recording.statuses and recording.statuses[frame]:
        yield STATE_FIELD, encode_cell([recording.statuses[frame]])
    if events:
        yield EVENT_FIELD, encode_cell(events)
