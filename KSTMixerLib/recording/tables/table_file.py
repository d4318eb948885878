"""Reading of the rows of a table that has a time column."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.limits import MAX_MAGNITUDE, check_value_density
from KSTMixerLib.recording.tables.number_parser import InvalidNumberError, NumberParser
from KSTMixerLib.recording.tables.table_layout import (
    WHITESPACE,
    TableHeader,
    find_header,
    find_ndi_port_columns,
    is_data_row,
    make_line_error,
    normalize_whitespace,
    read_lines,
    split_cells,
)
from KSTMixerLib.recording.tables.time_column import infer_unix_time_unit, parse_clock_time
from KSTMixerLib.recording.text_encoding import detect_encoding

_CELLS_PER_BATCH = 50_000
_MAX_TIME = 1e19
"""Above Unix time in nanoseconds."""
_MAX_STEP_WITHOUT_UNIT = 2.0
"""A larger median time step suggests milliseconds rather than seconds."""

_Record = tuple[int, list[str]]


def normalize_column_name(name: str) -> str:
    """Return `name` in lower case, without spaces, punctuation or an mm suffix."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_").removesuffix("_mm").replace("_", "")


@dataclass(frozen=True, eq=False)
class Rows:
    path: Path
    line_numbers: list[int]
    times_s: Floats
    """(T,), in the file's order."""
    numbers: Floats
    """(T, C); NaN for a blank."""
    texts: list[list[str]]
    """One list of T for each text column."""

    def validate_rows(self, is_invalid: Bools | np.bool_, error_message: str) -> None:
        """Raise `error_message` for the first row in which `is_invalid` (T,) is true."""
        if is_invalid.any():
            raise make_line_error(self.path, self.line_numbers[is_invalid.argmax()], error_message)

    def check_not_partly_blank(self, numbers: Floats, name: str) -> None:
        is_blank = np.isnan(numbers)
        self.validate_rows(
            is_blank.any(axis=1) & ~is_blank.all(axis=1),
            f"has only some of the numbers of {name}. Fill them all in, or leave them all blank",
        )


