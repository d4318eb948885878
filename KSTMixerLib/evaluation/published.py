"""The results in Tables 1 and 2 of Oda et al. (arXiv:2302.00899), and their runs' fingerprints."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.training.runs import Run


@dataclass(frozen=True)
class PublishedResult:
    label: str
    med_mm: float
    sd_mm: float
    estimate_ms: float


_RESULTS = [
    PublishedResult("KST-Mixer", 11.92, 1.75, 7.3),
    PublishedResult("SEN", 12.58, 2.08, 2.9),
    PublishedResult("Regression forests", 13.08, 1.55, 8.9),
]
_RUN_FINGERPRINTS = {
    *("aa4c624a6bda", "97ab175e9906", "3aaf70643f57", "42363c245e08"),
    *("b3679868ab6c", "65258f37a705", "0f0359f3c5f7", "b192d8ce1d2a"),
}


def get_published_results(runs: Sequence[Run]) -> list[PublishedResult]:
    """Return the paper's results if `runs` are exactly its eight runs, and else an empty list."""
    return _RESULTS if {compute_fingerprint(run)[:12] for run in runs} == _RUN_FINGERPRINTS else []


def compute_fingerprint(run: Run) -> str:
    """Return a hash of the tip's path, rounded to 5 mm so that file conversion preserves it.

    Another registration changes the hash, and such runs are not comparable with the paper's.
    """
    tips = np.nan_to_num(run.track.positions[:, 0])
    return hashlib.sha256(np.round(tips / 5).astype(np.int64).tobytes()).hexdigest()
