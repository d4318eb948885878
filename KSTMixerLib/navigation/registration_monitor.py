"""Detects a wrong registration for a look-up model: a candidate fits the recent frames better.

A shifted scope resembles a deformed colon in one frame, but not over a longer path.
"""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.geometry.transforms import (
    compute_norms,
    compute_squared_distances,
    normalize_vectors,
)
from KSTMixerLib.model.insertion import Insertion
from KSTMixerLib.model.lookup import LENGTH_STEP_MM, make_length_grid
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.navigation.axis_endpoints import (
    compute_axis_endpoints,
    compute_squared_endpoint_distances,
)
from KSTMixerLib.navigation.recent_cell_cache import Cell, RecentCellCache
from KSTMixerLib.recording.frames import ScopeTrack

# A candidate fits better only if the true error exceeds half of the candidate's.
_SHIFT_MM = 45.0
_ROTATION_DEGREES = 20.0
_LOSS_SCALE_MM = 20.0
# A candidate must lower the loss by this margin per observed sensor, and for a prior count.
_MIN_MARGIN = 0.25
_PRIOR_SENSOR_COUNT = 3
# A tip this far from the anus, and less than this far in front of it, is outside the colon.
_OUTSIDE_DISTANCE_MM = 60.0
_IN_FRONT_MM = 15.0


def _make_candidate_transforms() -> tuple[Floats, Floats]:
    """Return matrices (K, 3, 3) about the anus, and shifts (K, 3); the first is the identity."""
    axes = np.eye(3)
    shifts = _SHIFT_MM * normalize_vectors(np.array(list(product((0.0, -1.0, 1.0), repeat=3))))
    rotations = Rotation.from_rotvec(
        _ROTATION_DEGREES * np.vstack([axes, -axes]), degrees=True
    ).as_matrix()
    mirrors = [np.diag(1 - 2 * axis) for axis in axes]
    matrices = np.array([axes] * len(shifts) + [*rotations, *mirrors])
    return matrices, np.vstack([shifts, np.zeros((len(matrices) - len(shifts), 3))])


_MATRICES, _SHIFTS = _make_candidate_transforms()


def _compute_expected_sensors(model: ShapeModel) -> Floats:
    """Return the look-up's sensors (G, N, 3), moved with the current rest shape's markers."""
    sensors, trained = model.lookup.sensors, model.rest_response.markers
    weights = 1 / (1 + compute_squared_distances(sensors, trained) ** 2)
    return sensors + weights @ (model.lookup.markers - trained) / weights.sum(-1, keepdims=True)


class RegistrationMonitor:
    """Compares the registration with fixed candidates over one stream's frames, in order."""

    def __init__(self, model: ShapeModel) -> None:
        lookup = model.lookup
        self._anus, self._inward = model.colon.anus, model.insertion_estimator.inward
        self._expected = compute_axis_endpoints(
            _compute_expected_sensors(model) - self._anus, lookup.directions
        )
        depths_mm = (
            make_length_grid(len(lookup.sensors))[:, None] - model.insertion_estimator.offsets_mm
        )
        self._expected_inside = depths_mm >= LENGTH_STEP_MM
        self._cache: RecentCellCache[Floats] = RecentCellCache()
        self._is_misregistered = False

    def detect_misregistration(self, track: ScopeTrack, insertion: Insertion) -> Bools:
        """Return for each frame whether a candidate fits the frames up to it clearly better."""
        flags = np.full(len(track), self._is_misregistered)
        for frame, cell in self._cache.find_cell_entries(track.positions[:, 0]):
            if self._is_outside(cell):
                # Poses outside the colon are no evidence about the registration.
                self._cache.clear()
            else:
                scope = compute_axis_endpoints(
                    track.positions[frame] - self._anus, track.directions[frame]
                )
                losses = self._compute_losses(
                    scope, insertion.inside[frame] & self._expected_inside[-1]
                )
                self._cache.put(cell, (losses[0] - losses[1:] - _MIN_MARGIN).sum(axis=1))
            self._is_misregistered = bool(
                np.max(sum(self._cache.values)) > _MIN_MARGIN * _PRIOR_SENSOR_COUNT
            )
            flags[frame:] = self._is_misregistered
        return flags

    def _is_outside(self, cell: Cell) -> bool:
        """Return whether `cell` is outside; by the cell alone, as `find_cached_frames` needs."""
        from_anus = np.array(cell) - self._anus
        return bool(
            compute_norms(from_anus) > _OUTSIDE_DISTANCE_MM
            and from_anus @ self._inward < _IN_FRONT_MM
        )

    def _compute_losses(self, scope: Floats, used: Bools) -> Floats:
        """Return each candidate's Cauchy loss (K, used) for the endpoints `scope` (N, 2, 3)."""
        moved = scope[used].reshape(-1, 3) @ _MATRICES.swapaxes(1, 2) + _SHIFTS[:, None]
        squared = compute_squared_endpoint_distances(
            moved.reshape(len(moved), -1, 2, 3), self._expected[:, used]
        )
        # Loops take up more or less scope, so a sensor may pair with its position at any length.
        nearest = np.where(self._expected_inside[:, used], squared, np.inf).min(axis=1)
        return np.log1p(nearest / _LOSS_SCALE_MM**2)
