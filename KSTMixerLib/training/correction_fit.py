"""Fits a phantom correction to runs with ground truth, with NumPy and SciPy only.

A correction is a convex combination of three estimators, weighted on held-out runs:

0. the prior: the pretrained network, or the model that is fine-tuned;
1. a table of the true markers by insertion length;
2. the network's displacement plus a table of its residuals.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.progress import ProgressCallback, make_subrange_callback
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.lookup import RestResponse, count_lookup_rows, interpolate_rows
from KSTMixerLib.model.pretrained.correction import CorrectionTable, PhantomCorrection
from KSTMixerLib.model.pretrained.predictor import PretrainedPredictor
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.training.runs import Run, find_labeled_frames, find_plausible_frames
from KSTMixerLib.training.samples import (
    LengthSmoother,
    Samples,
    fit_rest_response,
    make_prior_gains,
)

COVERAGE = 0.9
_MAX_FOLDS = 8
_MAX_SAMPLES_PER_RUN = 200
_BATCH_FRAMES = 64
_WEIGHT_GRID = np.array([(10 - i - j, i, j) for i in range(11) for j in range(11 - i)]) / 10
_UNVALIDATED_WEIGHTS = np.array([0.5, 0.0, 0.5])
_FULL_SUPPORT = 0.2
"""Where the runs weigh less than this in total, the tables fade into the prior."""
_FADE_MARGIN_MM = 120.0
_RADIUS_BANDWIDTH_MM = 80.0
_POOLED_FRACTION = 0.3
_NETWORK_PROGRESS = 0.7


@dataclass(frozen=True, eq=False)
class NetworkRun:
    """T labeled frames of a run, with the uncorrected network's estimates at the M markers."""

    run: Run
    rest_markers: Floats
    """(M, 3) of the colon that the network was given."""
    lengths_mm: Floats
    """(T,) insertion lengths."""
    displacements: Floats
    """(T, M, 3)."""
    radii_mm: Floats
    """(T, M)."""
    markers: Floats
    """(T, M, 3) ground truth; NaN where one is missing."""

    def compute_errors(self, table: CorrectionTable) -> Floats:
        """Return the error vectors (T, M, 3) of the markers that `table` estimates."""
        markers = table.response.compute_lookup_markers(self.rest_markers)
        gains = interpolate_rows(table.network_gains, self.lengths_mm)[..., None]
        estimates = interpolate_rows(markers, self.lengths_mm) + gains * self.displacements
        return estimates - self.markers


def fit_correction(
    model: PretrainedModel, runs: Sequence[Run], start: Model | None, progress: ProgressCallback
) -> PhantomCorrection:
    """Return the correction of the uncorrected `model` for `runs`, with `start` as its prior."""
    colon, network_progress = model.colon, make_subrange_callback(progress, 0, _NETWORK_PROGRESS)
    on_common_colon, on_own_colon = [], []
    for index, run in enumerate(runs):
        network_progress(index / len(runs), "Running the pretrained network")
        on_common_colon.append(run_network(model, run))
        if run.colon.to_json() == colon.to_json():
            on_own_colon.append(on_common_colon[-1])
        else:
            on_own_colon.append(run_network(replace(model, colon=run.colon), run))

    max_length_mm = max(float(each.lengths_mm.max()) for each in on_common_colon + on_own_colon)
    prior, rest_prior = _make_priors(start, colon, max_length_mm + _FADE_MARGIN_MM)
    progress(_NETWORK_PROGRESS, "Fitting the correction")
    table = rest_table = _fit_table(on_own_colon, colon, rest_prior)
    if on_own_colon != on_common_colon:
        progress((1 + _NETWORK_PROGRESS) / 2, "Fitting the correction")
        is_mean_colon = not colon.traced and (start is None or start.colon is not colon)
        table = _fit_table(on_common_colon, colon, prior, is_mean_colon)
    return PhantomCorrection(table, rest_table, simulated=all(run.simulated for run in runs))


