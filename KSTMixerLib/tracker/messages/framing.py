"""Splitting of a byte stream into OpenIGTLink messages, with resynchronization after errors."""

import re
import struct
from collections.abc import Callable, Container
from typing import NamedTuple

from pyigtl.messages import CRC64

from KSTMixerLib.tracker.names import sanitize_name
from KSTMixerLib.tracker.readings import STALL_S

HEADER = struct.Struct(">H12s20sQQQ")
"""Version, type, device name, timestamp, size of the body, CRC of the body."""
MAX_BODY_BYTES = 2**16
MAX_SKIPPED_BYTES = 2**30

_HEADER_START = re.compile(rb"\x00[\x01-\x03][A-Z][A-Za-z0-9_ ]{2}[\w \x00]{9}")
_HEADER_START_BYTES = 14
_MAX_RESCANS_PER_FEED = 8
_MAX_STALL_STEP_S = 0.25
_MAX_SKIPPED_TYPES = 8
_CRC_NOT_COMPUTED = 0

ErrorCallback = Callable[[str], None]
"""Called with a one-line message about a recoverable error."""


class Message(NamedTuple):
    version: int
    message_type: str
    name: str
    timestamp: int
    body: bytes


class Framer:
    """Extracts the messages of `message_types`, and skips others without buffering them."""

    def __init__(self, message_types: Container[str], report_error: ErrorCallback) -> None:
        self._message_types = message_types
        self._report_error = report_error
        self._buffer = bytearray()
        self._bytes_to_skip = 0
        self._last_received_s = self._stalled_s = 0.0
        self._rescan_count = 0
        self.highest_version = 1
        self.skipped_types: set[str] = set()
        """The first few message types that arrived and were not read."""

    @property
    def has_partial_message(self) -> bool:
        return bool(self._buffer or self._bytes_to_skip)

    def feed(self, data: bytes, now_s: float) -> list[Message]:
        if self.has_partial_message:  # Pauses in the stream do not count as a stall.
            self._stalled_s += min(now_s - self._last_received_s, _MAX_STALL_STEP_S)
        self._last_received_s = now_s
        skipped = min(self._bytes_to_skip, len(data))
        self._bytes_to_skip -= skipped
        self._buffer += data[skipped:]
        self._rescan_count = 0
        if skipped and not self._bytes_to_skip:
            self._stalled_s = 0.0
        messages = self._extract_messages()
        if self.has_partial_message and self._stalled_s > STALL_S:
            messages += self._discard_stalled_message()
        return messages

    def _extract_messages(self) -> list[Message]:
        messages: list[Message] = []
        while len(self._buffer) >= _HEADER_START_BYTES and (
            byte_count := self._parse_next_message(messages)
        ):
            self._bytes_to_skip = max(byte_count - len(self._buffer), 0)
            del self._buffer[:byte_count]
            self._stalled_s = 0.0
        return messages

    def _parse_next_message(self, messages: list[Message]) -> int:
        """Parse the buffer's first message; return the bytes consumed, or 0 if it is incomplete."""
        if not _HEADER_START.match(self._buffer):
            self._report_error(
                "Some bytes are not OpenIGTLink. Check that the port is the tracker's."
            )
            return self._find_next_header()
        if len(self._buffer) < HEADER.size:
            return 0
        version, type_field, name, timestamp, size, crc = HEADER.unpack_from(self._buffer)
        message_type, end = sanitize_name(type_field), HEADER.size + size
        self.highest_version = max(self.highest_version, version)
        is_selected = message_type in self._message_types
        if size > (limit := MAX_BODY_BYTES if is_selected else MAX_SKIPPED_BYTES):
            self._report_error(
                f"A {message_type} message claims {size:,} bytes, over the size limit of "
                f"{limit:,}. Check the sender."
            )
            return self._find_next_header()
        if not is_selected:
            if len(self.skipped_types) < _MAX_SKIPPED_TYPES:
                self.skipped_types.add(message_type)
            return end
        if len(self._buffer) < end:
            return 0
        body = bytes(self._buffer[HEADER.size : end])
        if crc != _CRC_NOT_COMPUTED and CRC64(body) != crc:
            self._report_error(f"A {message_type} message failed its CRC check. Check the sender.")
            return self._find_corrupt_message_end(end)
        messages.append(Message(version, message_type, sanitize_name(name), timestamp, body))
        return end

    def _find_corrupt_message_end(self, end: int) -> int:
        """Return the offset of a header before `end`, as after a truncated message, else `end`."""
        self._rescan_count += 1
        inner = _HEADER_START.search(self._buffer, 1, end + _HEADER_START_BYTES)
        return inner.start() if inner and self._rescan_count <= _MAX_RESCANS_PER_FEED else end

    def _find_next_header(self) -> int:
        match = _HEADER_START.search(self._buffer, 1)
        return match.start() if match else len(self._buffer) - _HEADER_START_BYTES + 1

    def _discard_stalled_message(self) -> list[Message]:
        """Discard the partial message, whose size may be corrupt, and return those after it."""
        self._report_error(
            "A message never reached its stated size. Check the sender and the network."
        )
        self._bytes_to_skip = 0
        self._stalled_s = 0.0
        if len(self._buffer) >= HEADER.size:
            del self._buffer[: self._find_next_header()]
        return self._extract_messages()
