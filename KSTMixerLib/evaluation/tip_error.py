"""Computes the error of the tip's position along the colon."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.navigation.coarse_colon import CoarseColon
from KSTMixerLib.navigation.tip import TipLocator
from KSTMixerLib.training.runs import Run

_SEARCH_RANGE_MM = 60.0
_BATCH_FRAMES = 256


@dataclass(frozen=True, eq=False)
class TipErrors:
    """(T,) millimeters along the rest shape; NaN where the tip or a marker beside it is lost."""

    polyline: Floats
    """The tip is projected on the straight lines from the anus through the markers."""
    centerline: Floats
    """The tip is located on the deformed dense centerline."""


class TipErrorMetric:
    """Computes tip errors against one run's true markers.

    `baseline` only selects the loop of the colon that holds the tip, equally for all methods.
    """

    def __init__(self, baseline: ShapeModel, run: Run, tip_offset_mm: float) -> None:
        baseline = baseline.adapt_to_rest_shape(run.colon)
        self._run, self._colon = run, CoarseColon(baseline)
        self._lengths_mm = baseline.insertion_estimator.estimate_insertion(run.track).lengths_mm
        self._tips = run.track.positions[:, 0] + tip_offset_mm * run.track.directions[:, 0]
        self._knots = _get_knot_arcs(run.colon)
        markers = _interpolate_missing_markers(run)
        self._true_arcs = self._locate_tips(markers)
        lost = np.isnan(run.markers[:, ::-1, 0])
        is_edge_lost = lost | np.pad(lost[:, :-1], ((0, 0), (1, 0)))
        edges = np.searchsorted(self._knots[1:-1], self._true_arcs)
        self._true_arcs[is_edge_lost[np.arange(len(edges)), edges]] = np.nan
        self._true_polyline_arcs = self._project_onto_polyline(markers, self._true_arcs)

    def compute_errors(self, markers: Floats, tip_arcs_mm: Floats) -> TipErrors:
        """Return the errors of estimated `markers` (T, M, 3) and `tip_arcs_mm` (T,)."""
        on_polyline = self._project_onto_polyline(markers, tip_arcs_mm)
        return TipErrors(
            np.abs(on_polyline - self._true_polyline_arcs), np.abs(tip_arcs_mm - self._true_arcs)
        )

    @cached_property
    def rigid_arcs_mm(self) -> Floats:
        """(T,) the tip's arc when the scope is matched to the motionless rest shape."""
        return self._locate_tips(np.broadcast_to(self._run.colon.markers, self._run.markers.shape))

    def _locate_tips(self, markers: Floats) -> Floats:
        track, lengths, locator = self._run.track, self._lengths_mm, TipLocator(self._colon)
        arcs = []
        for start in range(0, len(track), _BATCH_FRAMES):
            rows = slice(start, start + _BATCH_FRAMES)
            deformed, headings = (
                self._colon.deform_centerline(markers[rows]),
                track.directions[rows, 0],
            )
            arcs.append(locator.locate_tips(deformed, self._tips[rows], headings, lengths[rows]))
        return np.concatenate(arcs)

    def _project_onto_polyline(self, markers: Floats, near_arcs_mm: Floats) -> Floats:
        """Return the tip's arcs (T,) on the marker polyline, searching only near `near_arcs_mm`."""
        colon, near = self._run.colon, np.minimum(near_arcs_mm, self._knots[-1])[:, None]
        fractions, distances = curves.project_onto_edges(_make_polyline(colon, markers), self._tips)
        is_near = (self._knots[:-1] - near < _SEARCH_RANGE_MM) & (
            near - self._knots[1:] < _SEARCH_RANGE_MM
        )
        edges = np.where(is_near, distances, np.inf).argmin(axis=1)
        indices = np.where(
            is_near.any(axis=1), edges + fractions[np.arange(len(edges)), edges], np.nan
        )
        rest_arcs = curves.compute_arc_lengths(_make_polyline(colon, colon.markers))
        return np.interp(indices, np.arange(len(rest_arcs)), rest_arcs)


def transfer_arcs(colon: Colon, arcs_mm: Floats, other: Colon) -> Floats:
    """Map `arcs_mm` from `other` to `colon`, preserving their position between the markers."""
    return arcs_mm + np.interp(
        arcs_mm, _get_knot_arcs(other), _get_knot_arcs(colon) - _get_knot_arcs(other)
    )


def _get_knot_arcs(colon: Colon) -> Floats:
    return np.append(0.0, colon.marker_arcs_mm[::-1])


def _make_polyline(colon: Colon, markers: Floats) -> Floats:
    anus = np.broadcast_to(colon.anus, (*markers.shape[:-2], 1, 3))
    return np.concatenate([anus, markers[..., ::-1, :]], axis=-2)


def _interpolate_missing_markers(run: Run) -> Floats:
    """Return the true markers with NaN interpolated in time, or at rest if never seen."""
    markers, times_s = np.tile(run.colon.markers, (len(run.track), 1, 1)), run.track.times_s
    for marker, seen in enumerate(~np.isnan(run.markers[..., 0].T)):
        if seen.any():
            markers[:, marker] = curves.interpolate_points(
                run.markers[seen, marker], times_s, times_s[seen]
            )
    return np.where(np.isnan(run.markers), markers, run.markers)
