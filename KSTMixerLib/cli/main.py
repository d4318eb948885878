"""Parses the command line, calls the command's task, and reports its result or error."""

import argparse
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from inspect import signature
from pkgutil import resolve_name
from typing import Any, NoReturn

from KSTMixerLib import __version__
from KSTMixerLib.base.dependencies import require_dependencies
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import is_job_process, write_error_line, write_result_line
from KSTMixerLib.base.terminal import escape_control_characters, escape_terminal_output
from KSTMixerLib.cli.commands import COMMANDS
from KSTMixerLib.cli.options import group_scope_options
from KSTMixerLib.cli.progress_bar import open_progress_bar

_SIGINT_EXIT_CODE, _SIGPIPE_EXIT_CODE = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = escape_control_characters(message)
        self.exit(2, f"{self.prog}: {message}. See '{self.prog} --help'.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv`, by default the process's, and return the exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # The console's encoding may lack a character.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _run_task(parse_arguments(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()  # Raises BrokenPipeError here rather than at interpreter exit.
    except KSTMixerError as error:
        return _report_error(error, str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGPIPE_EXIT_CODE
    except OSError as error:
        cause = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        return _report_error(error, f"{cause}. Check the path, its permissions and the disk.")
    except KeyboardInterrupt as error:
        return _report_error(error, "Interrupted.", _SIGINT_EXIT_CODE)
    except Exception as error:
        if is_job_process():
            write_error_line(error, f"Unexpected error: {error!r}")
        raise
    return 0


def parse_arguments(argv: Sequence[str]) -> dict[str, Any]:
    """Return the command's name under `command`, and each option under its task's parameter."""
    parser = _Parser(prog="kstmixer", description="Live colon shape estimation for 3D Slicer.")
    parser.add_argument("--version", action="version", version=f"kstmixer {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        summary = command.summary
        command.add_arguments(subparsers.add_parser(name, help=summary, description=summary))
    return vars(parser.parse_args(_attach_negative_values(argv)))


def _attach_negative_values(argv: Sequence[str]) -> list[str]:
    """Rewrite `--anus -12,3,4` as `--anus=-12,3,4`; Python 3.12 parses the value as an option."""
    result: list[str] = []
    for argument in argv:
        if result and re.fullmatch(r"--[\w-]+", result[-1]) and re.match(r"-\.?\d", argument):
            result[-1] += f"={argument}"
        else:
            result.append(argument)
    return result


def _run_task(arguments: dict[str, Any]) -> None:
    """Import the command's task, call it with `arguments`, and print the text that it returns."""
    name = arguments.pop("command")
    command = COMMANDS[name]
    require_dependencies(f"'{name}'", *command.dependencies)
    with escape_terminal_output():
        with command.configure_process(), ExitStack() as stack:
            task = _import_task(name)
            if "progress" in signature(task).parameters:
                arguments["progress"] = stack.enter_context(open_progress_bar())
            summary = task(**group_scope_options(arguments))
        if is_job_process():
            write_result_line(summary)
        else:
            print(summary)


def _import_task(name: str) -> Callable[..., str]:
    """Return the task of the command `name`; the Slicer extension omits `demo` and `package`."""
    try:
        return resolve_name(f"KSTMixerLib.{COMMANDS[name].task}")
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("KSTMixerLib."):
            raise
        raise KSTMixerError(
            f"This copy of KSTMixer lacks {error.name}. Run '{name}' in a checkout, or install "
            "KSTMixer with pip."
        ) from error


def _report_error(error: BaseException, message: str, exit_code: int = 1) -> int:
    """Print `message` as one line, report `error` to a parent process, and return `exit_code`."""
    line = " ".join(escape_control_characters(message).splitlines())
    if is_job_process():
        write_error_line(error, line)
    print("kstmixer:", line, file=sys.stderr)
    return exit_code
