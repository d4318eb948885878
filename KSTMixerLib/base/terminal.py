"""Text from files and trackers, printed so that a terminal does not interpret it."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

# C0 except the line feed, DEL, C1, and Unicode's line separators and bidirectional overrides.
_CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Return `text` with each control character but the line feed as a Python escape sequence."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0]).strip("'"), text)


class _EscapingStream:
    def __init__(self, stream: TextIO) -> None:
        self.unescaped_stream = stream

    def write(self, text: str) -> int:
        self.unescaped_stream.write(escape_control_characters(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped_stream, name)


@contextmanager
def escape_terminal_output() -> Iterator[None]:
    """Escape control characters in all that is printed to sys.stdout and sys.stderr."""
    stdout, stderr = (cast(TextIO, _EscapingStream(each)) for each in (sys.stdout, sys.stderr))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield


def get_unescaped_stream(stream: TextIO) -> TextIO:
    """Return the stream below `escape_terminal_output`, for code that must move the cursor."""
    return getattr(stream, "unescaped_stream", stream)
