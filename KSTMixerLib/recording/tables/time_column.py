"""The name, unit and notation of a table's time column."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from KSTMixerLib.base.arrays import Floats

_SPELLINGS_BY_UNIT_S = {
    60.0: "min mins minute minutes",
    1.0: "s sec secs second seconds",
    1e-3: "ms msec msecs millis millisec millisecond milliseconds",
    1e-6: "us μs usec micros microsec microsecond microseconds",
    1e-9: "ns nsec nanos nanosec nanosecond nanoseconds",
}
SECONDS_BY_UNIT = {
    unit: seconds for seconds, units in _SPELLINGS_BY_UNIT_S.items() for unit in units.split()
}
_QUALIFIER = (
    "elapsed|relative|rel|absolute|abs|system|unix|epoch|utc|date|frame|sample|device|tracker|host"
)
_TIME_NAME = re.compile(
    rf"(?P<prefix>{_QUALIFIER})?"
    rf"(?:timestamps(?!_?(?:ec|$))|timestamp|time|stamp|elapsed|zeit|temps|tiempo|ts|t)"
    rf"(?P<suffix>{_QUALIFIER})?(?:in)?(?P<unit>{'|'.join(SECONDS_BY_UNIT)}|hhmmss[fs0]*)?"
)
_UNIT_AS_NAME = re.compile(r"(?:milli|micro|nano)?sec(?:s|onds)?|millis|ms")
_CLOCK_TIME = re.compile(r"(?:(\d{1,4}):|(?=.*[.,]))([0-5]?\d):([0-5]\d(?:[.,]\d+)?)")
_UNIX_TIME_RANGE_S = (1e9, 4e9)
"""The years 2001 to 2096."""


@dataclass(frozen=True)
class TimeColumn:
    index: int
    unit_s: float | None
    """The duration of one unit; None if the table does not state it."""


def find_time_column(names: Sequence[str]) -> TimeColumn | None:
    """Return the time column among `names`, preferring one with a unit and without a qualifier."""
    candidates = []
    for index, name in enumerate(names):
        key = re.sub(r"[\W_]+", "", name.casefold())
        if match := _TIME_NAME.fullmatch(key):
            is_plural = name.casefold() in ("times", "timestamps")
            unit_s = None if is_plural else SECONDS_BY_UNIT.get(match["unit"])
            rank = (unit_s is None, bool(match["prefix"] or match["suffix"]), len(key) < 4)
            candidates.append((rank, index, unit_s))
        elif _UNIT_AS_NAME.fullmatch(key):
            candidates.append(((True, True, True), index, SECONDS_BY_UNIT[key]))
    return TimeColumn(*min(candidates)[1:]) if candidates else None


def parse_clock_time(cell: str) -> float | None:
    """Return the seconds of `h:mm:ss`, `mm:ss.f` or an ISO 8601 time; None for any other text.

    A date without a time zone is taken as UTC.
    """
    if match := _CLOCK_TIME.fullmatch(cell.strip()):
        return 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(",", "."))
    with suppress(ValueError):
        if ":" in cell:
            instant = datetime.fromisoformat(cell.strip())
            return instant.replace(tzinfo=instant.tzinfo or UTC).timestamp()
    return None


def infer_unix_time_unit(times: Floats) -> float | None:
    """Return the unit in seconds under which all `times` are Unix times of this century."""
    minimum_s, maximum_s = _UNIX_TIME_RANGE_S
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        if np.all((minimum_s < times * unit_s) & (times * unit_s < maximum_s)):
            return unit_s
    return None
