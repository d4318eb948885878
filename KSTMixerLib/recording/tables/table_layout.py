"""Detection of a table's separator and header row, and splitting of its lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.columns import TIME_COLUMN
from KSTMixerLib.recording.limits import MAX_COLUMNS, MAX_LINE_CHARACTERS
from KSTMixerLib.recording.tables.time_column import SECONDS_BY_UNIT, TimeColumn, find_time_column

_MAX_LINES_ABOVE_HEADER = 20_000
_MAX_LINES_ABOVE_FIRST_ROW = 100
_COMMENT_PREFIXES = ("#", "%", "//")
_COORDINATE_NAME = re.compile(r"(?:\w[-_. ]t?|\d|^t)[xyzras](?:[\W_]*mm\W?)?$", re.IGNORECASE)
_NON_DATA_CELLS = frozenset(["", "-", "mm", *SECONDS_BY_UNIT])
WHITESPACE = " "
"""As a separator, any run of spaces and tabs."""
SEPARATORS = ",;\t|" + WHITESPACE


@dataclass(frozen=True)
class TableHeader:
    columns: tuple[str, ...]
    time_column: TimeColumn
    separator: str
    """The separator of the data rows, which may differ from the header's."""
    line_number: int
    comments: tuple[str, ...] = ()
    """The `#` lines up to the header, without their prefix."""


def find_header(path: Path, encoding: str) -> TableHeader:
    """Return the first line that names a time and three coordinates.

    A comment qualifies, as `numpy.savetxt` writes one, unless such a line follows it before any
    row. If no line names coordinates, return the first that names a time, so that the caller can
    report the missing columns.
    """
    comments: list[str] = []
    header = fallback = None
    for number, line in enumerate(islice(read_lines(path, encoding), _MAX_LINES_ABOVE_HEADER), 1):
        text = line.strip(SEPARATORS + '"\n')
        is_comment = text.startswith(_COMMENT_PREFIXES)
        if text.startswith("#"):
            comments.append(text.lstrip("# "))
        candidates = _parse_header_candidates(path, number, line)
        complete = next(filter(_has_coordinates, candidates), None)
        header = complete or header
        if text and not is_comment:
            if header:
                break
            fallback = fallback or next((c for c in candidates if c.separator != WHITESPACE), None)
    if (header := header or fallback) is None:
        raise KSTMixerError(
            f"{path} has no header row with a time column, such as {TIME_COLUMN} or time_ms. "
            "Add one, and save the file as CSV."
        )
    return _apply_first_rows(replace(header, comments=tuple(comments)), path, encoding)


def find_ndi_port_columns(columns: Sequence[str]) -> list[int]:
    """Return the index of each tool's first column in an NDI export; empty for other tables."""
    names = [name.lower() for name in columns]
    if "tx" not in names:
        return []
    return [
        index
        for index, (name, next_name) in enumerate(pairwise(names))
        if name.startswith("port") and next_name == "frame"
    ]


def is_data_row(cells: Sequence[str]) -> bool:
    """Return whether `cells` are not empty, units or a comment; #REF! is not a comment."""
    if all(_strip_unit(cell) in _NON_DATA_CELLS for cell in cells):
        return False
    if cells[0].partition(" ")[0] in _COMMENT_PREFIXES:
        return False
    return not cells[0].startswith("#") or any(cells[1:])


def _parse_header_candidates(path: Path, number: int, line: str) -> list[TableHeader]:
    """Return one header for each separator under which `line` has a time column."""
    if not re.search("[a-z]{2}|t", line, re.IGNORECASE):
        return []
    line = re.sub(r'^(\s*"?)(?:#+|%+(?![0-9A-F]{2})|//) *', r"\1", line)
    candidates = []
    for separator in SEPARATORS:
        # Keep "Time (s)" in one cell.
        text = re.sub(r" (?=[(\[])", "_", line) if separator == WHITESPACE else line
        cells = split_cells(text.rstrip(separator + " \n"), separator)
        if len(cells) > MAX_COLUMNS:
            raise make_line_error(path, number, f"has over {MAX_COLUMNS:,} cells. Remove some")
        if sum(map(bool, cells)) < 3:
            continue
        time_column = find_time_column(cells)
        if time_column is None and (ports := find_ndi_port_columns(cells)):
            time_column = TimeColumn(ports[0] + 1, 1.0)  # Frame numbers; see `ndi_reader`.
        if time_column is not None:
            candidates.append(TableHeader(tuple(cells), time_column, separator, number))
    return candidates


def _has_coordinates(header: TableHeader) -> bool:
    return sum(bool(_COORDINATE_NAME.search(name)) for name in header.columns) >= 3


def _apply_first_rows(header: TableHeader, path: Path, encoding: str) -> TableHeader:
    """Take the time unit from a row of units, and the separator from the first data row.

    `numpy.savetxt` writes its header as given, whatever its delimiter is.
    """
    start, index = header.line_number, header.time_column.index
    for line in islice(read_lines(path, encoding), start, start + _MAX_LINES_ABOVE_FIRST_ROW):
        cells = split_cells(line, header.separator)
        if is_data_row(cells):
            for separator in SEPARATORS if len(cells) == 1 else "":
                if len(split_cells(line, separator)) == len(header.columns):
                    return replace(header, separator=separator)
            break
        unit_s = SECONDS_BY_UNIT.get(_strip_unit(cells[index])) if index < len(cells) else None
        if header.time_column.unit_s is None:
            header = replace(header, time_column=TimeColumn(index, unit_s))
    return header


def _strip_unit(cell: str) -> str:
    return cell.strip(" \t()[]").casefold()


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield each line with its line end; only the last line can lack one."""
    with path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise make_line_error(path, number, "is too long for a table. Choose another file")
            yield line


def normalize_whitespace(line: str, separator: str) -> str:
    """Return `line` in a form that `csv` splits correctly at `separator`."""
    return " ".join(line.split()) + "\n" if separator == WHITESPACE else line


def split_cells(line: str, separator: str) -> list[str]:
    lines = [normalize_whitespace(line, separator)]
    try:
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [" ".join(cell.split()) for cell in cells]


def make_line_error(path: Path, number: int, error_message: str) -> KSTMixerError:
    return KSTMixerError(f"Line {number} of {path} {error_message}.")
