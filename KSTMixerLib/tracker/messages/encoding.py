"""Encoding of the OpenIGTLink messages that KSTMixer sends."""

import struct
from collections.abc import Mapping

import numpy as np
from pyigtl.messages import MessageBase, PointMessage, TransformMessage

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.tracker.messages.decoding import LONG_NAME_KEY, VALID_KEY
from KSTMixerLib.tracker.messages.framing import HEADER
from KSTMixerLib.tracker.names import NAME_BYTES
from KSTMixerLib.tracker.readings import STATUS_KEY

_STATUS_OK = struct.pack(">Hq20sx", 1, 0, b"")
_ALL_FRAMES_IN_ANY_COORDINATES = struct.pack(">i32s", 0, b"")


def encode_transform_message(name: str, pose: Floats | None, timestamp: int, version: int) -> bytes:
    """Return a TRANSFORM message as PlusServer encodes it; a `pose` of None marks a lost tool."""
    message = TransformMessage(np.eye(4) if pose is None else pose, 0, name)
    if version > 1:
        message.metadata[STATUS_KEY] = "MISSING" if pose is None else "OK"
        message.metadata[VALID_KEY] = "0" if pose is None else "1"
        if len(name.encode()) > NAME_BYTES:
            message.metadata[LONG_NAME_KEY] = name
    return _pack_message(message, timestamp, version)


def encode_point_message(
    name: str, points: Mapping[str, Floats], timestamp: int, version: int
) -> bytes:
    message = PointMessage(list(points.values()), list(points), timestamp=0, device_name=name)
    return _pack_message(message, timestamp, version)


def encode_keep_alive_message() -> bytes:
    return _pack_message(_PlainMessage("STATUS", _STATUS_OK), timestamp=0, version=1)


def encode_version_2_request() -> bytes:
    """Return a version 2 message, after which PlusServer sends version 2 to this client."""
    return _pack_message(_PlainMessage("GET_STATUS", b""), timestamp=0, version=2)


def encode_tdata_request(version: int) -> bytes:
    return _pack_message(_PlainMessage("STT_TDATA", _ALL_FRAMES_IN_ANY_COORDINATES), 0, version)


class _PlainMessage(MessageBase):
    """A message of a type for which pyigtl has no class."""

    def __init__(self, message_type: str, content: bytes) -> None:
        super().__init__(timestamp=0)
        self._message_type = message_type
        self._content = content

    def _pack_content(self) -> bytes:
        return self._content


def _pack_message(message: MessageBase, timestamp: int, version: int) -> bytes:
    """Return the bytes of `message` with an exact `timestamp`, which pyigtl rounds to a float."""
    message.header_version = version
    packed = message.pack()
    _, message_type, name, _, size, crc = HEADER.unpack_from(packed)
    return HEADER.pack(version, message_type, name, timestamp, size, crc) + packed[HEADER.size :]
