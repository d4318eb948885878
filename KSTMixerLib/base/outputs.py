"""The overwrite policy: an output replaces only a KSTMixer-derived file of the same kind."""

import os
import re
import zlib
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_writable, write_atomically

_SAMPLE_BYTES = 65_536


class OutputKind(Enum):
    """The type of an output file. The value is its name in messages."""

    ESTIMATES = "estimates"
    MODEL = "a model"
    CURVE = "a centerline"
    SURFACE = "a colon surface"
    MARKER_TABLE = "a marker table"
    IMAGE = "an image"
    ANIMATION = "an animation"
    REPORT = "an evaluation report"
    ARCHIVE = "an extension archive"
    RECORDING = "a recording"
    VOLUME = "a volume"


class OutputExistsError(KSTMixerError):
    """The output path holds a file that only `force=True` may replace."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Choose another output path, or add --force to replace it.")
        self.cause = cause
        """The message without the remedy, for callers that have no --force option."""


# Patterns for a file's first and last _SAMPLE_BYTES. They match KSTMixer's exact formatting, so a
# file that another program wrote or saved again is not recognized. Recordings and volumes have no
# pattern, because they may be measurements.
_SIGNATURES = {
    OutputKind.ESTIMATES: (rb"# KSTMixer \S+ estimates format \d+[ \w]*\n", b""),
    OutputKind.MODEL: (rb"PK\x03\x04.{26}model\.json", b""),
    OutputKind.CURVE: (rb'\{\n "@schema"', rb'"name": "KSTMixer"'),
    OutputKind.SURFACE: (rb'(<\?xml[^>]*>\s*)?<VTKFile.*"DistanceFromAnus" format="binary"', b""),
    OutputKind.MARKER_TABLE: (
        rb"time_s(,m\d+_[ras])+\n(-?\d+\.\d{6}(,(-?\d+\.\d{4})?)+\n)",
        b"",
    ),
    OutputKind.IMAGE: (rb"\x89PNG", rb"tEXtSoftware\x00KSTMixer"),
    OutputKind.ANIMATION: (rb"GIF8", rb"\x21\xfe\x08KSTMixer\x00;\Z"),
    OutputKind.REPORT: (
        rb'\{\n "format_version": \d+,\n.*"methods"|protocol,method,(seed,run_number|simulated),'
        rb"|% Needs \\usepackage\{booktabs,graphicx\}\.\n|<!doctype html>.*<title>KSTMixer ",
        b"",
    ),
    OutputKind.ARCHIVE: (rb"PK\x03\x04.{26}KSTMixer-[^/]+/", rb"KSTMixer/LICENSE|qt-scripted-mod"),
}


def check_output_path(
    path: Path, kind: OutputKind, inputs: Iterable[Path | None] = (), *, force: bool = False
) -> None:
    """Raise KSTMixerError unless an output of `kind` may be written to `path`.

    Call it before the computation. A missing or empty file, and a derived file of the same `kind`,
    are accepted. Any other file raises OutputExistsError unless `force` is set. A path that is not
    writable, or is one of `inputs`, is rejected even then. A symbolic link is followed.
    """
    require_writable(path)
    if not path.exists():
        return
    if any(source and source.exists() and path.samefile(source) for source in inputs):
        raise KSTMixerError(f"{path} is also an input. Choose another output path.")
    if force or not path.stat().st_size:
        return
    existing_kind = detect_output_kind(path)
    if existing_kind is kind:
        return
    if existing_kind is not None:
        raise OutputExistsError(f"{path} holds {existing_kind.value}, not {kind.value}.")
    raise OutputExistsError(f"{path} already exists, and may be a recording or other source data.")


def detect_output_kind(path: Path) -> OutputKind | None:
    """Return the kind of a file that KSTMixer derived, or None for any other or unreadable file."""
    try:
        with path.open("rb") as file:
            head = file.read(_SAMPLE_BYTES)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _SAMPLE_BYTES))
            tail = file.read()
    except OSError:
        return None
    for kind, (head_pattern, tail_pattern) in _SIGNATURES.items():
        if re.match(head_pattern, head, re.DOTALL) and re.search(tail_pattern, tail):
            return kind
    return None


def tag_image(path: Path) -> None:
    """Name KSTMixer as the software of the PNG or GIF file that was just written to `path`.

    The tag distinguishes it from a camera's image, so that the next output may replace it.
    """
    content = path.read_bytes()
    if content.startswith(b"GIF8"):
        tag, trailer_size = b"\x21\xfe\x08KSTMixer\x00", 1  # A comment extension.
    else:
        text = b"Software\x00KSTMixer"
        chunk = b"tEXt" + text
        tag, trailer_size = len(text).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4), 12
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content[:-trailer_size] + tag + content[-trailer_size:])
