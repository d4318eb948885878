"""A `RecordingHeader` as short `key = value` lines, for CSV and PLUS files.

No line contains a quote or a separator, so a spreadsheet keeps each as one text cell. A repeated
key continues its value.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.escaping import decode_ascii, encode_ascii
from KSTMixerLib.recording.limits import MAX_MAGNITUDE
from KSTMixerLib.recording.recording import RecordingHeader
from KSTMixerLib.recording.sensor_setup import SensorSetup

FORMAT_VERSION = 1
_VERSION_KEY = "kstmixer_recording"
_NUMBERS_PER_LINE = 12
_CHARACTERS_PER_LINE = 72
_COLON_SHAPES = {
    "centerline": (-1, 3),
    "radii_mm": (-1,),
    "markers": (-1, 3),
    "marker_arcs_mm": (-1,),
    "segment_ends_mm": (-1,),
}


def format_header_lines(header: RecordingHeader) -> Iterator[str]:
    sensors, notes = header.sensors, header.notes
    yield f"{_VERSION_KEY} = {FORMAT_VERSION}"
    yield _format_flag_line("simulated", header.simulated)
    yield _format_flag_line("registered", header.registered)
    starts = range(0, len(notes), _CHARACTERS_PER_LINE)
    yield from _format_text_lines(
        "notes", [notes[start : start + _CHARACTERS_PER_LINE] for start in starts]
    )
    yield from _format_text_lines("tool", header.tool_names)
    yield from _format_text_lines("sensor", sensors.names)
    yield from _format_text_lines("flipped", sensors.flipped)
    yield from _format_text_lines("reference", [sensors.reference] if sensors.reference else [])
    yield from _format_number_lines("tip_offset_mm", sensors.tip_offset_mm)
    if header.spacings_mm is not None:
        yield from _format_number_lines("spacings_mm", header.spacings_mm)
    if header.tracker_to_ct is not None:
        yield from _format_number_lines("tracker_to_ct", header.tracker_to_ct)
    if header.colon is not None:
        colon = header.colon.to_json()
        yield _format_flag_line("colon_traced", colon["traced"])
        for name in _COLON_SHAPES:
            yield from _format_number_lines(f"colon_{name}", colon[name])


def _format_flag_line(key: str, flag: bool) -> str:
    return f"{key} = {'yes' if flag else 'no'}"


def _format_text_lines(key: str, texts: Sequence[str]) -> list[str]:
    return [f"{key} = {encode_ascii(text, keep=' :/()?!')}" for text in texts]


def _format_number_lines(key: str, values: ArrayLike) -> Iterator[str]:
    numbers = [repr(number) for number in np.ravel(values).tolist()]
    # An empty list gets one line: the spacings of a single sensor differ from unknown ones.
    for start in range(0, max(len(numbers), 1), _NUMBERS_PER_LINE):
        yield f"{key} = {' '.join(numbers[start : start + _NUMBERS_PER_LINE])}"


@dataclass(frozen=True)
class StoredHeader:
    """The header values of a file by key. Any key may be absent."""

    path: Path
    values: dict[str, list[str]]

    @classmethod
    def from_lines(cls, path: Path, lines: Iterable[str]) -> Self:
        values: dict[str, list[str]] = {}
        for line in lines:
            if match := re.fullmatch(r"(\w+) *= *(.*)", line):
                values.setdefault(match[1].lower(), []).append(match[2])
        for version in values.get(_VERSION_KEY, []):
            if version != str(FORMAT_VERSION):
                raise KSTMixerError(
                    f"{path} is in format {version[:20]!r}, and this release reads format "
                    f"{FORMAT_VERSION}. Update KSTMixer."
                )
        return cls(path, values)

    @property
    def is_kstmixer_header(self) -> bool:
        return _VERSION_KEY in self.values

    def get_strings(self, key: str) -> tuple[str, ...]:
        return tuple(map(decode_ascii, self.values.get(key, [])))

    def parse_header(
        self, tool_names: tuple[str, ...], sensor_names: tuple[str, ...]
    ) -> RecordingHeader:
        """Return the header; `sensor_names` is the default if no line names a sensor."""
        tip_offset = self._parse_numbers("tip_offset_mm", (1,))
        sensors = SensorSetup(
            self.get_strings("sensor") or sensor_names,
            self.get_strings("flipped"),
            0.0 if tip_offset is None else tip_offset.item(),
            "".join(self.get_strings("reference")) or None,
        )
        spacings = self._parse_numbers("spacings_mm", (-1,))
        return RecordingHeader(
            tool_names,
            sensors,
            spacings_mm=None if spacings is None else tuple(spacings.tolist()),
            tracker_to_ct=self._parse_numbers("tracker_to_ct", (4, 4)),
            registered=self._parse_flag("registered", default=True),
            colon=self._parse_colon(),
            simulated=self._parse_flag("simulated", default=False),
            notes="".join(self.get_strings("notes")),
        )

    def _parse_colon(self) -> Colon | None:
        arrays = {
            key: self._parse_numbers(f"colon_{key}", shape) for key, shape in _COLON_SHAPES.items()
        }
        missing = [key for key, values in arrays.items() if values is None or not values.size]
        if len(missing) == len(arrays):
            return None
        if missing:
            raise self._make_key_error(f"colon_{missing[0]}", "are missing")
        traced = self._parse_flag("colon_traced", default=True)
        try:
            return Colon.from_json({**arrays, "traced": traced})
        except KSTMixerError as error:
            raise self._make_key_error("colon", f"are invalid: {str(error).rstrip('.')}") from error

    def _parse_flag(self, key: str, default: bool) -> bool:
        value = "".join(self.get_strings(key)).lower()
        if value not in ("yes", "true", "no", "false", ""):
            raise self._make_key_error(key, f"must be yes or no, got {value[:20]!r}")
        return value in ("yes", "true") if value else default

    def _parse_numbers(self, key: str, shape: tuple[int, ...]) -> Floats | None:
        if key not in self.values:
            return None
        tokens = " ".join(self.values[key]).replace(",", ".").split()
        try:
            numbers = np.array(tokens, dtype=float).reshape(shape)
        except ValueError:
            count = f"groups of {shape[-1]} " if shape[1:] and -1 in shape else ""
            count = count if -1 in shape else f"{np.prod(shape)} "
            error_message = f"must hold {count}numbers, got {len(tokens)} values"
            raise self._make_key_error(key, error_message) from None
        if not (np.abs(numbers) < MAX_MAGNITUDE).all():
            raise self._make_key_error(key, f"must hold finite numbers below {MAX_MAGNITUDE:g}")
        return numbers

    def _make_key_error(self, key: str, error_message: str) -> KSTMixerError:
        return KSTMixerError(
            f"The '{key}' lines at the top of {self.path} {error_message}. "
            "Correct them, or restore them from a copy."
        )
