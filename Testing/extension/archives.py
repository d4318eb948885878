"""Builds the archive as a user does, and unpacks it with Extensions Manager's own reader."""

import subprocess
import sys
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parents[2]
MODULES_PATH = "lib/Slicer-5.12/qt-scripted-modules"


def run_process(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return process.stdout


def unpack_archive(directory, *options):
    """Build and unpack the archive in `directory`, and return its root directory."""
    from slicer import vtkArchive

    archive, target = directory / "KSTMixer.zip", directory / "Extensions é"
    run_process(
        sys.executable,
        "-m",
        "KSTMixerLib.cli",
        "package",
        "-o",
        archive,
        *options,
        cwd=PROJECT_DIRECTORY,
    )
    target.mkdir()
    assert vtkArchive.UnZip(str(archive), str(target))
    (root,) = target.iterdir()
    return root


def list_files(directory):
    return {
        path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()
    }
