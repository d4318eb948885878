"""The zip file that Extensions Manager installs, built from a checkout or an installed wheel."""

import json
import zipfile
from pathlib import Path, PurePosixPath

import KSTMixerLib
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_suffix, write_atomically
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.base.resources import get_resource_path

SLICER_VERSIONS = ("5.10", "5.12")
_LIBRARY_DIRECTORY = Path(KSTMixerLib.__file__).resolve().parent
_PROJECT_DIRECTORY = get_resource_path().parent
# CMakeLists.txt excludes the same. In a wheel, the library's directory also holds KSTMixer/.
_EXCLUDED_PREFIXES = ("extension/", "standalone/", "cli/demo.py", "KSTMixer/")


def package_extension(
    output: Path, macos_revision: int | None = None, *, force: bool = False
) -> str:
    """Check the arguments, write the archive, and return the installation instructions."""
    require_suffix(output, ".zip")
    check_output_path(output, OutputKind.ARCHIVE, force=force)
    if macos_revision is not None and macos_revision <= 0:
        raise KSTMixerError(f"--macos-revision is {macos_revision}. Give slicer.app.revision.")
    write_archive(output, macos_revision)
    systems = f"macOS, revision {macos_revision}" if macos_revision else "Windows and Linux"
    return (
        f"Wrote {output} for Slicer {' and '.join(SLICER_VERSIONS)} on {systems}.\n"
        'In Slicer, open Extensions Manager, choose "Install from file", and restart.'
    )


def write_archive(path: Path, macos_revision: int | None = None) -> None:
    """Write the archive for Windows and Linux, or for the macOS build `macos_revision`."""
    root = PurePosixPath(f"KSTMixer-{KSTMixerLib.__version__}")
    if macos_revision is not None:
        root /= f"Slicer.app/Contents/Extensions-{macos_revision}/KSTMixer"
    shared_files = {
        "KSTMixer.s4ext": _format_extension_description().encode(),
        "KSTMixer/LICENSE": (_PROJECT_DIRECTORY / "LICENSE").read_bytes(),
    }
    module_files = {name: source.read_bytes() for name, source in _list_module_files().items()}
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        for version in SLICER_VERSIONS:
            for directory, files in (
                (f"share/Slicer-{version}", shared_files),
                (f"lib/Slicer-{version}/qt-scripted-modules", module_files),
            ):
                for name, content in files.items():
                    entry = zipfile.ZipInfo(str(root / directory / name))
                    entry.external_attr = 0o100644 << 16  # A regular, world-readable file.
                    archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def _list_module_files() -> dict[str, Path]:
    """Return each source file by its path in Slicer's directory of scripted modules."""
    files = {"KSTMixer.py": _PROJECT_DIRECTORY / "KSTMixer" / "KSTMixer.py"}
    for prefix, directory, pattern in (
        ("KSTMixerLib", _LIBRARY_DIRECTORY, "*.py"),
        ("Resources", get_resource_path(), "*"),
    ):
        for path in sorted(directory.rglob(pattern)):
            name = path.relative_to(directory).as_posix()
            if path.is_file() and not name.startswith(_EXCLUDED_PREFIXES):
                files[f"{prefix}/{name}"] = path
    return files


def _format_extension_description() -> str:
    """Return the content of the .s4ext file, which Extensions Manager displays."""
    index_entry = json.loads((_PROJECT_DIRECTORY / "KSTMixer.json").read_text(encoding="utf-8"))
    fields = {
        "scm": "git",
        "scmurl": index_entry["scm_url"],
        "scmrevision": KSTMixerLib.__version__,
        "depends": "NA",
        "homepage": index_entry["scm_url"].removesuffix(".git"),
        "contributors": "The KSTMixer contributors",
        "category": index_entry["category"],
        "description": KSTMixerLib.__doc__,
        "enabled": "1",
    }
    return "".join(f"{key} {value}\n" for key, value in fields.items() if value)