@dataclass(frozen=True)
class Table:
    """A table whose header has been parsed, and whose rows have not been read yet."""

    path: Path
    encoding: str
    header: TableHeader

    @property
    def columns(self) -> tuple[str, ...]:
        return self.header.columns

    @cached_property
    def keys(self) -> list[str]:
        return [normalize_column_name(name) for name in self.columns]

    def find_column(self, name: str) -> int | None:
        """Return the index of the column `name`, matched exactly or else after normalization."""
        is_exact = name in self.columns
        names, key = (self.columns, name) if is_exact else (self.keys, normalize_column_name(name))
        if names.count(key) > 1:
            raise KSTMixerError(f"{self.path} has the column {name} twice. Remove or rename one.")
        return names.index(key) if key in names else None

    def read_rows(
        self,
        number_columns: Sequence[int],
        text_columns: Sequence[int] = (),
        drop_truncated_row: bool = False,
    ) -> Rows:
        """Read the time and the given columns of every row.

        Set `drop_truncated_row` if the file's writer fills every cell and may have been killed: a
        last row that lacks both its line end and a cell is then dropped.
        """
        columns, parser = [self.header.time_column.index, *number_columns], NumberParser()
        line_numbers: list[int] = []
        texts: list[list[str]] = [[] for _ in text_columns]
        blocks: list[Floats] = []
        has_clock_times = False
        records = self._read_records(max(columns) + 1, drop_truncated_row)
        while batch := list(islice(records, _CELLS_PER_BATCH // len(self.columns) + 1)):
            if not blocks:
                has_clock_times = parse_clock_time(batch[0][1][columns[0]]) is not None
            line_numbers += [number for number, _ in batch]
            check_value_density(self.path, len(line_numbers) * len(self.columns))
            if has_clock_times:
                times_s = self._parse_clock_times(batch)
                blocks.append(
                    np.column_stack([times_s, self._parse_numbers(parser, batch, columns[1:])])
                )
            else:
                blocks.append(self._parse_numbers(parser, batch, columns))
            for column, column_texts in zip(text_columns, texts, strict=True):
                column_texts += [cells[column].strip() for _, cells in batch]
        if not blocks:
            raise KSTMixerError(f"{self.path} has no rows below its header. Choose another file.")
        numbers = np.concatenate(blocks)
        rows = Rows(self.path, line_numbers, numbers[:, 0].copy(), numbers[:, 1:], texts)
        rows.validate_rows(np.isnan(rows.times_s), "has no time. Fill it in, or remove the row")
        if not has_clock_times:
            rows.times_s[:] *= self.header.time_column.unit_s or self._infer_time_unit(rows.times_s)
        rows.validate_rows(
            np.abs(rows.times_s) >= MAX_MAGNITUDE, "has too large a time. Check its unit"
        )
        return rows

    def _infer_time_unit(self, times: Floats) -> float:
        """Return the unit, in seconds, of a time column whose name states none."""
        if unit_s := infer_unix_time_unit(times):
            return unit_s
        steps = np.diff(np.unique(times))
        if steps.size and (step := np.median(steps)) > _MAX_STEP_WITHOUT_UNIT:
            raise KSTMixerError(
                f"The column {self.columns[self.header.time_column.index]} of {self.path} states "
                f"no unit, and its rows are {step:g} apart. Rename it time_s, time_ms or time_us."
            )
        return 1.0

    def _parse_clock_times(self, batch: list[_Record]) -> list[float]:
        times_s, column = [], self.header.time_column.index
        for number, cells in batch:
            if (time_s := parse_clock_time(cells[column])) is None:
                error_message = f"has the time {cells[column][:40]!r}. Write it as in the first row"
                raise make_line_error(self.path, number, error_message)
            times_s.append(time_s)
        return times_s

    def _parse_numbers(
        self, parser: NumberParser, batch: list[_Record], columns: list[int]
    ) -> Floats:
        number_cells = [cells[column] for _, cells in batch for column in columns]
        limits = np.where(
            np.equal(columns, self.header.time_column.index), _MAX_TIME, MAX_MAGNITUDE
        )
        try:
            return parser.parse_cells(number_cells, np.tile(limits, len(batch))).reshape(
                len(batch), -1
            )
        except InvalidNumberError as error:
            row, column = divmod(error.index, len(columns))
            cell = f"{number_cells[error.index][:40]!r} under {self.columns[columns[column]]}"
            error_message = f"has {cell}, which {error}. Write it as a plain number"
            raise make_line_error(self.path, batch[row][0], error_message) from None

    def _read_records(self, number_width: int, drop_truncated_row: bool) -> Iterator[_Record]:
        """Yield each data row's line number and cells, padded to the header's width.

        The first `number_width` cells include all the numbers that are read.
        """
        width, separator = len(self.columns), self.header.separator
        lines = self._read_row_lines(number_width, drop_truncated_row)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        number = self.header.line_number + 1
        try:
            for cells in reader:
                if is_data_row(cells) and tuple(cells[:width]) != self.columns:
                    if len(cells) > width and "".join(cells[width:]).strip():
                        error_message = (
                            "has more cells than the header. Check its separators and quotes"
                        )
                        raise make_line_error(self.path, number, error_message)
                    if separator == WHITESPACE and len(cells) < number_width:
                        error_message = (
                            f"has {len(cells)} of {width} cells, and spaces do not show which "
                            "are blank. Write NaN for each blank"
                        )
                        raise make_line_error(self.path, number, error_message)
                    yield number, cells + [""] * (width - len(cells))
                number = self.header.line_number + reader.line_num + 1
        except csv.Error:
            raise make_line_error(self.path, number, "has a stray quote. Remove it") from None

    def _read_row_lines(self, number_width: int, drop_truncated_row: bool) -> Iterator[str]:
        """Yield the lines below the header, and check a last line that has no line end."""
        separator, start = self.header.separator, self.header.line_number
        lines = islice(read_lines(self.path, self.encoding), start, None)
        for number, line in enumerate(lines, start + 1):
            if not line.endswith("\n"):
                line = line.rstrip("\x1a")  # The end-of-file character of DOS tools.
                cells = split_cells(line, separator)
                if drop_truncated_row and (line.count('"') % 2 or len(cells) < len(self.columns)):
                    return
                if len(cells) < number_width and is_data_row(cells) and '"' not in line:
                    error_message = (
                        f"has {len(cells)} of {len(self.columns)} cells and no line end, so it may "
                        "be truncated. Remove it, or add the line end if it is complete"
                    )
                    raise make_line_error(self.path, number, error_message)
            yield normalize_whitespace(line, separator)


def open_table(path: Path) -> Table:
    encoding = detect_encoding(path)
    table = Table(path, encoding, find_header(path, encoding))
    if not find_ndi_port_columns(table.columns):
        table.find_column(table.columns[table.header.time_column.index])  # Raises for a duplicate.
    return table
