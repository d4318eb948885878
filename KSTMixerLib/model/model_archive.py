"""The container of all model file versions: a zip of `model.json` and float32 NumPy arrays.

Stored keys are written out explicitly, so that renaming a field cannot change a user's file.
"""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib import format as npy

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.model.shape_model import Provenance

MAX_MODEL_BYTES = 200_000_000
MAX_BLOCKS = 100
MAX_CHANNELS = 1024
_MAX_DESCRIPTION_BYTES = 2_000_000
_DESCRIPTION = "model.json"
_NPY_VERSION = (1, 0)
_FLOAT = np.dtype("<f4")
_MAX_ABS_VALUE = 1e7


def pack_archive(description: Mapping[str, Any], arrays: Mapping[str, Floats]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # A ZipInfo has a fixed date, so the same training gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description))
        for name, values in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                npy.write_array(member, np.ascontiguousarray(values, _FLOAT), _NPY_VERSION)
    return content.getvalue()


class Archive:
    """Reads a model file's members, and allocates at most each member's actual size."""

    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        members = self._zip.infolist()
        if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
            raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES:,} bytes")
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise ValueError("its compression method is unsupported")

    def read_description(self) -> Any:
        return json.loads(self._read_member(_DESCRIPTION, _MAX_DESCRIPTION_BYTES))

    def read_array(self, name: str, shape: tuple[int, ...]) -> Floats:
        """Return the array `name`, which must have `shape`; -1 there matches any length."""
        member = io.BytesIO(self._read_member(f"{name}.npy", MAX_MODEL_BYTES))
        if npy.read_magic(member) != _NPY_VERSION:
            raise ValueError(f"{name} has an unsupported .npy version")
        stored_shape, is_fortran_order, dtype = npy.read_array_header_1_0(member)
        values = np.frombuffer(member.read(), _FLOAT).reshape(
            shape, order="F" if is_fortran_order else "C"
        )
        if (values.shape, _FLOAT) != (stored_shape, dtype):
            raise ValueError(f"{name} has the wrong shape or type")
        if not (np.abs(values) < _MAX_ABS_VALUE).all():
            raise ValueError(f"{name} has values that are NaN or too large")
        return values.copy()

    def _read_member(self, name: str, max_bytes: int) -> bytes:
        size = self._zip.getinfo(name).file_size
        if size > max_bytes:
            raise ValueError(f"{name} is too large")
        with self._zip.open(name) as member:
            return member.read(size)


def serialize_provenance(provenance: Provenance) -> dict[str, Any]:
    return {
        "preset": provenance.preset,
        "seed": provenance.seed,
        "real_runs": provenance.real_runs,
        "simulated_runs": provenance.simulated_runs,
        "frames": provenance.frames,
        "kstmixer_version": provenance.kstmixer_version,
    }


def parse_provenance(stored: dict[str, Any]) -> Provenance:
    return Provenance(
        preset=parse_value(stored["preset"], str),
        seed=parse_value(stored["seed"], int),
        real_runs=parse_list(stored["real_runs"], str),
        simulated_runs=parse_value(stored["simulated_runs"], int),
        frames=parse_value(stored["frames"], int),
        kstmixer_version=parse_value(stored["kstmixer_version"], str),
    )


def parse_list(values: Any, item_type: type) -> tuple[Any, ...]:
    return tuple(parse_value(value, item_type) for value in parse_value(values, list))


def parse_value(value: Any, expected_type: type) -> Any:
    """Return the JSON `value` if it is of `expected_type`; a number must be finite and >= 0."""
    if type(value) is int and expected_type is float:
        value = float(value)
    if type(value) is not expected_type or (
        isinstance(value, int | float) and not 0 <= value < math.inf
    ):
        raise ValueError(f"model.json has {value!r:.20} for a {expected_type.__name__}")
    return value
