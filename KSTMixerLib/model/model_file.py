"""Loads and saves model files, which hold no pickle. docs/file-formats.md has their layout."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file, write_atomically
from KSTMixerLib.model.model_archive import MAX_MODEL_BYTES, Archive, parse_value
from KSTMixerLib.model.pretrained.model_format import (
    parse_pretrained_model,
    serialize_pretrained_model,
)
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.model.shape_model_format import parse_shape_model, serialize_shape_model

FORMAT_VERSION = 2
MODEL_SUFFIX = ".kstm"
_PARSE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError, TokenError),
    *(LookupError, ValueError, TypeError, AttributeError, OverflowError, KSTMixerError),
)


def save_model(model: Model, path: str | Path) -> None:
    """Write a model file atomically.

    Args:
        model: From `train_model`, `load_pretrained_model` or `load_model`. The file holds its rest
            shape in millimeters RAS, its sensor layout, its network's weights and any correction.
        path: The file to write, conventionally `*.kstm`. An existing file is replaced.

    Raises:
        KSTMixerError: If `path` is not writable, the file would exceed 200 MB, or the model's
            network is not a KST-Mixer.
    """
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(serialize_model(model))


def load_model(path: str | Path) -> Model:
    """Read a model file.

    Args:
        path: A file that `save_model` or `kstmixer train` of this or an earlier release wrote.

    Returns:
        A `PretrainedModel`, or a `ShapeModel` for a version 1 file. Its `colon` is the rest shape
        in millimeters RAS. `predict` and `Estimator` take either.

    Raises:
        KSTMixerError: If the file is unreadable, damaged, over 200 MB or of a newer format.
    """
    path = Path(path)
    require_file(path, "model", MAX_MODEL_BYTES)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise KSTMixerError(
            f"Cannot read {path}: {error.strerror}. Check its permissions."
        ) from error
    return deserialize_model(content, path.name)


def is_model_file(path: Path) -> bool:
    return path.suffix.lower() == MODEL_SUFFIX or zipfile.is_zipfile(path)


def serialize_model(model: Model) -> bytes:
    """Return the file content of `model`: version 2, or version 1 for a `ShapeModel`."""
    if isinstance(model, PretrainedModel):
        content = serialize_pretrained_model(model)
    else:
        content = serialize_shape_model(model)
    if len(content) > MAX_MODEL_BYTES:
        raise KSTMixerError(
            f"The model is too large: {len(content):,} bytes, and the limit is "
            f"{MAX_MODEL_BYTES:,}. Use fewer sensors or markers."
        )
    return content


def deserialize_model(content: bytes, name: str) -> Model:
    """Return the model in the file content `content`; error messages call it `name`."""
    try:
        archive = Archive(content)
        description = archive.read_description()
        version = parse_value(description["format_version"], int)
        if version <= FORMAT_VERSION:
            parse_model = parse_pretrained_model if version == 2 else parse_shape_model
            return parse_model(description, archive)
    except _PARSE_ERRORS as error:
        cause = " ".join(str(error).split())[:100]
        raise KSTMixerError(
            f"{name} is damaged or not a KSTMixer model ({cause}). Copy or train it again."
        ) from error
    raise KSTMixerError(f"{name} was saved by a newer KSTMixer. Update KSTMixer.")
