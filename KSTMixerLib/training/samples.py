"""The pooled frames of several runs, and tables by insertion length that are fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.lookup import (
    LENGTH_STEP_MM,
    RestResponse,
    compute_rest_terms,
    count_lookup_rows,
    interpolate_rows,
    make_length_grid,
)
from KSTMixerLib.training.runs import Run

MARKER_BANDWIDTH_MM = 30.0
_REAL_TO_SIMULATED_WEIGHT = 3.0
_BIN_WIDTH_MM = LENGTH_STEP_MM / 5
_MEDIAN_ITERATIONS = 6
# The exact median of a few runs equals one of them; this softening moves it toward their mean.
_MEDIAN_SOFTNESS_MM = 5.0
_MARKER_NOISE_MM = 2.0
_REST_ITERATIONS = 3
_REST_BANDWIDTH_MM = 60.0
# The prior gains have the weight of runs whose rest shapes differ by this much.
_REST_RIDGE_MM = 6.0
_GAIN_ALONG_SCOPE = 0.5
_GAIN_TRANSITION_MM = 120.0


class LengthSmoother:
    """Gaussian kernel smoothing of frames (T, ...) onto a table's G rows, in time linear in T."""

    def __init__(
        self, lengths_mm: Floats, frame_weights: Floats, row_count: int, bandwidth_mm: float
    ) -> None:
        self._lengths_mm = lengths_mm
        # Frames are first summed in narrow bins, so that the kernel stays small.
        bins = np.round(lengths_mm / _BIN_WIDTH_MM).astype(int)
        self._binning = csr_array((frame_weights, (bins, np.arange(len(bins)))))
        bin_lengths_mm = _BIN_WIDTH_MM * np.arange(bins.max() + 1)
        gaps = (make_length_grid(row_count)[:, None] - bin_lengths_mm) / bandwidth_mm
        # The second term gives a row with no frame nearby the values of the nearest frames.
        self._kernel = np.exp(-0.5 * gaps**2) + 1e-9 / (1 + gaps**8)

    def compute_sum(self, values: Floats) -> Floats:
        """Return the weighted sums (G, ...) of `values` (T, ...), which must hold no NaN."""
        sums = self._kernel @ (self._binning @ values.reshape(len(values), -1))
        return sums.reshape(-1, *values.shape[1:])

    def compute_mean(self, values: Floats, weights: Floats | float = 1.0) -> Floats:
        """Return the means (G, ...) of `values` (T, ...) that skip NaN; NaN for an empty column."""
        weights = np.where(np.isnan(values), 0.0, weights)
        mass = self.compute_sum(weights)
        return self.compute_sum(weights * np.nan_to_num(values)) / np.where(mass > 0, mass, np.nan)

    def compute_geometric_median(
        self, points: Floats, softness_mm: float = _MEDIAN_SOFTNESS_MM
    ) -> Floats:
        """Return the table (G, K, 3) that minimizes the mean distance to `points` (T, K, 3)."""
        table = self.compute_mean(points)
        for _ in range(_MEDIAN_ITERATIONS):
            errors = points - interpolate_rows(table, self._lengths_mm)
            table = self.compute_mean(points, _compute_distance_weights(errors, softness_mm))
        return table


@dataclass(frozen=True, eq=False)
class Samples:
    """T frames of several runs."""

    lengths_mm: Floats
    """(T,) insertion lengths."""
    run_indices: Ints
    """(T,)."""
    weights: Floats
    """(T,). At each insertion length, a run's frames weigh about 1 in total."""

    @classmethod
    def from_runs(cls, runs: Sequence[Run], lengths_by_run: Sequence[Floats]) -> Self:
        """Return the samples whose insertion lengths in `runs[i]` are `lengths_by_run[i]`."""
        indices = np.repeat(np.arange(len(runs)), list(map(len, lengths_by_run)))
        run_weights = compute_balancing_weights(np.array([run.simulated for run in runs]))
        frame_weights = np.concatenate(list(map(_compute_inverse_density, lengths_by_run)))
        return cls(np.concatenate(lengths_by_run), indices, run_weights[indices] * frame_weights)

    def make_smoother(
        self, row_count: int, bandwidth_mm: float = MARKER_BANDWIDTH_MM
    ) -> LengthSmoother:
        return LengthSmoother(self.lengths_mm, self.weights, row_count, bandwidth_mm)


