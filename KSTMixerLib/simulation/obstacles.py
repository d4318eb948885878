"""Contact of the colon with its own loops and with the abdominal wall."""

import numpy as np
from scipy.spatial.distance import cdist

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.simulation.tissue import Tissue

MIN_LOOP_LENGTH_MM = 100.0
"""Rings closer than this along the colon are neighbors, not loops in contact."""
CONTACT_FRACTION = 0.8
"""Two loops flatten until their centers are this fraction of their summed radii apart."""
ABDOMEN_MARGIN_MM = 25.0
"""From the outermost rest center to the abdominal wall, along each principal axis."""


class Obstacles:
    """Approximates each ring's nearest obstacle by a plane. The rest shape touches none."""

    def __init__(self, tissue: Tissue) -> None:
        centers, arcs_mm = tissue.centers, tissue.arcs_mm
        summed_radii = tissue.radii_mm[:, None] + tissue.radii_mm
        self._contact_mm = np.minimum(CONTACT_FRACTION * summed_radii, cdist(centers, centers))
        self._contact_mm[np.abs(arcs_mm[:, None] - arcs_mm) < MIN_LOOP_LENGTH_MM] = -np.inf
        self._indices = np.arange(len(centers))
        axes = np.linalg.eigh(np.cov(centers.T))[1].T
        self._wall_normals = np.vstack([axes, -axes])
        self._wall_offsets = (centers @ self._wall_normals.T).min(axis=0) - ABDOMEN_MARGIN_MM

    def find_planes(self, centers: Floats) -> tuple[Floats, Floats]:
        """Return normals (R, 3) and offsets (R,) of the nearest obstacle to `centers` (R, 3)."""
        loop_gaps = cdist(centers, centers) - self._contact_mm
        nearest_rings = loop_gaps.argmin(axis=1)
        # Both rings may move, so each may close only half of their gap.
        loop_gap = loop_gaps[self._indices, nearest_rings] / 2
        wall_gaps = centers @ self._wall_normals.T - self._wall_offsets
        faces = wall_gaps.argmin(axis=1)
        wall_gap = wall_gaps[self._indices, faces]
        normals = np.where(
            (loop_gap < wall_gap)[:, None],
            normalize_vectors(centers - centers[nearest_rings]),
            self._wall_normals[faces],
        )
        return normals, np.vecdot(normals, centers) - np.minimum(loop_gap, wall_gap)
