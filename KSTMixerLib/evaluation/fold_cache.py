"""Caches finished folds on disk, so that an interrupted evaluation resumes."""

import hashlib
import io
import json
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np

from KSTMixerLib.base.files import write_atomically
from KSTMixerLib.evaluation.dataset import EvaluationDataset
from KSTMixerLib.evaluation.fold import Fold, FoldEstimates, FoldResult
from KSTMixerLib.evaluation.provenance import get_package_versions

_PROTOCOLS = ("paper", "rest_known")


class FoldCache:
    """Names each file by a hash of all its inputs, so that a stale result is never loaded."""

    def __init__(self, directory: Path, dataset: EvaluationDataset) -> None:
        self._directory, self._context = directory, [dataset.hashes, get_package_versions()]
        directory.mkdir(parents=True, exist_ok=True)

    def load_result(self, fold: Fold) -> FoldResult | None:
        """Return the cached result; None if its file is missing or damaged."""
        try:
            stored = np.load(io.BytesIO(self._get_path(fold).read_bytes()), allow_pickle=False)
            estimates = {
                protocol: FoldEstimates(
                    *(stored[f"{protocol}.{column.name}"] for column in fields(FoldEstimates))
                )
                for protocol in _PROTOCOLS
            }
            return FoldResult(**(estimates | json.loads(stored["scalars"].item())))
        except (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile):
            return None

    def save_result(self, fold: Fold, result: FoldResult) -> None:
        if fold.method.recipe is None:
            return
        scalars = dict(vars(result))
        arrays = {
            f"{protocol}.{name}": values
            for protocol in _PROTOCOLS
            for name, values in vars(scalars.pop(protocol)).items()
        }
        with write_atomically(self._get_path(fold)) as temporary_path:
            np.savez(temporary_path, scalars=json.dumps(scalars), **arrays)

    def _get_path(self, fold: Fold) -> Path:
        key = [*self._context, fold.method.name, fold.method.recipe, fold.seed, fold.held_out]
        return self._directory / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.npz"
