"""Conversion of messages to readings, with validated poses and untruncated names."""

from collections import Counter
from collections.abc import Sequence

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.recording.limits import MAX_TOOLS
from KSTMixerLib.tracker.messages.decoding import (
    TOOL_LISTS,
    Entry,
    MalformedMessageError,
    decode_message,
)
from KSTMixerLib.tracker.messages.framing import ErrorCallback, Message
from KSTMixerLib.tracker.names import NAME_BYTES, fills_name_field, truncate_name
from KSTMixerLib.tracker.poses import IDENTITY, find_pose_error, make_pose
from KSTMixerLib.tracker.readings import Reading


class ToolReader:
    """Converts the messages of one connection to readings."""

    def __init__(self, expected: Sequence[str], report_error: ErrorCallback) -> None:
        self._expected = dict.fromkeys(expected)
        self._report_error = report_error
        self._names_by_truncated_name: dict[str, list[str]] = {}
        for name in filter(fills_name_field, expected):
            self._names_by_truncated_name.setdefault(truncate_name(name), []).append(name)
        self._latest_samples: dict[tuple[str, str], tuple[int, Sequence[float]]] = {}
        self._colliding_names: set[str] = set()
        self.names_seen: dict[str, None] = {}
        self.needs_version_2 = bool(self._names_by_truncated_name)
        """Whether version 2 is needed, for untruncated names or a tool list's statuses."""

    def read_message(self, message: Message, arrival_s: float) -> list[Reading]:
        try:
            entries = decode_message(message)
        except MalformedMessageError:
            self._report_error(
                f"The {message.message_type} message '{message.name}' has a body that does not "
                "fit its type and version. Check the sender."
            )
            return []
        if message.message_type in TOOL_LISTS:
            self.needs_version_2 |= message.message_type == "TDATA"
            if not entries:
                return [
                    Reading(name, None, message.timestamp, arrival_s) for name in self._expected
                ]
        if len(entries) > 1:
            entries = self._merge_repeated_entries(entries, message.message_type)
        named = ((self._resolve_full_name(entry, message), entry.numbers) for entry in entries)
        return [
            Reading(name, self._parse_pose(name, numbers), message.timestamp, arrival_s)
            for name, numbers in named
            if self._register_name(name)
        ]

    def _merge_repeated_entries(self, entries: list[Entry], message_type: str) -> list[Entry]:
        """Return one entry per name; a repeated name is ambiguous, and is marked as lost."""
        by_name = {entry.name: entry for entry in entries}
        if len(by_name) < len(entries):
            for name, count in Counter(entry.name for entry in entries).items():
                if count > 1:
                    by_name[name] = by_name[name]._replace(numbers=IDENTITY)
                    self._report_error(
                        f"{name} is repeated within one {message_type} message, so it is not live. "
                        "Have the sender list each tool once, under its own name."
                    )
        return list(by_name.values())

    def _resolve_full_name(self, entry: Entry, message: Message) -> str:
        name = entry.name
        if entry.name_is_complete:
            if name not in self.names_seen and truncate_name(name) not in self._expected:
                self.names_seen.pop(truncate_name(name), None)
            return name
        full_names = self._names_by_truncated_name.get(name, [])
        if not full_names:
            self.needs_version_2 |= fills_name_field(name)
            return name
        if message.version > 1 and name in full_names:
            return name
        timestamp, numbers = self._latest_samples.get((message.message_type, name), (0, IDENTITY))
        self._latest_samples[message.message_type, name] = message.timestamp, entry.numbers
        if len(full_names) > 1 or (
            0 != timestamp == message.timestamp and numbers != entry.numbers
        ):
            self._colliding_names.add(name)
        if name not in self._colliding_names:
            return full_names[0]
        self._report_error(
            f"Names collide: truncated to {NAME_BYTES} characters, {' and '.join(full_names)}"
            f"{'' if len(full_names) > 1 else ' and another tool'} arrive as {name}. Shorten them."
        )
        return f"{name}..."

    def _register_name(self, name: str) -> bool:
        if len(self.names_seen) < MAX_TOOLS or name in self.names_seen or name in self._expected:
            self.names_seen[name] = None
            return True
        self._report_error(
            f"Tools beyond the first {MAX_TOOLS} are ignored. Have the sender send fewer."
        )
        return False

    def _parse_pose(self, name: str, numbers: Sequence[float]) -> Floats | None:
        if numbers == IDENTITY:
            return None
        error_message = find_pose_error(numbers)
        # Other transforms, such as an image calibration, may be scaled.
        if error_message and name in self._expected:
            self._report_error(
                f"The pose of {name} {error_message}, so it counts as lost. Check the sender."
            )
        return None if error_message else make_pose(numbers)
