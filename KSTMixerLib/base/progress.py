"""Progress callbacks, and the JSON lines that a job's process writes to its parent.

A job writes one JSON object per line to standard output: any number of `progress` messages, then
one `result` or one `error`. The parent treats all other output as log text.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

ProgressCallback = Callable[[float, str], None]
"""Called with the completed fraction, 0 to 1, and a short description of the current step."""

PROGRESS_LINES_VARIABLE = "KSTMIXER_PROGRESS_LINES"
"""The environment variable that a parent process sets to request JSON lines."""
_TYPE_KEY = "kstmixer"


def ignore_progress(fraction: float, step: str) -> None:
    """Do nothing; the default `ProgressCallback`."""


def make_subrange_callback(
    progress: ProgressCallback, start: float, end: float
) -> ProgressCallback:
    """Return a callback that maps fractions 0 to 1 to the range `start` to `end` of `progress`."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)


def is_job_process() -> bool:
    """Return whether the parent process has requested JSON lines."""
    return bool(os.environ.get(PROGRESS_LINES_VARIABLE))


def format_progress_line(fraction: float, step: str) -> str:
    """Return the JSON line for a progress update."""
    return json.dumps({_TYPE_KEY: "progress", "fraction": float(fraction), "step": step})


def write_progress_line(fraction: float, step: str) -> None:
    """Report progress to the parent process; a `ProgressCallback`."""
    _write_line(format_progress_line(fraction, step))


def write_result_line(text: str) -> None:
    """Report success to the parent process; `text` is all that the command would have printed."""
    _write_line(json.dumps({_TYPE_KEY: "result", "text": text.rstrip()}))


def write_error_line(error: BaseException, message: str | None = None) -> None:
    """Report `error`, with its RAS position and its traceback, to the parent process.

    `message` is the line for the user; the default is `str(error)`.
    """
    position = getattr(error, "position", None)
    fields = {
        _TYPE_KEY: "error",
        "message": str(error) if message is None else message,
        "position": None if position is None else [float(mm) for mm in position],
        "traceback": "".join(traceback.format_exception(error)),
    }
    _write_line(json.dumps(fields))


def parse_job_line(line: str) -> tuple[str, dict[str, Any]] | None:
    """Return the type and the fields of a job's JSON line, or None for any other output."""
    try:
        fields = json.loads(line)
    except ValueError:
        return None
    if not isinstance(fields, dict) or _TYPE_KEY not in fields:
        return None
    return fields.pop(_TYPE_KEY), fields


def _write_line(line: str) -> None:
    """Write to the process's own standard output, even while `sys.stdout` is redirected."""
    print(line, file=sys.__stdout__, flush=True)
