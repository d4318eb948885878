"""Decoding of the tool entries in each OpenIGTLink message type."""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from KSTMixerLib.tracker.messages.framing import Message
from KSTMixerLib.tracker.messages.metadata import Metadata, split_body
from KSTMixerLib.tracker.names import sanitize_name
from KSTMixerLib.tracker.poses import IDENTITY, NO_ROTATION, convert_quaternion_to_axes
from KSTMixerLib.tracker.readings import STATUS_KEY, is_lost_status

LONG_NAME_KEY = "IGTL_DEVICE_NAME"
VALID_KEY = "TransformValid"
TOOL_LISTS = ("TDATA", "QTDATA")

_TRANSFORM = struct.Struct(">12f")
_POSITIONS = {4 * count: struct.Struct(f">{count}f") for count in (3, 6, 7)}
_TDATA_ELEMENT = struct.Struct(">20s2x12f")
_QTDATA_ELEMENT = struct.Struct(">20s2x7f")
_POINT_ELEMENT = struct.Struct(">64s36x3f24x")


class Entry(NamedTuple):
    name: str
    numbers: Sequence[float]
    """Twelve unvalidated values in the order of `poses.IDENTITY`, which marks a lost tool."""
    name_is_complete: bool
    """False if the name is from a 20-byte field, and may be truncated."""


class MalformedMessageError(Exception):
    """Raised for a message with a valid CRC whose body does not match its type."""


def decode_message(message: Message) -> list[Entry]:
    try:
        return DECODERS[message.message_type](message.name, *_split_content_and_metadata(message))
    except (struct.error, KeyError, ValueError) as error:
        raise MalformedMessageError from error


def _split_content_and_metadata(message: Message) -> tuple[bytes, Metadata]:
    # Senders that mix the versions mislabel them; a TRANSFORM's size shows its version.
    is_transform = message.message_type == "TRANSFORM"
    if len(message.body) == _TRANSFORM.size if is_transform else message.version == 1:
        return message.body, {}
    return split_body(message.body)


def _decode_transform(name: str, content: bytes, metadata: Metadata) -> list[Entry]:
    return [_make_single_entry(name, _TRANSFORM.unpack(content), metadata)]


def _decode_position(name: str, content: bytes, metadata: Metadata) -> list[Entry]:
    numbers = _convert_quaternion_pose(*_POSITIONS[len(content)].unpack(content))
    return [_make_single_entry(name, numbers, metadata)]


def _decode_tdata(name: str, content: bytes, metadata: Metadata) -> list[Entry]:
    elements = _TDATA_ELEMENT.iter_unpack(content)
    return _make_list_entries(((element[0], element[1:]) for element in elements), metadata)


def _decode_qtdata(name: str, content: bytes, metadata: Metadata) -> list[Entry]:
    elements = _QTDATA_ELEMENT.iter_unpack(content)
    return _make_list_entries(
        ((field, _convert_quaternion_pose(*values)) for field, *values in elements), metadata
    )


def _decode_points(name: str, content: bytes, metadata: Metadata) -> list[Entry]:
    return [
        Entry(sanitize_name(field) or f"{name}{number:02}", (*NO_ROTATION, *position), True)
        for number, (field, *position) in enumerate(_POINT_ELEMENT.iter_unpack(content), start=1)
    ]


DECODERS: dict[str, Callable[[str, bytes, Metadata], list[Entry]]] = {
    "TRANSFORM": _decode_transform,
    "POSITION": _decode_position,
    "QTRANS": _decode_position,
    "TDATA": _decode_tdata,
    "QTDATA": _decode_qtdata,
    "POINT": _decode_points,
}


def _make_single_entry(name: str, numbers: Sequence[float], metadata: Metadata) -> Entry:
    is_invalid = metadata.get(VALID_KEY, "").lower() in ("0", "false")
    if is_invalid or is_lost_status(metadata.get(STATUS_KEY)):
        numbers = IDENTITY
    return _make_entry(name, metadata.get(LONG_NAME_KEY, ""), numbers)


def _make_list_entries(
    elements: Iterable[tuple[bytes, Sequence[float]]], metadata: Metadata
) -> list[Entry]:
    """Return the entries of a tool list, using PLUS's `<Name>Index` and `<Name>Status` keys."""
    long_names = {
        index: key.removesuffix("Index") for key, index in metadata.items() if key.endswith("Index")
    }
    entries = []
    for index, (field, numbers) in enumerate(elements):
        name, long_name = sanitize_name(field), long_names.get(str(index), "")
        is_lost = is_lost_status(metadata.get(f"{long_name or name}Status"))
        entries.append(_make_entry(name, long_name, IDENTITY if is_lost else numbers))
    return entries


def _make_entry(name: str, long_name: str, numbers: Sequence[float]) -> Entry:
    return Entry(sanitize_name(long_name.encode()) if long_name else name, numbers, bool(long_name))


def _convert_quaternion_pose(
    r: float, a: float, s: float, x: float = 0, y: float = 0, z: float = 0, w: float | None = None
) -> tuple[float, ...]:
    if w is None:
        w = math.sqrt(max(1.0 - x * x - y * y - z * z, 0.0))
    return (*convert_quaternion_to_axes(x, y, z, w), r, a, s)
