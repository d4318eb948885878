"""Atomic file output, validation of input and output paths, and JSON parsing."""

import itertools
import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from KSTMixerLib.base.errors import KSTMixerError

_PARSE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffixes, that replaces `path` once it is written.

    A replaced file keeps its permissions. A symbolic link stays, and its target is replaced.
    """
    try:
        require_writable(path)
        target = resolve_links(path)
        temporary_path = target.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.exists():
                temporary_path.touch(0o600)  # The content of a private file is never public.
            yield temporary_path
            with temporary_path.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                copy_permissions(target, temporary_path)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise KSTMixerError(
            f"Cannot write {path}: {error.strerror or error}. Choose another output path."
        ) from error


def resolve_links(path: Path) -> Path:
    """Return the absolute path that writing to `path` would change; it need not exist."""
    return Path(os.path.realpath(path))  # Before Python 3.13, Path.resolve raises on a link loop.


def copy_permissions(source: Path, destination: Path) -> None:
    """Copy the owner, group, mode and access control list, as far as the file system allows."""
    status = source.stat()
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(destination, -1, status.st_gid)
            os.chown(destination, status.st_uid, -1)
    with suppress(OSError):  # FAT and some network file systems have no permissions.
        shutil.copystat(source, destination)
        os.utime(destination)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    write_chunks(path, [text])


def write_chunks(path: Path, chunks: Iterable[str]) -> None:
    """Write the concatenated `chunks` to `path` atomically, one at a time, as UTF-8."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.writelines(chunks)


def find_unused_path(make_path: Callable[[int], Path]) -> Path:
    """Return the first of `make_path(1)`, `make_path(2)` and so on that does not exist."""
    return next(path for path in map(make_path, itertools.count(1)) if not os.path.lexists(path))


def parse_json[T](content: str | bytes, convert: Callable[[Any], T], error_message: str) -> T:
    """Return `convert` applied to the JSON value in `content`.

    Raises KSTMixerError with `error_message` if the syntax is invalid, or if `convert` fails on a
    missing key, a wrong type or a wrong value. A KSTMixerError from `convert` propagates.
    """
    try:
        return convert(json.loads(content))
    except _PARSE_ERRORS as error:
        raise KSTMixerError(error_message) from error


def require_file(path: Path, kind: str, max_bytes: int) -> None:
    """Raise KSTMixerError unless `path` is a file of 1 to `max_bytes` bytes; `kind` names it."""
    if path.is_dir():
        raise KSTMixerError(f"{path} is a directory. Name the {kind} file itself.")
    if not path.is_file():
        raise KSTMixerError(f"There is no {kind} file at {path}. Check the path.")
    size = path.stat().st_size
    if size == 0:
        raise KSTMixerError(f"{path} is empty. Choose another {kind} file.")
    if size > max_bytes:
        raise KSTMixerError(
            f"{path} has {size / 1e6:,.0f} MB, and a {kind} file may have at most "
            f"{max_bytes / 1e6:,.0f} MB. Check that it is the right file."
        )


def require_writable(path: Path) -> None:
    """Raise KSTMixerError unless `path` is a writable regular file or can be created.

    Without this check, an atomic rename would replace a read-only file, a pipe or a device.
    """
    target = resolve_links(path)
    directory = next(filter(Path.exists, target.parents), target.parent)
    if path.is_dir():
        raise KSTMixerError(f"{path} is a directory. Name a file to write.")
    if target.is_symlink():
        raise KSTMixerError(f"{path} is a loop of symbolic links. Choose another output path.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise KSTMixerError(
            f"Cannot write {path}: it is read-only, or not a regular file. Choose another name."
        )
    if not directory.is_dir() or not os.access(directory, os.W_OK | os.X_OK):
        raise KSTMixerError(
            f"Cannot write {path}: {directory} is not a writable directory. "
            "Choose another output path."
        )


def require_suffix(path: Path, suffix: str) -> None:
    """Raise KSTMixerError unless `path` ends in the lowercase `suffix`, in any letter case."""
    if not path.name.lower().endswith(suffix):
        raise KSTMixerError(f"{path} does not end in {suffix}. Choose a name that does.")
