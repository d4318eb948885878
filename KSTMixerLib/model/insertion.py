"""Estimates the insertion length from the sensors' poses and the anus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms, normalize_vectors
from KSTMixerLib.model.scope_geometry import compute_arc_chord_ratio
from KSTMixerLib.recording.frames import ScopeTrack

_RECTUM_MM = 50.0
# Nearer the anus than this, a sideways offset is more likely registration error than a bend.
_STRAIGHT_MM = 60.0


@dataclass(frozen=True, eq=False)
class Insertion:
    lengths_mm: Floats
    """(T,) the length of scope from the anus to the first sensor; NaN without any sensor."""
    inside: Bools
    """(T, N) sensors that are present and have passed the anus."""
    untracked_mm: Floats
    """(T,) the length of scope between the anus and the nearest sensor."""


class InsertionLengthEstimator:
    def __init__(self, colon: Colon, spacings_mm: Sequence[float]) -> None:
        self._anus = colon.anus
        self.offsets_mm = np.concatenate([[0.0], np.cumsum(spacings_mm)])
        # A plane through the anus with both the rectum and the bulk of the colon in front of it.
        colon_direction = normalize_vectors(
            normalize_vectors(colon.centerline[1:] - colon.anus).mean(axis=0)
        )
        self.inward = normalize_vectors(
            colon_direction
            + normalize_vectors(colon.interpolate_centerline(_RECTUM_MM) - colon.anus)
        )

    def estimate_insertion(self, track: ScopeTrack, offsets_mm: Floats | None = None) -> Insertion:
        """Return the insertion, from the sensors on either side of the anus; the nearer dominates.

        `offsets_mm` (T, N) replaces the sensors' distances behind the first.
        """
        if offsets_mm is None:
            offsets_mm = self.offsets_mm
        from_anus = track.positions - self._anus
        is_behind = from_anus @ self.inward < 0
        # After a sensor outside the anus, all later ones are outside, wherever they lie.
        has_left = np.logical_or.accumulate(is_behind, axis=1)
        inside = track.present & ~has_left
        last_inside = inside & (inside[:, ::-1].cumsum(axis=1)[:, ::-1] == 1)
        first_outside = is_behind & (is_behind.cumsum(axis=1) == 1)
        is_adjacent = last_inside | first_outside

        signs = np.where(is_behind, -1.0, 1.0)
        chords = np.maximum(compute_norms(from_anus), 1e-6)
        axial_mm = signs * np.vecdot(from_anus, track.directions)
        bend_weights = np.minimum(chords / _STRAIGHT_MM, 1.0) ** 2
        arcs = bend_weights * chords * compute_arc_chord_ratio(axial_mm / chords) + (
            1 - bend_weights
        ) * np.abs(axial_mm)

        weights = np.where(is_adjacent, 1 / (arcs + 1) ** 2, 0.0)
        total = weights.sum(axis=1)
        lengths = np.where(is_adjacent, weights * (offsets_mm + signs * arcs), 0.0).sum(axis=1)
        return Insertion(
            lengths_mm=np.maximum(lengths / np.where(total > 0, total, np.nan), 0.0),
            inside=inside,
            untracked_mm=np.where(is_adjacent, arcs, np.inf).min(axis=1),
        )
