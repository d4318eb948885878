"""Paths of the bundled icons, .ui files, PLUS configurations and network weights."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


def get_resource_path(*parts: str) -> Path:
    """Return a path under Resources, which is inside the package only in a wheel."""
    wheel_directory = _PACKAGE_DIRECTORY / "Resources"
    return (
        wheel_directory if wheel_directory.is_dir() else _PACKAGE_DIRECTORY.parent / "Resources"
    ).joinpath(*parts)
