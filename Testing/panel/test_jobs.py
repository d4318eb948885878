"""Jobs through a mock of PythonSlicer, which is a launcher and not the interpreter."""

import os
import sys

import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.jobs import Job, make_command_arguments
from Testing.demo_data import MODEL_PATH
from Testing.standalone import user

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The mock is a script with a #! line.")

# Like Slicer 5.10's launcher on Windows, it replaces non-ASCII characters.
LAUNCHER = f"""#!{sys.executable}
import subprocess, sys
argv = [argument.encode("ascii", "replace").decode() for argument in sys.argv[1:]]
sys.exit(subprocess.call([sys.executable, *argv]))
"""
SLEEPING_MODULE = """
import os, pathlib, time
pathlib.Path(__file__).with_name(f"{os.getpid()}.running").touch()
time.sleep(60)
"""


@pytest.fixture
def job(application, tmp_path, monkeypatch):
    (tmp_path / "PythonSlicer").write_text(LAUNCHER)
    (tmp_path / "PythonSlicer").chmod(0o755)
    (tmp_path / "sleeping.py").write_text(SLEEPING_MODULE)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    job = Job("Testing")
    yield job
    job.cancel()


def test_a_non_ascii_path_passes_the_launcher(job, tmp_path):
    path, results = tmp_path / "José's 大腸 model.kstm", []
    path.write_bytes(MODEL_PATH.read_bytes())
    job.start(make_command_arguments("info", path), results.append)
    job.wait()
    assert "sensors" in results[0].lower()
    assert "pid" not in results[0]


def test_a_failed_job_raises_one_line_and_logs_its_traceback(job, tmp_path, caplog):
    job.start(make_command_arguments("info", tmp_path / "absent.kstm"), print)
    with pytest.raises(KSTMixerError, match=r"^[^\n]*absent\.kstm[^\n]*$"):
        job.wait()
    assert "Traceback" in caplog.text
    assert not job.directory.exists()


def test_an_uncaught_exception_is_logged_with_its_traceback(job, tmp_path, caplog):
    (tmp_path / "failing.py").write_text("def divide():\n    1 / 0\ndivide()")
    job.start(["failing"], print)
    with pytest.raises(KSTMixerError, match="ZeroDivisionError"):
        job.wait()
    assert "in divide" in caplog.text


def test_cancel_terminates_the_python_behind_the_launcher(job, tmp_path):
    job.start(["sleeping"], print)
    user.wait_until(lambda: list(tmp_path.glob("*.running")))
    job.cancel()
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(tmp_path.glob("*.running")).stem), 0)


def test_a_job_that_is_canceled_immediately_leaves_no_directory(job):
    job.start(["sleeping"], print)
    assert job.directory.exists()
    job.cancel()
    assert not job.directory.exists()
