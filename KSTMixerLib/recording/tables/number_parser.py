"""Parsing of numbers with decimal commas, digit grouping and missing-value codes."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from KSTMixerLib.base.arrays import Floats

_BLANKS = frozenset(
    ["", "-", "na", "n/a", "#n/a", "null", "none", "-nan(ind)", "-1.#ind", "1.#qnan"]
)
_NDI_MISSING_VALUE = -3.697314e28
_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}([.,'\s])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_LIST_PUNCTUATION = str.maketrans(dict.fromkeys('[](){};|"', " ") | {"\N{MINUS SIGN}": "-"})
_OTHER_DECIMAL_MARK = {".": ",", ",": "."}


def parse_number_lists(text: str) -> Iterator[list[float]]:
    """Yield each valid parse of `text`: with decimal commas, then with commas as separators."""
    tokens = text.translate(_LIST_PUNCTUATION).split()
    with suppress(ValueError):
        yield [float(token.rstrip(",").replace(",", ".")) for token in tokens]
    if "," in text:
        with suppress(ValueError):
            yield [float(part) for token in tokens for part in token.split(",") if part]


class InvalidNumberError(ValueError):
    def __init__(self, index: int, error_message: str) -> None:
        super().__init__(error_message)
        self.index = index


class NumberParser:
    """Parses the cells of one file in batches, and requires one decimal mark throughout."""

    def __init__(self) -> None:
        self._decimal_mark = ""

    def parse_cells(self, cells: list[str], limits: Floats) -> Floats:
        """Return one number per cell, NaN if blank; raise if its magnitude reaches its limit."""
        numbers = self._parse_plain_cells(cells)
        if numbers is None:
            numbers = np.array([self._parse_cell(*item) for item in enumerate(cells)])
        # A spreadsheet rounds the value to -3.70E+28.
        numbers[np.isclose(numbers, _NDI_MISSING_VALUE, rtol=0.01)] = np.nan
        for index in np.flatnonzero(np.abs(numbers) >= limits)[:1]:
            raise InvalidNumberError(int(index), "is too large")
        return numbers

    def _parse_plain_cells(self, cells: list[str]) -> Floats | None:
        """Return the numbers of `cells` in one vectorized call, or None if any needs cleaning."""
        text = "".join(cells)
        marks = {mark for mark in ".," if mark in text or mark == self._decimal_mark}
        if len(marks) < 2 and "_" not in text:
            if "," in marks:
                cells = [cell.replace(",", ".") for cell in cells]
            with suppress(ValueError):
                numbers = np.array([cell or "nan" for cell in cells], dtype=float)
                self._decimal_mark = "".join(marks)
                return numbers
        return None

    def _parse_cell(self, index: int, cell: str) -> float:
        text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
        if text in _BLANKS:
            return np.nan
        if grouped := _GROUPED_NUMBER.fullmatch(text):
            text = text.replace(grouped[1], "")
        try:
            number = float(text.replace(",", ".").replace("_", "?"))  # float("1_0") is 10.
        except ValueError:
            raise InvalidNumberError(index, "is not a number") from None
        self._decimal_mark = self._decimal_mark or next((mark for mark in ".," if mark in text), "")
        if self._decimal_mark and _OTHER_DECIMAL_MARK[self._decimal_mark] in text:
            raise InvalidNumberError(
                index, f"is unclear among numbers with '{self._decimal_mark}' as decimal mark"
            )
        return number
