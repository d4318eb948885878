import ast
import json
import re
import shutil
import subprocess
import sys

import pytest

from KSTMixerLib.cli.main import main
from KSTMixerLib.model.pretrained.weights import WEIGHTS_PATH
from Testing.extension.archives import (
    MODULES_PATH,
    PROJECT_DIRECTORY,
    list_files,
    run_process,
    unpack_archive,
)

# A stub of a Slicer build tree, which takes hours to make. Like Slicer's own macro, this one
# installs each file under the relative path that it was given.
SLICER_CONFIG = """
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/nothing.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${CMAKE_CURRENT_LIST_DIR}/describe.cmake)
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MODULE WITH_GENERIC_TESTS NAME "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file ${MODULE_SCRIPTS} ${MODULE_RESOURCES})
    cmake_path(GET file PARENT_PATH directory)
    install(FILES ${file} DESTINATION ./${directory})
  endforeach()
endfunction()
"""
DESCRIBE = """
message(STATUS "description ${EXTENSION_DESCRIPTION}")
message(STATUS "contributors ${EXTENSION_CONTRIBUTORS}")
"""


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    return unpack_archive(tmp_path_factory.mktemp("archive"))


def test_one_archive_supports_both_slicer_versions(extension):
    for version in ("5.10", "5.12"):
        modules = extension / f"lib/Slicer-{version}/qt-scripted-modules"
        assert {path.name for path in modules.iterdir()} == {
            "KSTMixer.py",
            "KSTMixerLib",
            "Resources",
        }
        assert (
            modules / "Resources/Models/pretrained.npz"
        ).read_bytes() == WEIGHTS_PATH.read_bytes()
        lines = (extension / f"share/Slicer-{version}/KSTMixer.s4ext").read_text().splitlines()
        assert {"category IGT", "depends NA", "enabled 1"} <= set(lines)


def test_the_macos_archive_has_the_same_files_under_its_revision(extension, tmp_path):
    root = unpack_archive(tmp_path, "--macos-revision", "34045")
    prefix = "Slicer.app/Contents/Extensions-34045/KSTMixer/"
    assert list_files(root) == {prefix + name for name in list_files(extension)}


def test_nothing_in_the_archive_imports_an_excluded_module(extension):
    modules = extension / MODULES_PATH
    imported = {
        node.module
        for path in modules.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom)
    }
    shipped = {n.removesuffix(".py").removesuffix("/__init__") for n in list_files(modules)}
    library_modules = {
        name.replace(".", "/") for name in imported if name.startswith("KSTMixerLib")
    }
    assert library_modules - shipped == set()
    assert not any(name.startswith("PySide6") for name in imported)


def test_an_excluded_command_gives_one_line(extension):
    command = [sys.executable, "-B", "-S", "-m", "KSTMixerLib.cli", "package", "-o", "a.zip"]
    process = subprocess.run(command, cwd=extension / MODULES_PATH, env={}, capture_output=True)
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert b"in a checkout" in line


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_and_the_archive_give_the_same_files_and_description(extension, tmp_path):
    (tmp_path / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (tmp_path / "describe.cmake").write_text(DESCRIBE)
    (tmp_path / "nothing.cmake").touch()
    log = run_process(
        "cmake", "-S", PROJECT_DIRECTORY, "-B", tmp_path / "build", f"-DSlicer_DIR={tmp_path}"
    )
    run_process("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "installed")
    assert list_files(tmp_path / "installed") == list_files(extension / MODULES_PATH)
    lines = (extension / "share/Slicer-5.12/KSTMixer.s4ext").read_text().splitlines()
    assert sum(f"-- {line}" in log.splitlines() for line in lines) == 2


def test_a_wheel_builds_the_same_archive_as_a_checkout(extension, tmp_path):
    run_process(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, PROJECT_DIRECTORY)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    for name in ("py.typed", "Resources/Models/pretrained.npz"):
        assert (tmp_path / "site/KSTMixerLib" / name).is_file()
    # With -S, the checkout's editable installation is not on sys.path.
    command = [sys.executable, "-S", "-m", "KSTMixerLib.cli", "package"]
    run_process(*command, "-o", tmp_path / "from wheel.zip", cwd=tmp_path / "site")
    from_checkout = extension.parents[1] / "KSTMixer.zip"
    assert (tmp_path / "from wheel.zip").read_bytes() == from_checkout.read_bytes()


def test_the_index_entry_has_the_fields_that_the_index_requires():
    entry = json.loads((PROJECT_DIRECTORY / "KSTMixer.json").read_text())
    assert {"$schema", "category", "scm_url"} <= entry.keys()


@pytest.mark.parametrize("variable", ["HOMEPAGE", "ICONURL", "SCREENSHOTURLS"])
def test_each_url_is_a_literal_that_is_set_together_with_the_repository_url(variable):
    text = (PROJECT_DIRECTORY / "CMakeLists.txt").read_text()
    (url,) = re.findall(rf'set\(EXTENSION_{variable} "([^"$]*)"\)', text)
    assert text.count(f"EXTENSION_{variable}") == 1
    is_published = json.loads((PROJECT_DIRECTORY / "KSTMixer.json").read_text())["scm_url"]
    assert url.startswith("https://") if is_published else url == ""


@pytest.mark.parametrize("options", [["-o", "a.tar"], ["-o", "a.zip", "--macos-revision", "0"]])
def test_an_invalid_name_or_revision_writes_nothing(options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["package", *options]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not list_files(tmp_path)
