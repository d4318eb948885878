"""The software versions and the platform of an evaluation."""

import hashlib
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import KSTMixerLib
from KSTMixerLib.model.pretrained.weights import WEIGHTS_PATH

_LIBRARIES = ("numpy", "scipy", "tensorflow", "tensorflow-cpu", "keras", "scikit-learn")
_HASHED_PACKAGES = ("geometry", "model", "navigation", "training", "evaluation")


@cache
def get_package_versions() -> dict[str, str]:
    versions = {
        "kstmixer": KSTMixerLib.__version__,
        "kstmixer_source": _compute_source_hash(),
        "python": platform.python_version(),
    }
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def describe_machine() -> str:
    return f"{platform.system()} {platform.machine()}"


def _compute_source_hash() -> str:
    """Return a hash of the bundled weights and of the source code that affects results."""
    root, digest = Path(KSTMixerLib.__file__).parent, hashlib.sha256(WEIGHTS_PATH.read_bytes())
    for package in _HASHED_PACKAGES:
        for path in sorted((root / package).rglob("*.py"), key=Path.as_posix):
            if path.parent.name != "report":
                digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]
