"""The spacing of a scope's sensors, measured from a stream."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.model.scope_geometry import compute_neighbor_arcs
from KSTMixerLib.recording.frames import ScopeTrack

TYPICAL_SPACING_MM = 150.0
"""Assumed between two sensors until they have been tracked together."""
_STRAIGHTNESS_EXPONENT = 24
_PRIOR_WEIGHT = 1e-12


class SpacingMeter:
    """A running mean that favors frames in which the scope is straight between two sensors."""

    def __init__(self, sensor_count: int) -> None:
        self._weights = np.full(sensor_count - 1, _PRIOR_WEIGHT)
        self._sums = self._weights * TYPICAL_SPACING_MM

    def measure_spacings(self, track: ScopeTrack) -> Floats:
        """Return the spacings (T, N - 1) as known after each of the stream's next frames."""
        chords = normalize_vectors(track.positions[:, :-1] - track.positions[:, 1:])
        cosines = np.vecdot(chords, track.directions[:, :-1] + track.directions[:, 1:]) / 2
        weights = np.nan_to_num((1 + cosines) / 2) ** _STRAIGHTNESS_EXPONENT
        arcs = np.nan_to_num(compute_neighbor_arcs(track.positions, track.directions))
        sums = np.vstack([self._sums, weights * arcs]).cumsum(axis=0)[1:]
        weights = np.vstack([self._weights, weights]).cumsum(axis=0)[1:]
        self._sums, self._weights = sums[-1], weights[-1]
        return sums / weights
