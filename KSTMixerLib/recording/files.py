"""Reading and writing of recordings in the format that the suffix selects."""

from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file, write_chunks
from KSTMixerLib.recording.formats.csv_reader import read_csv
from KSTMixerLib.recording.formats.csv_writer import format_recording
from KSTMixerLib.recording.formats.dat_file import read_dat
from KSTMixerLib.recording.formats.plus_reader import read_plus
from KSTMixerLib.recording.formats.plus_writer import format_metaimage, format_nrrd
from KSTMixerLib.recording.limits import MAX_TEXT_BYTES
from KSTMixerLib.recording.recording import Recording

_MAX_DAT_BYTES = 200_000_000
_MAX_BYTES_WITH_IMAGES = 10**12
_READERS = {
    ".csv": (read_csv, MAX_TEXT_BYTES),
    ".tsv": (read_csv, MAX_TEXT_BYTES),
    ".txt": (read_csv, MAX_TEXT_BYTES),
    ".dat": (read_dat, _MAX_DAT_BYTES),
    ".mha": (read_plus, _MAX_BYTES_WITH_IMAGES),
    ".mhd": (read_plus, _MAX_BYTES_WITH_IMAGES),
    ".nhdr": (read_plus, _MAX_BYTES_WITH_IMAGES),
    ".nrrd": (read_plus, _MAX_BYTES_WITH_IMAGES),
}
_WRITERS = {".csv": format_recording, ".mha": format_metaimage, ".nrrd": format_nrrd}


def read_recording(path: str | Path) -> Recording:
    """Read a recording in the format that the suffix of `path` selects.

    Args:
        path: A table (.csv, .tsv, .txt), a PLUS sequence file (.mha, .mhd, .nrrd, .nhdr) or one
            of the paper's runs (.dat).

    Returns:
        The recording, with times (T,) in seconds and poses (T, K, 4, 4) in millimeters, before
        registration. Its `name` is the file's name.

    Raises:
        KSTMixerError: If the file is missing, unreadable, too large, malformed or ambiguous.
    """
    path = Path(path)
    read, max_bytes = _READERS.get(path.suffix.lower(), (None, _MAX_BYTES_WITH_IMAGES))
    require_file(path, "recording", max_bytes)
    if read is None:
        raise KSTMixerError(
            f"{path} is not a recording in a supported format. Save it as .csv, or choose a .dat, "
            ".mha or .nrrd file."
        )
    try:
        return read(path)
    except MemoryError:
        raise KSTMixerError(
            f"There is not enough memory to read {path}. Close other programs, or split the file."
        ) from None
    except OSError as error:
        raise KSTMixerError(
            f"Cannot read {path}: {error.strerror or error}. Check its permissions."
        ) from error


def write_recording(recording: Recording, path: str | Path) -> None:
    """Write a recording atomically, replacing any file at `path`.

    Args:
        recording: The recording. Positions are rounded to 0.0001 mm, and times to 1 microsecond.
        path: The output file, ending in .csv, .igs.mha or .igs.nrrd. Missing parent directories
            are created.

    Raises:
        KSTMixerError: If the suffix is unsupported or the file cannot be written. An existing
            file is then unchanged.
    """
    path = Path(path)
    format_chunks = _WRITERS.get(path.suffix.lower())
    if format_chunks is None:
        raise KSTMixerError(
            f"Cannot write a recording as {path.name}. End the name in .csv, .igs.mha or .igs.nrrd."
        )
    write_chunks(path, format_chunks(recording))
