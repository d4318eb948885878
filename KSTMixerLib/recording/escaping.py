"""Encoding of user text, so that a spreadsheet neither evaluates nor converts it."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

_TEXT_PREFIX = "'"
_EVENT_SEPARATOR = "|"
# A spreadsheet that splits at semicolons would start a new cell, and so a formula, after one.
_UNSAFE_IN_CELL = re.compile(r"""%(?=[0-9A-Fa-f]{2})|[\x00-\x1f|]|;(?=[ "]*[-=+@])|\s\Z""")


def encode_ascii(text: str, keep: str = "") -> str:
    """Percent-encode quotes, separators, formula characters and outer spaces, except `keep`."""
    encoded = quote(text, safe=keep, errors="replace")
    return re.sub(r"\A[- ]| \Z", lambda match: f"%{ord(match[0]):02X}", encoded)


def decode_ascii(encoded: str) -> str:
    return unquote(encoded)


def encode_cell(texts: Iterable[str]) -> str:
    """Escape `texts` and join them into one single-line cell."""
    return _EVENT_SEPARATOR.join(map(_escape_text, texts))


def decode_cell(cell: str) -> list[str]:
    texts = cell.split(_EVENT_SEPARATOR) if cell else []
    return [unquote(text.removeprefix(_TEXT_PREFIX)) for text in texts]


def _escape_text(text: str) -> str:
    escaped = _UNSAFE_IN_CELL.sub(lambda match: quote(match[0]), text)
    # Text that does not start with a letter could be parsed as a formula, a number or a date.
    return escaped if escaped[:1].isalpha() else _TEXT_PREFIX + escaped
