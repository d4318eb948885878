"""Real installations into new environments. They take minutes: `make test-install` runs them."""

import os
import sys

import pytest

from Testing.extension.archives import PROJECT_DIRECTORY, run_process


def build_wheel(directory):
    run_process(sys.executable, "-m", "build", "-o", directory, PROJECT_DIRECTORY)
    return f"{next(directory.glob('*.whl'))}[viewer]"


def get_git_url(directory):
    # Older versions of pip refuse a URL without a host.
    return f"kstmixer[viewer] @ git+{PROJECT_DIRECTORY.as_uri().replace('://', '://localhost')}"


@pytest.mark.parametrize("get_requirement", [build_wheel, get_git_url])
def test_the_demo_runs_outside_the_checkout(get_requirement, tmp_path):
    bin_directory = tmp_path / "my énv" / "bin"
    run_process(sys.executable, "-m", "venv", bin_directory.parent)
    run_process(bin_directory / "python", "-m", "pip", "install", get_requirement(tmp_path))
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}
    output = run_process(
        bin_directory / "kstmixer", "demo", "--seconds", 3, cwd=tmp_path, env=environment
    )
    assert int(output.partition("Drew ")[2].split()[0]) > 1
    run_process(bin_directory / "kstmixer", "package", "-o", "KSTMixer.zip", cwd=tmp_path)
