"""The validated recordings of one evaluation."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.training.runs import Run, checked_runs


@dataclass(frozen=True, eq=False)
class EvaluationDataset:
    recordings: tuple[Recording, ...]
    runs: tuple[Run, ...]
    hashes: tuple[str, ...]
    """SHA-256 of each run's inputs to training and scoring."""
    scored: tuple[int, ...]
    """The indices of the runs to hold out: the real ones, or all if all are simulated."""

    @classmethod
    def from_recordings(cls, recordings: Sequence[Recording]) -> Self:
        """Return the dataset sorted by name, so that the given order has no effect."""
        ordered = tuple(sorted(recordings, key=lambda recording: _make_sort_key(recording.name)))
        runs = tuple(checked_runs(ordered))
        if len(runs) < 2:
            raise KSTMixerError("Leaving one run out takes at least two runs. Give more of them.")
        real = tuple(index for index, run in enumerate(runs) if not run.simulated)
        scored = real or tuple(range(len(runs)))
        _check_markers_remain(runs, scored)
        return cls(ordered, runs, tuple(map(_compute_data_hash, ordered, runs)), scored)

    def get_training_recordings(self, held_out: int) -> tuple[Recording, ...]:
        return self.recordings[:held_out] + self.recordings[held_out + 1 :]


def _make_sort_key(name: str) -> str:
    """Return `name` with zero-padded numbers, so that run 2 sorts before run 11."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _check_markers_remain(runs: Sequence[Run], scored: Sequence[int]) -> None:
    is_seen = np.array([~np.isnan(run.markers[..., 0]).all(axis=0) for run in runs])
    for index in scored:
        missing = np.flatnonzero(is_seen.sum(axis=0) == is_seen[index])
        if len(missing):
            raise KSTMixerError(
                f"Without {runs[index].name}, no run shows marker {missing[0] + 1}. "
                "Add a run that shows it, or remove it from the colon."
            )


def _compute_data_hash(recording: Recording, run: Run) -> str:
    header, track = recording.header, run.track
    metadata = [
        run.colon.to_json(),
        run.simulated,
        header.sensors.tip_offset_mm,
        header.spacings_mm,
    ]
    digest = hashlib.sha256(json.dumps(metadata).encode())
    for values in (track.times_s, track.positions, track.directions, run.markers):
        # Rounded, and with one bit pattern for NaN and for zero, so that the hash is portable.
        digest.update((np.nan_to_num(np.round(values, 6), nan=np.inf) + 0.0).tobytes())
    return digest.hexdigest()
