"""Long operations in a child process, with progress and cancellation. Slicer suspends threads."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

import KSTMixerLib
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import PROGRESS_LINES_VARIABLE, parse_job_line

_LIBRARY_DIRECTORY = str(Path(KSTMixerLib.__file__).resolve().parents[1])
# PythonSlicer is a launcher. It sets PYTHONPATH for itself, and in 5.10 on Windows it corrupts
# non-ASCII arguments, so the library's directory and the arguments are passed as JSON.
_JOB_VARIABLE = "KSTMIXER_JOB"
_BOOTSTRAP_SOURCE = (
    "import json, os, runpy, sys; "
    "print(json.dumps(dict(kstmixer='started', pid=os.getpid())), flush=True); "
    f"directory, *sys.argv = json.loads(os.environ.pop('{_JOB_VARIABLE}')); "
    "sys.path.insert(0, directory); "
    "runpy.run_module(sys.argv[0], run_name='__main__', alter_sys=True)"
)
_KILL_TIMEOUT_S = 3.0
_POLL_INTERVAL_S = 0.002
_logger = logging.getLogger(__name__)


def wait_until(condition: Callable[[], object], timeout_s: float = float("inf")) -> bool:
    """Process application events until `condition()` is true; return False after `timeout_s`."""
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        slicer.app.processEvents()
        time.sleep(_POLL_INTERVAL_S)
    return True


def make_command_arguments(*argv: object) -> list[str]:
    """Return the arguments of `Job.start` that run `kstmixer ARGV...` from this library."""
    return ["KSTMixerLib.cli", *map(str, argv)]


class Job:
    """One child process and its temporary directory. Callbacks run only from `poll`.

    Attributes:
        directory: The process's working directory; it is deleted when the job ends.
        fraction: The completed fraction, 0 to 1; None until the process reports one.
        step: The description of the current step.
        error: The reason why the job failed or was canceled.
    """

    def __init__(self, title: str, failure_message: str = "{reason}") -> None:
        """`failure_message` is the format of the error message, with the field `reason`."""
        self.title, self.step = title, ""
        self.fraction: float | None = None
        self.error: KSTMixerError | None = None
        # On Windows a virus scanner may still hold a file, which must not fail the job.
        self._temporary = TemporaryDirectory(
            dir=slicer.app.temporaryPath, ignore_cleanup_errors=True
        )
        self.directory = Path(self._temporary.name)
        self._failure_message = failure_message
        self._process: subprocess.Popen[bytes] | None = None
        self._on_success: Callable[[str], object] = str
        self._may_be_launcher = False
        self._log_path, self._log_offset = self.directory / "job.log", 0
        self._log_lines: list[str] = []
        self._messages: dict[str, dict[str, Any]] = {}

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(
        self, arguments: Sequence[str], on_success: Callable[[str], object], python: str = ""
    ) -> None:
        """Run `python -m ARGUMENTS...`; `poll` later calls `on_success` with the printed text.

        `python` is an interpreter outside Slicer; the default is Slicer's own.
        """
        executable = python or shutil.which("PythonSlicer") or sys.executable
        environment = dict(slicer.util.startupEnvironment() if python else os.environ) | {
            _JOB_VARIABLE: json.dumps([_LIBRARY_DIRECTORY, *arguments]),
            PROGRESS_LINES_VARIABLE: "1",
            "PYTHONIOENCODING": "utf-8",
        }
        try:
            # A file, unlike a pipe, can be read without blocking on every platform.
            with self._log_path.open("ab") as log_file:
                self._process = subprocess.Popen(
                    [executable, "-P", "-c", _BOOTSTRAP_SOURCE],
                    stdin=subprocess.DEVNULL,
                    stdout=log_file,
                    stderr=log_file,
                    cwd=self.directory,
                    env=environment,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            self._temporary.cleanup()
            message = _("Cannot start {path}. Choose a Python executable.")
            raise KSTMixerError(message.format(path=executable)) from error
        self._on_success, self._may_be_launcher = on_success, not python
        _logger.info("%s: %s", self.title, " ".join(arguments))

    def poll(self) -> None:
        """Read the progress. If the process has ended, apply its result or raise its error."""
        if self._process is None:
            return
        exit_code = self._process.poll()
        self._read_log()
        if exit_code is None:
            return
        self._process = None
        try:
            if exit_code != 0:
                raise self._make_error(exit_code)
            self._on_success(self._messages.get("result", {}).get("text", ""))
        except KSTMixerError as error:
            self.error = error
            raise
        finally:
            self._temporary.cleanup()

    def wait(self) -> None:
        """Process application events until the job ends. Raise its KSTMixerError if it failed."""

        def has_ended() -> bool:
            self.poll()
            return not self.is_running

        wait_until(has_ended)
        if self.error is not None:
            raise self.error

    def cancel(self) -> None:
        """Terminate the process, and delete the job's directory."""
        process, self._process = self._process, None
        if process is not None:
            self.error = KSTMixerError(_("The job was canceled."))
            if self._may_be_launcher:
                self._terminate_interpreter(process)
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_KILL_TIMEOUT_S)
        self._temporary.cleanup()

    def _read_log(self) -> None:
        """Parse the complete lines that the process has written since the last call."""
        with suppress(FileNotFoundError), self._log_path.open("rb") as log_file:
            log_file.seek(self._log_offset)
            content, separator, _partial_line = log_file.read().rpartition(b"\n")
            self._log_offset += len(content + separator)
            for line in content.decode("utf-8", errors="replace").splitlines():
                if message := parse_job_line(line):
                    self._messages[message[0]] = message[1]
                elif line.strip():
                    self._log_lines.append(line)
        if progress := self._messages.get("progress"):
            self.fraction, self.step = progress["fraction"], progress["step"]

    def _make_error(self, exit_code: int) -> KSTMixerError:
        """Log the process's whole output and traceback, and return the error for the user."""
        fields = self._messages.get("error", {})
        details = "\n".join([*self._log_lines, fields.get("traceback", "")])
        _logger.error("%s failed with exit code %d:\n%s", self.title, exit_code, details)
        reason = fields.get("message") or (
            self._log_lines[-1]
            if self._log_lines and exit_code > 0
            else _("The job ended unexpectedly, with exit code {code}.").format(code=exit_code)
        )
        error = KSTMixerError(self._failure_message.format(reason=reason))
        if fields.get("position") is not None:
            error.position = np.array(fields["position"])
        return error

    def _terminate_interpreter(self, launcher: subprocess.Popen[bytes]) -> None:
        """Terminate the Python that `launcher` started, which would outlive a killed launcher."""
        deadline_s = time.monotonic() + _KILL_TIMEOUT_S
        while launcher.poll() is None and time.monotonic() < deadline_s:
            self._read_log()
            if started := self._messages.get("started"):
                with suppress(OSError, subprocess.TimeoutExpired):  # It may have just ended.
                    os.kill(started["pid"], signal.SIGTERM)
                    launcher.wait(_KILL_TIMEOUT_S)
                return
            time.sleep(_POLL_INTERVAL_S)