def run_network(model: PretrainedModel, run: Run) -> NetworkRun:
    """Return the estimates of `model` for at most `_MAX_SAMPLES_PER_RUN` frames of `run`."""
    track = run.track
    is_plausible = find_plausible_frames(run, model.colon, model.spacings_mm or ())
    predictor = PretrainedPredictor(model, track.positions.shape[1], track.tip_offset_mm)
    starts = range(0, len(track), _BATCH_FRAMES)
    batches = (predictor.predict(track[start : start + _BATCH_FRAMES]) for start in starts)
    columns = zip(
        *((each.insertion_mm, each.markers, each.radii_mm) for each in batches), strict=True
    )
    frames = np.flatnonzero(is_plausible & find_labeled_frames(track, run.markers))
    # Subsampling must keep a frame for each marker, however rarely it is seen.
    first_seen = frames[np.isnan(run.markers[frames, :, 0]).argmin(axis=0)]
    frames = np.union1d(frames[:: math.ceil(len(frames) / _MAX_SAMPLES_PER_RUN)], first_seen)
    lengths_mm, markers, radii_mm = (np.concatenate(column)[frames] for column in columns)
    rest = model.colon.markers
    return NetworkRun(run, rest, lengths_mm, markers - rest, radii_mm, run.markers[frames])


def split_held_out_folds(runs: Sequence[Run]) -> list[list[Run]]:
    """Return the groups of runs to hold out in turn: only real runs, if there are any."""
    candidates = [run for run in runs if not run.simulated] or list(runs)
    folds = [candidates[first::_MAX_FOLDS] for first in range(min(_MAX_FOLDS, len(candidates)))]
    return [fold for fold in folds if len(fold) < len(runs)]


def _make_priors(
    start: Model | None, colon: Colon, min_length_mm: float
) -> tuple[CorrectionTable, CorrectionTable]:
    """Return the estimator of `start` for an unknown and a known rest shape, as long tables."""
    rest = colon.markers
    gains: list[Floats]
    if isinstance(start, ShapeModel):
        response = start.rest_response
        responses = [RestResponse(rest, start.lookup.markers, response.gains), response]
        gains = [np.zeros(response.markers.shape[:2])] * 2
    elif start is not None and start.correction is not None:
        tables = start.correction.table, start.correction.rest_table
        responses, gains = [t.response for t in tables], [t.network_gains for t in tables]
    else:
        responses = [RestResponse(rest, rest[None], make_prior_gains(colon, 1, 1.0))] * 2
        gains = [np.ones((1, len(rest)))] * 2
    row_count = max(count_lookup_rows(min_length_mm), *map(len, gains))

    def extend_table(response: RestResponse, gains: Floats) -> CorrectionTable:
        rows = np.minimum(np.arange(row_count), len(gains) - 1)
        response = RestResponse(response.reference, response.markers[rows], response.gains[rows])
        return CorrectionTable(response, gains[rows], np.ones_like(gains[rows]))

    return extend_table(responses[0], gains[0]), extend_table(responses[1], gains[1])


def _fit_table(
    runs: Sequence[NetworkRun], colon: Colon, prior: CorrectionTable, is_mean_colon: bool = False
) -> CorrectionTable:
    """Return the table for `runs`, with weights, radii and error from held-out folds.

    `is_mean_colon` means that `colon` is the runs' mean, from which a held-out run must be removed.
    """
    held_out, errors = [], []
    for fold in split_held_out_folds([each.run for each in runs]):
        training = [each for each in runs if each.run not in fold]
        test = [each for each in runs if each.run in fold]
        if is_mean_colon:
            rest = np.mean([each.run.colon.markers for each in training], axis=0)
            training, test = ([replace(e, rest_markers=rest) for e in p] for p in (training, test))
        blend_estimators = _fit_estimators(training, colon, prior)
        estimators = [blend_estimators(weights) for weights in np.eye(3)]
        held_out += test
        errors += [np.array([each.compute_errors(table) for table in estimators]) for each in test]

    blend_estimators = _fit_estimators(runs, colon, prior)
    if not held_out:
        return blend_estimators(_UNVALIDATED_WEIGHTS)

    def compute_distances(weights: Floats) -> list[Floats]:
        return [compute_norms(np.tensordot(weights, each, axes=1)) for each in errors]

    run_errors = np.array([list(map(np.nanmean, compute_distances(w))) for w in _WEIGHT_GRID])
    weights = compute_plausibilities(run_errors) @ _WEIGHT_GRID
    distances = compute_distances(weights)
    ratios = [values / each.radii_mm for values, each in zip(distances, held_out, strict=True)]
    lengths = [each.lengths_mm for each in held_out]
    return replace(
        blend_estimators(weights),
        radius_scales=fit_radius_scales(lengths, ratios, len(prior.network_gains)),
        error_mm=float(np.mean(list(map(np.nanmean, distances)))),
    )


