import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from KSTMixerLib.base import dependencies
from KSTMixerLib.base.dependencies import OPTIONAL_DEPENDENCIES, is_installed, require_dependencies
from KSTMixerLib.base.errors import KSTMixerError

PROJECT_DIRECTORY = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text())["project"]


def get_error_message(monkeypatch, python_version, *required):
    with monkeypatch.context() as patch, pytest.raises(KSTMixerError) as error:
        for dependency in required:
            patch.setitem(sys.modules, dependency.module, None)
        patch.setattr(sys, "version_info", python_version)
        require_dependencies("Feature", *required)
    return str(error.value)


def test_an_installed_package_is_accepted_on_any_python_without_being_imported(
    tmp_path, monkeypatch
):
    (tmp_path / "example_package.py").write_text("raise RuntimeError")
    dependency = replace(dependencies.KERAS, module="example_package", max_python_version=(3, 0))
    assert not is_installed(dependency)
    monkeypatch.syspath_prepend(tmp_path)
    assert is_installed(dependency)
    require_dependencies("Feature", dependency)


@pytest.mark.parametrize(
    ("dependency", "python_version", "expected_message"),
    [
        (dependencies.TENSORFLOW, (3, 14), "tensorflow-cpu. Install KSTMixer with its 'train'"),
        (dependencies.TENSORFLOW, (3, 15), "'train' extra on Python 3.12 to 3.14."),
        (dependencies.SLICER_CORE, (3, 13), "slicer-core. Install KSTMixer with its 'viewer'"),
        (dependencies.SLICER_CORE, (3, 14), "'viewer' extra on Python 3.12 to 3.13."),
        (dependencies.OPENCV, (3, 15), "its 'camera' extra."),
        (dependencies.PYIGTL, (3, 12), 'pip install "pyigtl>='),
    ],
)
def test_a_missing_package_gives_the_remedy_for_the_running_python(
    monkeypatch, dependency, python_version, expected_message
):
    assert expected_message in get_error_message(monkeypatch, python_version, dependency)


def test_a_package_without_a_build_is_reported_before_an_installable_one(monkeypatch):
    message = get_error_message(monkeypatch, (3, 15), dependencies.JOBLIB, dependencies.TENSORFLOW)
    assert "tensorflow-cpu, which is not available for Python 3.15" in message


@pytest.mark.parametrize("extra", ["train", "viewer", "camera"])
def test_the_table_matches_the_extras_in_pyproject(extra):
    expected = set()
    for dependency in OPTIONAL_DEPENDENCIES:
        if dependency.extra == extra:
            limit = dependency.max_python_version
            marker = f"; python_version < '3.{limit[1] + 1}'" if limit else ""
            expected.add(dependency.requirement + marker)
    requirements = PROJECT["optional-dependencies"][extra]
    assert {line for line in requirements if Requirement(line).name != "numpy"} == expected


def test_every_requirement_has_a_pin_within_its_range():
    lines = (PROJECT_DIRECTORY / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for group in [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]:
        for requirement in map(Requirement, group):
            assert pins[requirement.name.lower()] in requirement.specifier
    assert dependencies.PYIGTL.requirement in PROJECT["dependencies"]