def compute_balancing_weights(simulated: Bools) -> Floats:
    """Return weights under which the real items outweigh all simulated ones at least 3 to 1."""
    real_count = max(int((~simulated).sum()), 1)
    real_weight = max(_REAL_TO_SIMULATED_WEIGHT * simulated.sum() / real_count, 1.0)
    return np.where(simulated, 1.0, real_weight)


def fit_rest_response(
    samples: Samples, markers: Floats, rest_markers: Floats, prior_gains: Floats
) -> RestResponse:
    """Return the ridge regression of `markers` on the rest shape, by marker and insertion length.

    Args:
        samples: T frames of R runs.
        markers: (T, M, 3) the regression's targets; NaN where one is missing.
        rest_markers: (R, M, 3) each run's rest shape.
        prior_gains: (G, M, 3) the gains toward which the fit is regularized.
    """
    reference, smoother = rest_markers.mean(axis=0), samples.make_smoother(len(prior_gains))
    table, gains = smoother.compute_geometric_median(markers), prior_gains
    if np.allclose(rest_markers, reference, atol=0.01):
        return RestResponse(reference, table, gains)

    terms = np.array(list(map(compute_rest_terms, rest_markers - reference)))[samples.run_indices]
    products = terms @ terms.swapaxes(-1, -2)
    wide_smoother = samples.make_smoother(len(prior_gains), _REST_BANDWIDTH_MM)

    def subtract_rest_terms(gains: Floats) -> Floats:
        frame_gains = interpolate_rows(gains, samples.lengths_mm)
        return markers - np.einsum("tmk,tmkx->tmx", frame_gains, terms)

    for _ in range(_REST_ITERATIONS):
        fitted = interpolate_rows(table, samples.lengths_mm)
        weights = _compute_distance_weights(subtract_rest_terms(gains) - fitted, _MARKER_NOISE_MM)
        ridge = wide_smoother.compute_sum(weights)[..., None] * _REST_RIDGE_MM**2 * np.eye(3)
        residuals = np.nan_to_num(subtract_rest_terms(prior_gains) - fitted)[:, :, None]
        moments = wide_smoother.compute_sum(weights * np.vecdot(terms, residuals))[..., None]
        normal_matrices = wide_smoother.compute_sum(weights[..., None] * products) + ridge
        gains = prior_gains + np.linalg.solve(normal_matrices, moments)[..., 0]
        table = smoother.compute_geometric_median(subtract_rest_terms(gains), _MARKER_NOISE_MM)
    return RestResponse(reference, table, gains)


def make_prior_gains(
    colon: Colon, row_count: int, along_scope: float = _GAIN_ALONG_SCOPE
) -> Floats:
    """Return gains (G, M, 3) of a marker's own offset: 1 beyond the tip, else `along_scope`."""
    beyond_tip_mm = colon.marker_arcs_mm - make_length_grid(row_count)[:, None]
    fractions = np.clip(0.5 + beyond_tip_mm / _GAIN_TRANSITION_MM, 0.0, 1.0)
    return (along_scope + (1 - along_scope) * fractions)[..., None] * np.array([1.0, 0.0, 0.0])


def _compute_distance_weights(errors: Floats, softness_mm: float) -> Floats:
    """Return the weights (..., 1) with which least squares minimizes the norms of `errors`."""
    return np.nan_to_num(1 / np.hypot(compute_norms(errors), softness_mm))[..., None]


def _compute_inverse_density(lengths_mm: Floats) -> Floats:
    ones, row_count = np.ones(len(lengths_mm)), count_lookup_rows(float(lengths_mm.max()))
    density = LengthSmoother(lengths_mm, ones, row_count, MARKER_BANDWIDTH_MM).compute_sum(ones)
    return 1 / (1 + interpolate_rows(density, lengths_mm))
