"""Computes the per-frame errors of a held-out run's estimates."""

from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.evaluation.fold import FoldEstimates
from KSTMixerLib.evaluation.tip_error import TipErrorMetric, TipErrors
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.recording.formats.dat_file import REST_FRAMES
from KSTMixerLib.training.runs import Run

UNSCORED_END_FRAMES = 18
"""The frames at the end of a real run that are not scored if its rest shape comes from there."""
_ROUNDING_MM = 0.05


@dataclass(frozen=True, eq=False)
class RunErrors:
    """One run under one protocol; NaN for values that are not scored."""

    lengths_mm: Floats
    """(T,) insertion length."""
    distances_mm: Floats
    """(T, M)."""
    covered: Floats
    """(T, M) one where the true marker lies within its radius, else zero."""
    ok: Floats
    """(T,) one where the status is ok, else zero."""
    tip: TipErrors


class RunScorer:
    """Scores estimates of one run. `baseline` gives the same insertion lengths for all methods."""

    def __init__(self, baseline: ShapeModel, run: Run, tip_offset_mm: float) -> None:
        self._run, self._tip_metric = run, TipErrorMetric(baseline, run, tip_offset_mm)
        self.lengths_mm = baseline.insertion_estimator.estimate_insertion(run.track).lengths_mm

    def compute_paper_errors(self, estimates: FoldEstimates) -> RunErrors:
        return self._compute_errors(estimates, slice(None))

    def compute_rest_known_errors(self, estimates: FoldEstimates) -> RunErrors:
        """Return the errors, without the run's end if the rest shape was taken from there."""
        end_markers = self._run.markers[-REST_FRAMES:].mean(axis=0)
        is_equal = np.allclose(end_markers, self._run.colon.markers, rtol=0, atol=_ROUNDING_MM)
        is_from_end = is_equal and not self._run.simulated
        return self._compute_errors(estimates, slice(-UNSCORED_END_FRAMES if is_from_end else None))

    def compute_motionless_errors(self) -> RunErrors:
        """Return the errors of the rest shape itself, on the frames that have a sensor."""
        has_sensor = ~np.isnan(self.lengths_mm)
        markers = np.where(has_sensor[:, None, None], self._run.colon.markers, np.nan)
        no_radii = np.full(markers.shape[:2], np.nan)
        at_rest = FoldEstimates(markers, no_radii, has_sensor, self._tip_metric.rigid_arcs_mm)
        errors = self.compute_rest_known_errors(at_rest)
        return replace(errors, ok=np.full_like(errors.ok, np.nan))

    def _compute_errors(self, estimates: FoldEstimates, frames: slice) -> RunErrors:
        distances = compute_norms(estimates.markers - self._run.markers)
        covered = np.heaviside(estimates.radii_mm - distances, 1.0)
        tip = self._tip_metric.compute_errors(estimates.markers, estimates.tip_arcs_mm)
        return RunErrors(
            lengths_mm=self.lengths_mm[frames],
            distances_mm=distances[frames],
            covered=covered[frames],
            ok=estimates.ok[frames].astype(float),
            tip=TipErrors(tip.polyline[frames], tip.centerline[frames]),
        )
