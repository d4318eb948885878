"""Training windows, built by the same code as in live tracking."""

from collections.abc import Iterator, Sequence

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.model.windows import find_window_rows, gather_windows
from KSTMixerLib.training.runs import Run, find_labeled_frames, find_plausible_frames
from KSTMixerLib.training.samples import compute_balancing_weights


class Examples:
    """A dataset with one window for each plausible frame that has at least one marker."""

    def __init__(self, model: ShapeModel, runs: Sequence[Run]) -> None:
        encoder, lookup = model.encoder, model.lookup
        features, targets, rows, first_row = [], [], [], 0
        for run in runs:
            is_plausible = find_plausible_frames(run, model.colon, model.spacings_mm)
            frames = np.flatnonzero(is_plausible & find_labeled_frames(run.track, run.markers))
            insertion = model.insertion_estimator.estimate_insertion(run.track)
            features.append(encoder.encode_features(run.track, insertion, lookup))
            lookup_markers = lookup.interpolate_markers(insertion.lengths_mm[frames])
            targets.append(encoder.encode_targets(run.markers[frames], lookup_markers))
            run_rows = find_window_rows(run.track.times_s, frames)
            padding_row = first_row if encoder.padding is None else -1
            rows.append(np.where(run_rows < 0, padding_row, run_rows + first_row))
            first_row += len(run.track)
        self._features, self._targets = np.concatenate(features), np.concatenate(targets)
        self._rows, self._padding = np.concatenate(rows), encoder.padding
        self._simulated = np.repeat([run.simulated for run in runs], list(map(len, rows)))

    def __len__(self) -> int:
        return len(self._rows)

    def plain(self) -> tuple[Floats, Floats]:
        """Return all windows (B, WINDOW_FRAMES, F) and targets (B, M, 3), NaN where missing."""
        return self._get_batch(np.arange(len(self)))

    def iterate_batches(
        self, batch_size: int, random: np.random.Generator
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield shuffled batches indefinitely. Real examples repeat to outweigh simulated ones."""
        repeats = np.round(compute_balancing_weights(self._simulated)).astype(int)
        epoch, queue = np.repeat(np.arange(len(self)), repeats), np.empty(0, dtype=int)
        while True:
            while len(queue) < batch_size:
                queue = np.concatenate([queue, random.permutation(epoch)])
            yield self._get_batch(queue[:batch_size])
            queue = queue[batch_size:]

    def _get_batch(self, indices: Ints) -> tuple[Floats, Floats]:
        windows = gather_windows(self._features, self._rows[indices], self._padding)
        return windows, self._targets[indices]
