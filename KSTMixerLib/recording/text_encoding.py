"""The encoding of users' text files."""

from pathlib import Path

from charset_normalizer import from_path

from KSTMixerLib.base.errors import KSTMixerError

# Without this list, a few accents among numbers are often assigned to another code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# The whole file must decode, but only its start is scored, so that unusual characters in an event
# never count against UTF-8.
_SCORED_BYTES = 24


def detect_encoding(path: Path) -> str:
    """Return the codec name for opening `path`. The codec removes a byte order mark."""
    match = from_path(
        path,
        steps=1,
        chunk_size=_SCORED_BYTES,
        threshold=float("inf"),
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise KSTMixerError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as text in UTF-8."
        )
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding
