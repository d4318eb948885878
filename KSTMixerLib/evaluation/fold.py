"""One fold: trains without a run, then estimates that run under each protocol and replay."""

import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import ProgressCallback, make_subrange_callback
from KSTMixerLib.evaluation.dataset import EvaluationDataset
from KSTMixerLib.evaluation.methods import Method
from KSTMixerLib.evaluation.replays import generate_replays
from KSTMixerLib.evaluation.statistics import compute_nanmean
from KSTMixerLib.evaluation.tip_error import transfer_arcs
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.pretrained.pretrained_model import Model
from KSTMixerLib.navigation.estimator import Estimator, estimate_recording
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.training.runs import Run

_TRAINING_FRACTION = 0.9
_TIMED_FRAMES = 50


@dataclass(frozen=True)
class Fold:
    method: Method
    seed: int
    held_out: int
    """The index of a run in the dataset."""


@dataclass(frozen=True, eq=False)
class FoldEstimates:
    """The part of a held-out run's estimates that is scored."""

    markers: Floats
    """(T, M, 3)."""
    radii_mm: Floats
    """(T, M); NaN for a method that has none."""
    ok: Bools
    """(T,)."""
    tip_arcs_mm: Floats
    """(T,) along the run's own rest centerline."""

    @classmethod
    def from_model(cls, model: Model, recording: Recording, run: Run) -> Self:
        estimates = estimate_recording(model, recording)
        ok = np.array([status == Status.OK for status in estimates.statuses])
        tip_arcs = transfer_arcs(run.colon, estimates.tip_arcs_mm, model.colon)
        return cls(estimates.markers, estimates.radii_mm, ok, tip_arcs)


@dataclass(frozen=True, eq=False)
class FoldResult:
    paper: FoldEstimates
    rest_known: FoldEstimates
    replay_med_mm: dict[str, float]
    """Under the paper's protocol, by the replay's label."""
    training_s: float
    estimate_ms: float


def run_fold(dataset: EvaluationDataset, fold: Fold, progress: ProgressCallback) -> FoldResult:
    recording, run = dataset.recordings[fold.held_out], dataset.runs[fold.held_out]
    progress(0.0, "Training")
    started_s = time.perf_counter()
    training = dataset.get_training_recordings(fold.held_out)
    model = fold.method.fit(
        training, fold.seed, make_subrange_callback(progress, 0.0, _TRAINING_FRACTION)
    )
    training_s = time.perf_counter() - started_s

    progress(_TRAINING_FRACTION, "Scoring")
    paper = FoldEstimates.from_model(model, recording, run)
    # Frames without an estimate are not scored, so a method must not omit any.
    if not np.isfinite(paper.markers[run.track.present.any(axis=1)]).all():
        raise KSTMixerError(
            f"{fold.method.label} gave no finite estimate for some frames of {run.name}. "
            "Correct the method, or leave it out."
        )
    replay_med_mm = {}
    for replay in generate_replays(run.track):
        markers = Estimator(model).process(replay.track).markers[replay.rows]
        replay_med_mm[replay.label] = compute_nanmean(compute_norms(markers - run.markers))
    rest_known = FoldEstimates.from_model(model.adapt_to_rest_shape(run.colon), recording, run)
    return FoldResult(
        paper, rest_known, replay_med_mm, training_s, _measure_estimate_ms(model, run.track)
    )


def _measure_estimate_ms(model: Model, track: ScopeTrack) -> float:
    """Return the median time in milliseconds to estimate one frame, as in live tracking."""
    estimator, durations_s = Estimator(model), []
    for frame in range(min(len(track), _TIMED_FRAMES)):
        single = track[frame : frame + 1]
        started_s = time.perf_counter()
        estimator.process(single)
        durations_s.append(time.perf_counter() - started_s)
    return 1000 * float(np.median(durations_s))
