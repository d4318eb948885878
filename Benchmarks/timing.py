"""Wall times of calls and of commands."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import PROGRESS_LINES_VARIABLE

type Action = Callable[[], object]

_SLICE_S = 0.02
"""How long one action is repeated before the next one starts."""


def time_call(action: Action, repeat_count: int = 1) -> float:
    """Return the minimum duration of `action` over `repeat_count` calls, in seconds."""
    durations_s = []
    for _ in range(repeat_count):
        start_s = time.perf_counter()
        action()
        durations_s.append(time.perf_counter() - start_s)
    return min(durations_s)


def time_interleaved_calls(actions: Mapping[str, Action], round_count: int) -> dict[str, float]:
    """Return each action's median duration in ms. They alternate, so the CPU load is equal."""
    durations_s: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(round_count):
        for name, action in actions.items():
            action()  # Triggers any compilation, and warms the processor's caches.
            deadline_s = time.perf_counter() + _SLICE_S
            durations_s[name].append(time_call(action))
            while time.perf_counter() < deadline_s:
                durations_s[name].append(time_call(action))
    return {name: 1000 * statistics.median(values) for name, values in durations_s.items()}


@contextmanager
def start_command(*arguments: object) -> Iterator[Iterator[str]]:
    """Start `kstmixer` as a job's process, yield its output lines, and kill it on exit."""
    command = [sys.executable, "-m", "KSTMixerLib.cli", *map(str, arguments)]
    environment = os.environ | {PROGRESS_LINES_VARIABLE: "1", "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", env=environment
    ) as process:
        try:
            yield _read_lines(process, arguments[0])
        finally:
            process.kill()


def time_command(*arguments: object) -> float:
    """Return the seconds from the start of a `kstmixer` process to its exit."""
    start_s = time.perf_counter()
    with start_command(*arguments) as lines:
        list(lines)
    return time.perf_counter() - start_s


def _read_lines(process: subprocess.Popen[str], command_name: object) -> Iterator[str]:
    """Yield the lines of `process`; raise KSTMixerError with the last one if it fails."""
    line = ""
    for line in process.stdout or ():
        yield line
    if process.wait():
        raise KSTMixerError(f"'{command_name}' failed: {line.strip()}")