def compute_plausibilities(run_errors: Floats) -> Floats:
    """Return weights (C,) that sum to 1 for C candidates with `run_errors` (C, R) on R runs.

    A weight is Gaussian in the paired t statistic against the best candidate. On few runs, an
    average under these weights varies less than the best candidate does.
    """
    excess = run_errors - run_errors[run_errors.mean(axis=1).argmin()]
    standard_errors = excess.std(axis=1) / np.sqrt(max(excess.shape[1] - 1, 1))
    weights = np.exp(-0.5 * (excess.mean(axis=1) / (standard_errors + 1e-9)) ** 2)
    return np.asarray(weights / weights.sum())


def _fit_estimators(
    runs: Sequence[NetworkRun], colon: Colon, prior: CorrectionTable
) -> Callable[[Floats], CorrectionTable]:
    """Fit estimators 1 and 2, and return the function from three weights to their combination."""
    row_count = len(prior.network_gains)
    samples = Samples.from_runs([each.run for each in runs], [each.lengths_mm for each in runs])
    markers = np.concatenate([each.markers for each in runs])
    residuals = markers - np.concatenate([each.displacements for each in runs])
    rests = np.array([each.rest_markers for each in runs])
    responses = [
        prior.response,
        fit_rest_response(samples, markers, rests, make_prior_gains(colon, row_count)),
        fit_rest_response(samples, residuals, rests, make_prior_gains(colon, row_count, 1.0)),
    ]
    # A marker that these runs never show has NaN in the fitted tables, and a support of 0.
    tables = np.nan_to_num([each.compute_lookup_markers(colon.markers) for each in responses])
    rest_gains = np.nan_to_num([each.gains for each in responses])
    support = samples.make_smoother(row_count).compute_sum(1.0 - np.isnan(markers[..., 0]))
    support = np.minimum(support / _FULL_SUPPORT, 1.0)

    def blend_estimators(weights: Floats) -> CorrectionTable:
        local = weights[:, None, None] * support
        local[0] = 1 - local[1:].sum(axis=0)
        blended = ((local[..., None] * values).sum(axis=0) for values in (tables, rest_gains))
        gains = local[0] * prior.network_gains + local[2]
        return CorrectionTable(RestResponse(colon.markers, *blended), gains, prior.radius_scales)

    return blend_estimators


def fit_radius_scales(
    lengths_mm: Sequence[Floats], ratios: Sequence[Floats], row_count: int
) -> Floats:
    """Return the factors (G, M) with which the network's radii hold 90% of a new run's markers.

    For each held-out run, `lengths_mm` has the insertion lengths (T,), and `ratios` has the
    marker errors over the network's radii (T, M).
    """

    def smooth_ratios(excluded: int | None) -> Floats:
        selected = [i for i in range(len(ratios)) if i != excluded or len(ratios) == 1]
        lengths, values = (np.concatenate([a[i] for i in selected]) for a in (lengths_mm, ratios))
        smoother = LengthSmoother(lengths, np.ones(len(lengths)), row_count, _RADIUS_BANDWIDTH_MM)
        # A few runs determine each row poorly, so it is shrunk toward the overall mean.
        overall = max(float(np.nanmean(values)), 1e-3)
        local = np.nan_to_num(smoother.compute_mean(values), nan=overall)
        return (1 - _POOLED_FRACTION) * local + _POOLED_FRACTION * overall

    # Each run is normalized by the other runs' table, as a new run will be by that of all runs.
    scores = [
        ratios[index] / interpolate_rows(smooth_ratios(index), lengths_mm[index])
        for index in range(len(ratios))
    ]
    return smooth_ratios(None) * np.nanquantile(np.concatenate(scores), COVERAGE)
