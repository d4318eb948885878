"""A correction of the pretrained network, fitted to the ground truth of one phantom.

    markers = table(insertion length, rest shape) + network gain * the network's displacement

The insertion length is the network's estimate, so a correction holds for any sensor layout.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.lookup import RestResponse, interpolate_rows

_TIP_DISTANCE_SCALE_MM = 4.0
_TIP_ARC_SCALE_MM = 20.0


@dataclass(frozen=True, eq=False)
class CorrectionTable:
    """G rows, one for each `LENGTH_STEP_MM` of insertion, for M markers."""

    response: RestResponse
    """The marker positions to which the network's displacement is added."""
    network_gains: Floats
    """(G, M) the factor of the network's displacement."""
    radius_scales: Floats
    """(G, M) the factor of the network's error radius."""
    error_mm: float | None = None
    """The mean marker error on held-out runs; None if no run was held out."""

    def apply_transform(self, old_to_new: Floats) -> Self:
        """Return the table after the rigid transform `old_to_new` (4, 4)."""
        return replace(self, response=self.response.apply_transform(old_to_new))


@dataclass(frozen=True, eq=False)
class PhantomCorrection:
    table: CorrectionTable
    """The table in use. Training fits it for a colon whose current rest shape is unknown."""
    rest_table: CorrectionTable
    """Replaces `table` when the model is adapted to the current rest shape."""
    simulated: bool
    """Whether all training runs, and so the held-out ones, were simulated."""

    def apply_transform(self, old_to_new: Floats) -> Self:
        """Return the correction after the rigid transform `old_to_new` (4, 4)."""
        return replace(
            self,
            table=self.table.apply_transform(old_to_new),
            rest_table=self.rest_table.apply_transform(old_to_new),
        )


class Corrector:
    """Applies a `CorrectionTable` to the network's estimates for one colon."""

    def __init__(self, table: CorrectionTable, colon: Colon) -> None:
        self._table, self._arcs_mm = table, colon.station_arcs_mm
        self._stations = colon.interpolate_centerline(self._arcs_mm)
        self._offsets = table.response.compute_lookup_markers(colon.markers) - colon.markers
        self._spline_weights = colon.compute_marker_weights(self._arcs_mm)
        # Factors are interpolated linearly, since a spline could overshoot below zero.
        basis = np.eye(len(colon.markers))[::-1]
        self._linear_weights = curves.interpolate_points(
            basis, self._arcs_mm, colon.marker_arcs_mm[::-1]
        ).T

    def correct_displacements(
        self, lengths_mm: Floats, at_markers: Floats, at_stations: Floats
    ) -> tuple[Floats, Floats]:
        """Return the corrected displacements at the markers (T, M, 3) and stations (T, K, 3)."""
        offsets = interpolate_rows(self._offsets, lengths_mm)
        gains = interpolate_rows(self._table.network_gains, lengths_mm)
        station_gains = gains @ self._linear_weights
        return (
            offsets + gains[..., None] * at_markers,
            self._spline_weights @ offsets + station_gains[..., None] * at_stations,
        )

    def correct_radii(
        self, lengths_mm: Floats, at_markers: Floats, at_stations: Floats
    ) -> tuple[Floats, Floats]:
        """Return the calibrated error radii at the markers (T, M) and stations (T, K)."""
        scales = interpolate_rows(self._table.radius_scales, lengths_mm)
        return scales * at_markers, (scales @ self._linear_weights) * at_stations

    def project_tips(self, tips: Floats, displacements: Floats, near_arcs_mm: Floats) -> Floats:
        """Return the arcs (T,) of `tips` (T, 3) on the displaced centerline; NaN for a lost tip.

        The result is a soft minimum over the edges near `near_arcs_mm`, so it is continuous and
        never lies on a neighboring loop.
        """
        fractions, distances = curves.project_onto_edges(self._stations + displacements, tips)
        arcs = self._arcs_mm[:-1] + fractions * self._arcs_mm[1]
        costs = distances / _TIP_DISTANCE_SCALE_MM
        costs += 0.5 * ((arcs - near_arcs_mm[:, None]) / _TIP_ARC_SCALE_MM) ** 2
        weights = np.exp(costs.min(axis=1, keepdims=True) - costs)
        return np.asarray(np.vecdot(weights, arcs) / weights.sum(axis=1))
