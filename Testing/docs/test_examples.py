"""Runs the code examples of each page in order, in an empty directory.

`example_files` supplies the inputs, and sockets use free ports on loopback. Slow commands, which
`Testing/cli` covers, are only parsed. For installers and benchmarks, what they name must exist.
"""

import re
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest

from Benchmarks.registry import BENCHMARKS, GROUPS
from KSTMixerLib.cli.main import main, parse_arguments
from KSTMixerLib.logic.tasks import evaluation, simulation
from KSTMixerLib.tracker.defaults import DEFAULT_PORT
from KSTMixerLib.training import train
from KSTMixerLib.training.recipe import DEFAULT
from Testing.cli.command_line import serve_recording
from Testing.docs.code_blocks import PAGES, PROJECT_DIRECTORY, find_code_blocks, split_commands
from Testing.docs.example_files import create_input_files, simulate_withdrawal

BLOCKS_BY_PAGE = {
    page.name: blocks
    for page in PAGES
    if (blocks := find_code_blocks(page.read_text(encoding="utf-8"), page.name))
}
EXTERNAL_PROGRAMS = {"pip", "cmake", "Slicer"}
OUTPUT_OPTIONS = {"-o", "--output", "--picture", "--surface"}
SLOW_COMMAND = re.compile(r"^(demo|pretrain)\b|--preset paper|--methods|\$RUNS")


class LoopExitError(Exception):
    """Ends an example's infinite loop."""


@pytest.fixture(autouse=True)
def scale_down_jobs(monkeypatch):
    """Simulate two runs, train only the default preset, and evaluate two methods in one process."""
    monkeypatch.setattr(simulation, "DEFAULT_RUNS", 2)
    monkeypatch.setattr(train, "resolve_preset", lambda preset: DEFAULT)
    monkeypatch.setattr(evaluation, "get_default_worker_count", lambda: 1)
    monkeypatch.setattr(evaluation, "FAST_METHODS", ("lookup", "mean"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def serve_run():
    return serve_recording(simulate_withdrawal(1), speed=5, loop=True)


def run_python(block):
    source, namespace = block.source, {"__name__": "__main__"}
    if "import slicer" in source:  # Testing/panel/test_scripting.py runs it in a scene.
        compile(source, block.location, "exec")
        return
    create_input_files(re.findall(r'"([^"\n]+)"', source.replace('").glob("', "/")))

    def exit_loop(*values):
        raise LoopExitError

    if "while True:" not in source:
        exec(compile(source, block.location, "exec"), namespace)
        return
    with serve_run() as port, suppress(LoopExitError):
        code = compile(source.replace(str(DEFAULT_PORT), str(port)), block.location, "exec")
        exec(code, namespace | {"print": exit_loop})


def run_kstmixer(argv):
    if SLOW_COMMAND.search(shlex.join(argv)):
        assert parse_arguments(argv)["command"] == argv[0]
        return
    outputs = [argv[index + 1] for index, option in enumerate(argv) if option in OUTPUT_OPTIONS]
    create_input_files([argument for argument in argv if argument not in outputs])
    match argv[0]:
        case "serve":
            command = [sys.executable, "-m", "KSTMixerLib.cli", *argv, "--port", "0"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                first_line = server.stdout.readline()
                server.terminate()
            assert first_line.startswith("Serving")
        case "track" | "record":
            with serve_run() as port:
                assert main([*argv, "--port", str(port), "--seconds", "1"]) == 0
        case _:
            assert main(argv) == 0
    assert all(Path(output).exists() for output in outputs)


def run_command(argv):
    match argv:
        case ["kstmixer", *arguments] | ["python" | "python3", "-m", "KSTMixerLib.cli", *arguments]:
            run_kstmixer(arguments)
        case ["make", "bench", *arguments] | ["python" | "python3", "-m", "Benchmarks", *arguments]:
            names = " ".join(arguments).removeprefix("ARGS=").split()
            assert set(names) <= {*BENCHMARKS, *GROUPS, "--full", "--json", "--small"}
        case ["python" | "python3", "-m", module_name, *_]:
            module_source = Path(import_module(module_name).__file__).read_text(encoding="utf-8")
            assert '__name__ == "__main__"' in module_source
        case ["make", target, *_]:
            assert f"\n{target}:" in (PROJECT_DIRECTORY / "Makefile").read_text(encoding="utf-8")
        case _:
            assert argv[0] in EXTERNAL_PROGRAMS


@pytest.mark.parametrize("page_name", BLOCKS_BY_PAGE)
def test_the_examples_of_a_page_run(page_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.setenv("PYTHONPATH", str(PROJECT_DIRECTORY))
    for block in BLOCKS_BY_PAGE[page_name]:
        print(block.location)
        if block.language == "python":
            run_python(block)
        else:
            for argv in split_commands(block.source):
                run_command(argv)


def test_fenced_and_indented_code_is_found_and_data_is_not():
    text = (
        "A\n\n```python\nx = 1\n```\n\n    kstmixer info a\n\n    time_s,x\n\n```sh\nmake a\n```\n"
    )
    blocks = find_code_blocks(text, "page")
    assert [(block.language, block.source, block.location) for block in blocks] == [
        ("python", "x = 1\n", "page:3"),
        ("sh", "kstmixer info a\n", "page:7"),
        ("sh", "make a\n", "page:11"),
    ]
