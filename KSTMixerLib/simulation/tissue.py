"""The colon as a chain of rings, each tethered to its rest position."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.simulation.noise import sample_smooth_noise

RING_GAP_MM = 16.0
SCOPE_RADIUS_MM = 6.5
MIN_CLEARANCE_MM = 1.0
ANAL_CANAL_MM = 30.0
ANUS_TETHER = 50.0
"""N/mm."""
TETHERS = (
    (0.7, 1e-2),  # rectum
    (1.0, 7e-4),
    (1.3, 8e-5),  # sigmoid
    (1.8, 1.8e-3),
    (2.4, 3.5e-3),  # descending
    (3.0, 3e-3),
    (3.4, 1e-3),  # transverse
    (3.8, 1e-2),  # hepatic flexure and ascending
)
"""Position in segments from the anus, and N per mm of colon and mm of displacement."""
CORRELATION_WIDTH_MM = 60.0
WALL_DISTANCES_MM = (10.0, 30.0)
"""The range of the distance from outer-wall markers to the lumen's center."""
WALL_SIDE_WIDTH_MM = 130.0
"""The correlation width of the side of the wall on which the markers lie."""
OUTWARD_BIAS = 0.8
"""A curve through markers cuts corners, so the lumen tends to lie farther from its centroid."""


@dataclass(frozen=True)
class TissueVariation:
    """Standard deviations of the tissue's run-to-run variation."""

    log_tether: float = 0.6
    """Of the logarithm of the tethers, varying along the colon."""
    log_mobility: float = 0.45
    """Of the logarithm of a factor on all tethers."""
    slip_mm: float = 6.5
    """Of the tethers' anchors on each axis, while the colon holds the scope."""


@dataclass(frozen=True, eq=False)
class Tissue:
    """R rings, evenly spaced from the anus to the cecum."""

    arcs_mm: Floats
    """(R,) along the colon's centerline."""
    centers: Floats
    """(R, 3) at rest."""
    radii_mm: Floats
    tethers: Floats
    """(R,) N/mm."""
    slips: Floats
    """(R, 3) the displacement of each tether's anchor while the scope is in its ring."""

    @classmethod
    def from_colon(cls, colon: Colon) -> Self:
        arcs = curves.compute_even_arcs(colon.length_mm, RING_GAP_MM)
        centers = colon.interpolate_centerline(arcs)
        positions, stiffnesses = np.transpose(TETHERS)
        log_tethers = np.interp(colon.get_segment_positions(arcs), positions, np.log(stiffnesses))
        tethers = np.append(ANUS_TETHER, arcs[1] * np.exp(log_tethers[1:]))
        radii = np.interp(arcs, colon.arcs_mm, colon.radii_mm)
        return cls(arcs, centers, radii, tethers, np.zeros_like(centers))

    @property
    def gap_mm(self) -> float:
        return float(self.arcs_mm[1])

    @property
    def clearances_mm(self) -> Floats:
        """(R,) the distance from a ring's center at which the scope's axis touches the wall."""
        return np.maximum((self.radii_mm - SCOPE_RADIUS_MM) * self._openings, MIN_CLEARANCE_MM)

    def sample_variation(
        self, random: np.random.Generator, traced: bool, variation: TissueVariation
    ) -> Self:
        """Return the tissue of one run. Unless `traced`, its lumen lies beside the given curve."""
        log_factors = variation.log_tether * self._sample_noise(random)[:, 0]
        log_factors += random.normal(scale=variation.log_mobility)
        return replace(
            self,
            tethers=self.tethers * np.exp(log_factors),
            slips=variation.slip_mm * self._openings[:, None] * self._sample_noise(random),
            centers=self.centers if traced else self.centers + self._sample_lumen_offsets(random),
        )

    def move_wall_points(self, points: Floats, arcs_mm: Floats, centers: Floats) -> Floats:
        """Return the positions (S, M, 3) of wall points (M, 3) for ring centers (S, R, 3)."""
        weights = self.compute_ring_weights(arcs_mm)
        before = normalize_vectors(weights @ np.gradient(self.centers, axis=0))
        after = normalize_vectors(weights @ np.gradient(centers, axis=1))
        offsets = points - weights @ self.centers
        # Two reflections make the smallest rotation from one direction to the other.
        for normal in (normalize_vectors(before + after), after):
            offsets = offsets - 2 * np.vecdot(offsets, normal)[..., None] * normal
        return weights @ centers + offsets

    def compute_ring_weights(self, arcs_mm: Floats) -> Floats:
        """Return the weights (M, R) that interpolate per-ring values linearly at `arcs_mm`."""
        return np.maximum(1 - np.abs(arcs_mm[:, None] - self.arcs_mm) / self.gap_mm, 0.0)

    @property
    def _openings(self) -> Floats:
        """(R,) 0 at the sphincter, 1 beyond the anal canal."""
        return np.minimum(self.arcs_mm / ANAL_CANAL_MM, 1.0)

    def _sample_noise(
        self, random: np.random.Generator, width_mm: float = CORRELATION_WIDTH_MM
    ) -> Floats:
        return sample_smooth_noise(random, len(self.arcs_mm), width_mm / self.gap_mm)

    def _sample_lumen_offsets(self, random: np.random.Generator) -> Floats:
        outward = normalize_vectors(self.centers - self.centers.mean(axis=0))
        sides = self._sample_noise(random, WALL_SIDE_WIDTH_MM) + OUTWARD_BIAS * outward
        sides += 0.5 * self._sample_noise(random)
        tangents = curves.compute_tangents(curves.smooth_points(self.centers, 2.0))
        sides -= np.vecdot(sides, tangents)[:, None] * tangents
        sides /= np.hypot(np.linalg.norm(sides, axis=1, keepdims=True), 1.0)
        return random.uniform(*WALL_DISTANCES_MM) * curves.smooth_points(sides, 1.5)
