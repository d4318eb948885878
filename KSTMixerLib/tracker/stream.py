"""The state of one connection, which converts received bytes to groups of poses."""

import math
from collections.abc import Container, Sequence

from KSTMixerLib.tracker.assembly import FrameAssembler, Group
from KSTMixerLib.tracker.duplicates import DuplicateFilter
from KSTMixerLib.tracker.messages import encoding
from KSTMixerLib.tracker.messages.decoding import DECODERS
from KSTMixerLib.tracker.messages.framing import Framer
from KSTMixerLib.tracker.messages.tool_reader import ToolReader

SILENCE_TIMEOUT_S = 1.0
ERROR_DISPLAY_S = 3.0
_MAX_LISTED_NAMES = 12
_CONTROL_TYPES = {"STATUS", "RTS_TDATA"}
"""PlusServer sends only these while no sensor is in range, unless it marks lost sensors."""


class Stream:
    def __init__(self, expected: Sequence[str], now_s: float) -> None:
        self._expected = expected
        self._framer = Framer(DECODERS, self._report_error)
        self._reader = ToolReader(expected, self._report_error)
        self._duplicate_filter = DuplicateFilter()
        self._assembler = FrameAssembler(expected)
        self._lost_since_s: dict[str, float] = {}
        self._tracked_names: set[str] = set()
        """The tools that have had a valid pose on this connection."""
        self._last_received_s = self._latest_pose_s = now_s
        self._error_message, self._error_time_s = "", -math.inf
        self._has_requested_version_2 = False
        self._tdata_request_times_s: list[float] = []

    @property
    def names_seen(self) -> tuple[str, ...]:
        return tuple(self._reader.names_seen)

    @property
    def has_pending_groups(self) -> bool:
        return self._assembler.has_pending_groups

    def feed(self, data: bytes, now_s: float) -> None:
        self._last_received_s = now_s
        for message in self._framer.feed(data, now_s):
            readings = self._reader.read_message(message, now_s)
            for reading in self._duplicate_filter.remove_duplicates(readings, message.message_type):
                self._assembler.add_reading(reading)
                self._latest_pose_s = now_s
                if reading.pose is None:
                    self._lost_since_s.setdefault(reading.name, now_s)
                else:
                    self._lost_since_s.pop(reading.name, None)
                    self._tracked_names.add(reading.name)

    def pop_groups(self, now_s: float, has_unread_data: bool = False) -> list[Group]:
        return self._assembler.pop_groups(
            now_s, has_unread_data or self._framer.has_partial_message
        )

    def flush_groups(self) -> list[Group]:
        return self._assembler.flush_groups()

    def get_pending_requests(self, now_s: float) -> bytes:
        """Return the request messages to send now, if any.

        Requests are sent only when needed: a sender that closes with unread bytes resets the
        connection, which loses its last frames.
        """
        if self._reader.needs_version_2 and not self._has_requested_version_2:
            self._has_requested_version_2 = True
            return encoding.encode_version_2_request()
        return (
            self._request_tdata(now_s) if now_s - self._latest_pose_s > SILENCE_TIMEOUT_S else b""
        )

    def get_error_message(self, now_s: float) -> str:
        """Return the latest protocol error, or "" if none occurred within `ERROR_DISPLAY_S`."""
        return self._error_message if now_s - self._error_time_s < ERROR_DISPLAY_S else ""

    def describe_missing_data(self, now_s: float) -> str:
        """Return a message about expected data that is not arriving, or ""."""
        seen = self._reader.names_seen
        if not (seen or self._lost_since_s):
            return (
                self.describe_failure()
                or "No poses have arrived. Check that the tracker sends transforms."
            )
        cutoff_s = now_s - SILENCE_TIMEOUT_S
        if self._latest_pose_s < cutoff_s:
            return "Poses have stopped arriving. Check the tracker and that sensors are in range."
        known = seen | self._lost_since_s
        if missing := [name for name in self._expected if name not in known]:
            return (
                f"Expected but not seen: {_format_names(missing)}. "
                f"Seen: {_format_names(self.names_seen)}. "
                "Check the names, and that these sensors are in range."
            )
        lost = [name for name, since_s in self._lost_since_s.items() if since_s < cutoff_s]
        return self._describe_lost_tools(lost) or self.describe_failure()

    def describe_failure(self) -> str:
        """Return why expected tools never had a valid pose on this connection, or "" if unknown."""
        if self._reader.names_seen or self._lost_since_s:
            return self._describe_lost_tools(self._lost_since_s.keys() - self._tracked_names)
        if unread_types := sorted(self._framer.skipped_types - _CONTROL_TYPES):
            return (
                f"No poses have arrived, only message types that are not read: "
                f"{_format_names(unread_types)}. Check that sensors are in range, and that the "
                f"tracker sends one of {', '.join(DECODERS)}."
            )
        if self._framer.skipped_types:
            return (
                "No poses have arrived, only status messages. Check that sensors are in range, "
                "and that the tracker sends transforms."
            )
        return ""

    def _describe_lost_tools(self, lost_names: Container[str]) -> str:
        names = [name for name in self._expected if name in lost_names]
        if not names:
            return ""
        subject = "every sensor" if len(names) == len(self._expected) else _format_names(names)
        return (
            f"The tracker reports {subject} as out of range or invalid. "
            "Move the sensors into the tracking volume, and check their connectors."
        )

    def _request_tdata(self, now_s: float) -> bytes:
        """Return the STT_TDATA message that is due on an idle connection, if any.

        The first is in header version 2, so that the first frame has its statuses. A server that
        knows only version 1 misreads it, and gets a second one in version 1.
        """
        times_s = self._tdata_request_times_s
        if not times_s and not self._reader.names_seen:
            times_s.append(now_s)
            self._has_requested_version_2 = True
            return encoding.encode_tdata_request(version=2)
        is_version_1_sender = self._framer.highest_version == 1
        if len(times_s) == 1 and now_s - times_s[0] > SILENCE_TIMEOUT_S and is_version_1_sender:
            times_s.append(now_s)
            return encoding.encode_tdata_request(version=1)
        return b""

    def _report_error(self, error_message: str) -> None:
        # The first error in one chunk of the stream causes the others.
        if self._error_time_s != self._last_received_s:
            self._error_message, self._error_time_s = error_message, self._last_received_s


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )
