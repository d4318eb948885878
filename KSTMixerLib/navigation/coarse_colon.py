"""A look-up model's centerline, downsampled for a search in every frame."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.model.lookup import interpolate_rows
from KSTMixerLib.model.shape_model import ShapeModel

_STEP_MM = 10.0


class CoarseColon:
    def __init__(self, model: ShapeModel) -> None:
        colon, lookup = model.colon, model.lookup
        self.arcs_mm = curves.compute_even_arcs(colon.length_mm, _STEP_MM)
        self.radii_mm = np.interp(self.arcs_mm, colon.arcs_mm, colon.radii_mm)
        self._weights = colon.compute_marker_weights(self.arcs_mm)
        self._constant_term = (
            colon.interpolate_centerline(self.arcs_mm) - self._weights @ colon.markers
        )
        # A monotonic alignment of the look-up's tips keeps each on the right loop.
        _, distances = curves.project_onto_edges(
            self.deform_centerline(lookup.markers), lookup.sensors[:, 0]
        )
        self._lookup_arcs = (curves.find_monotonic_alignment(distances**2) + 0.5) * self.arcs_mm[1]

    def convert_depths_to_arcs(self, depths_mm: Floats) -> Floats:
        """Return the arcs along the rest centerline that inserted lengths `depths_mm` reach."""
        return interpolate_rows(self._lookup_arcs, depths_mm.ravel()).reshape(depths_mm.shape)

    def deform_centerline(self, markers: Floats) -> Floats:
        """Return the deformed centerline (T, P, 3) for `markers` (T, M, 3)."""
        return self._constant_term + self._weights @ markers
