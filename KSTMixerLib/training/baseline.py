"""Fits the parts of a `ShapeModel` that need no network: look-up, encoder and rest response."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_norms, normalize_vectors
from KSTMixerLib.model.feature_encoder import FeatureEncoder
from KSTMixerLib.model.insertion import Insertion, InsertionLengthEstimator
from KSTMixerLib.model.lookup import LengthLookup, count_lookup_rows, interpolate_rows
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.navigation.lookup_estimator import compute_scope_deviation
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.training.runs import (
    Run,
    check_markers_seen,
    find_plausible_frames,
    get_common_colon,
    get_common_spacings,
)
from KSTMixerLib.training.samples import Samples, fit_rest_response, make_prior_gains

_POSITION_UNIT_MM = 20.0
_DIRECTION_UNIT = 0.4
_MARKER_UNIT_MM = 10.0
_MAX_LENGTH_FEATURE = 4.0
_SENSOR_BANDWIDTH_MM = 12.0
_SPREAD_BANDWIDTH_MM = 60.0
_MIN_SCOPE_SPREAD_MM = 35.0
# A power mean of high order is near the maximum, so a rare loop stays within the training range.
_SPREAD_POWER = 8
_SPREAD_MARGIN = 1.75


def fit_baseline(runs: Sequence[Run], relative: bool = True) -> ShapeModel:
    """Return a model without a network, whose estimate is the look-up by insertion length.

    `relative` selects the kind of `FeatureEncoder` for a network that is added later.
    """
    colon, spacings = get_common_colon(runs), get_common_spacings(runs)
    masks = [find_plausible_frames(run, colon, spacings) for run in runs]
    tracks = [run.track[mask] for run, mask in zip(runs, masks, strict=True)]
    markers = np.concatenate([run.markers[mask] for run, mask in zip(runs, masks, strict=True)])
    check_markers_seen(markers)
    columns = zip(*((t.times_s, t.positions, t.directions) for t in tracks), strict=True)
    times_s, positions, directions = map(np.concatenate, columns)
    track = ScopeTrack(times_s, positions, directions)
    insertion = InsertionLengthEstimator(colon, spacings).estimate_insertion(track)
    run_ends = np.cumsum(list(map(len, tracks)))
    samples = Samples.from_runs(runs, np.split(insertion.lengths_mm, run_ends[:-1]))

    lookup = _fit_lookup(samples, track, insertion, markers, colon.anus)
    rest_markers = np.array([run.colon.markers for run in runs])
    prior_gains = make_prior_gains(colon, len(lookup.markers))
    chord_ratios = compute_norms(np.diff(positions, axis=1)) / np.array(spacings)
    points = np.concatenate([positions, markers], axis=1).reshape(-1, 3)
    return ShapeModel(
        colon=colon,
        spacings_mm=spacings,
        min_chord_ratio=float(np.fmin.reduce(chord_ratios, axis=None, initial=1.0)),
        lookup=lookup,
        encoder=_make_relative_encoder(lookup) if relative else _fit_encoder(points, lookup),
        rest_response=fit_rest_response(samples, markers, rest_markers, prior_gains),
    )


def fit_mean_shape(runs: Sequence[Run]) -> ShapeModel:
    """Return a model whose estimate is always the mean of the markers in `runs`."""
    model = fit_baseline(runs, relative=False)
    mean = np.nanmean(np.concatenate([run.markers for run in runs]), axis=0)
    outputs = model.encoder.encode_targets(mean, lookup_markers=mean)
    return replace(model, network=lambda windows: np.tile(outputs, (len(windows), 1, 1)))


def _fit_lookup(
    samples: Samples, track: ScopeTrack, insertion: Insertion, markers: Floats, anus: Floats
) -> LengthLookup:
    row_count = count_lookup_rows(float(samples.lengths_mm.max()))
    smoother = samples.make_smoother(row_count, _SENSOR_BANDWIDTH_MM)
    mask = np.where(insertion.inside[..., None], 1.0, np.nan)
    sensors = smoother.compute_mean(track.positions * mask)
    sensors = np.where(np.isnan(sensors), anus, sensors)
    directions = normalize_vectors(np.nan_to_num(smoother.compute_mean(track.directions * mask)))

    lookup_sensors = interpolate_rows(sensors, samples.lengths_mm)
    deviations = compute_scope_deviation(track, insertion, lookup_sensors)
    spread_smoother = samples.make_smoother(row_count, _SPREAD_BANDWIDTH_MM)
    power_means = spread_smoother.compute_mean(deviations**_SPREAD_POWER) ** (1 / _SPREAD_POWER)
    return LengthLookup(
        sensors=sensors,
        directions=directions,
        markers=samples.make_smoother(row_count).compute_geometric_median(markers),
        scope_spread_mm=np.maximum(_SPREAD_MARGIN * power_means, _MIN_SCOPE_SPREAD_MM),
    )


def _make_relative_encoder(lookup: LengthLookup) -> FeatureEncoder:
    return FeatureEncoder(
        relative=True,
        length_unit_mm=lookup.max_length_mm / _MAX_LENGTH_FEATURE,
        origin=np.zeros(3),
        position_axes=np.eye(3) / _POSITION_UNIT_MM,
        direction_axes=np.eye(3) / _DIRECTION_UNIT,
        marker_axes=np.eye(3) * _MARKER_UNIT_MM,
    )


def _fit_encoder(points: Floats, lookup: LengthLookup) -> FeatureEncoder:
    """Return the absolute encoder that scales the training `points` (P, 3) to [0, 1] per axis."""
    minimum = np.nanmin(points, axis=0)
    extent = np.maximum(np.nanmax(points, axis=0) - minimum, 1.0)
    return FeatureEncoder(
        relative=False,
        length_unit_mm=lookup.max_length_mm,
        origin=minimum,
        position_axes=np.diag(1 / extent),
        direction_axes=np.eye(3) / 2,
        marker_axes=np.diag(extent),
    )
