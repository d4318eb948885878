"""Estimates and their status from a `ShapeModel`, which belongs to one colon and one layout."""

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.geometry.transforms import compute_norms, compute_squared_distances
from KSTMixerLib.model.feature_encoder import count_features
from KSTMixerLib.model.insertion import Insertion
from KSTMixerLib.model.lookup import interpolate_rows
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.model.windows import WindowBuffer
from KSTMixerLib.navigation.coarse_colon import CoarseColon
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.registration_monitor import RegistrationMonitor
from KSTMixerLib.navigation.sensor_checks import (
    BACKWARD_COSINE,
    NEAR_ANUS_MM,
    SensorChecker,
    select_statuses,
)
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.navigation.tip import TipLocator
from KSTMixerLib.recording.frames import ScopeTrack

_CHORD_RATIO_FACTOR = 0.5
"""The minimum valid chord ratio, as a fraction of the minimum in training."""
_LENGTH_TOLERANCE_MM = 60.0
# The longest untracked scope at the anus, in sensor spacings: with and without the last sensor.
_MAX_UNCOVERED_SPACINGS = 1.1
_MAX_UNTRACKED_SPACINGS = 2.2
_MAX_LOST_INSIDE = 2
_MAX_BEYOND_WALL_MM = 20.0
_ARC_TOLERANCE_FACTOR = 1.4
_ARC_TOLERANCE_MM = 150.0


class LookupEstimator:
    """Computes the estimates of a `ShapeModel` for one stream, whose frames must be in order."""

    def __init__(self, model: ShapeModel, tip_offset_mm: float) -> None:
        self._model, self._tip_offset_mm = model, tip_offset_mm
        self._windows = WindowBuffer(count_features(model.sensor_count), model.encoder.padding)
        self._colon = CoarseColon(model)
        self._tip_locator = TipLocator(self._colon)
        self._registration_monitor = RegistrationMonitor(model)
        min_chord_ratio = _CHORD_RATIO_FACTOR * model.min_chord_ratio
        self._sensor_checker = SensorChecker(model.sensor_count, min_chord_ratio)
        self._max_spacing_mm = max(model.spacings_mm, default=NEAR_ANUS_MM)
        self._station_weights = model.colon.compute_marker_weights(model.colon.station_arcs_mm)

    def estimate_frames(self, track: ScopeTrack) -> Estimates:
        model = self._model
        insertion = model.insertion_estimator.estimate_insertion(track)
        lengths = insertion.lengths_mm
        features = model.encoder.encode_features(track, insertion, model.lookup)
        windows = self._windows.append_frames(track.times_s, features)
        markers = model.predict_markers(windows, lengths)
        markers[np.isnan(lengths)] = np.nan
        radii = np.full(markers.shape[:2], np.nan)
        if model.calibration.radii_mm is not None:
            radii = interpolate_rows(model.calibration.radii_mm, lengths)

        tips = track.compute_tips(self._tip_offset_mm)
        deformed = self._colon.deform_centerline(markers)
        displacements = self._station_weights @ (markers - model.colon.markers)
        return Estimates(
            times_s=track.times_s,
            statuses=self._classify_frames(track, insertion, deformed),
            insertion_mm=np.where(lengths > 0, lengths + self._tip_offset_mm, lengths),
            markers=markers,
            radii_mm=radii,
            tips=tips,
            tip_arcs_mm=self._tip_locator.locate_tips(
                deformed, tips, track.directions[:, 0], lengths
            ),
            tip_radii_mm=np.full(len(track), np.nan),
            displacements=displacements.astype(np.float32),
            station_radii_mm=np.abs(radii @ self._station_weights.T, dtype=np.float32),
            scope_offsets=np.zeros(displacements.shape, np.float32),
        )

    def _classify_frames(
        self, track: ScopeTrack, insertion: Insertion, deformed: Floats
    ) -> tuple[Status, ...]:
        faults = self._sensor_checker.find_faults(
            track, insertion, np.array(self._model.spacings_mm)
        )
        is_far = insertion.untracked_mm > _MAX_UNCOVERED_SPACINGS * self._max_spacing_mm
        faults[Status.UNCOVERED] = insertion.inside[:, -1] & is_far
        faults[Status.SPARSE] = self._detect_sparse(insertion)
        faults[Status.UNFAMILIAR] = (
            self._detect_out_of_distribution(track, insertion)
            | self._detect_scope_beyond_wall(track, insertion, deformed)
            | self._registration_monitor.detect_misregistration(track, insertion)
        )
        return select_statuses(faults)

    def _detect_sparse(self, insertion: Insertion) -> Bools:
        offsets_mm = self._model.insertion_estimator.offsets_mm
        expected_inside = offsets_mm < insertion.lengths_mm[:, None] - NEAR_ANUS_MM
        lost_counts = (expected_inside & ~insertion.inside).sum(axis=1)
        exceeds_lost_limit = lost_counts > np.minimum(
            insertion.inside.sum(axis=1), _MAX_LOST_INSIDE
        )
        return exceeds_lost_limit | (
            insertion.untracked_mm > _MAX_UNTRACKED_SPACINGS * self._max_spacing_mm
        )

    def _detect_scope_beyond_wall(
        self, track: ScopeTrack, insertion: Insertion, deformed: Floats
    ) -> Bools:
        """Return the frames whose estimated colon does not contain the inserted sensors."""
        distances = np.sqrt(compute_squared_distances(track.positions, deformed))
        # A mirrored scope fits the other side of the colon, which is beyond its depth.
        depths = insertion.lengths_mm[:, None] - self._model.insertion_estimator.offsets_mm
        max_arcs = _ARC_TOLERANCE_FACTOR * self._colon.convert_depths_to_arcs(depths)
        distances[self._colon.arcs_mm > max_arcs[..., None] + _ARC_TOLERANCE_MM] = np.inf
        beyond_wall = np.maximum((distances - self._colon.radii_mm).min(axis=2), 0.0)
        squares = np.where(insertion.inside, beyond_wall**2, 0.0).sum(axis=1)
        return squares > _MAX_BEYOND_WALL_MM**2 * insertion.inside.sum(axis=1)

    def _detect_out_of_distribution(self, track: ScopeTrack, insertion: Insertion) -> Bools:
        lookup, lengths = self._model.lookup, insertion.lengths_mm
        deviations = compute_scope_deviation(track, insertion, lookup.interpolate_sensors(lengths))
        # With a second sensor, `SensorChecker` detects a flipped axis more reliably.
        cosines = np.vecdot(track.directions[:, 0], lookup.interpolate_directions(lengths)[:, 0])
        is_flipped = (track.present.sum(axis=1) == 1) & (cosines < 2 * BACKWARD_COSINE)
        return (
            (deviations > interpolate_rows(lookup.scope_spread_mm, lengths))
            | is_flipped
            | (lengths > lookup.max_length_mm + _LENGTH_TOLERANCE_MM)
        )


def compute_scope_deviation(track: ScopeTrack, insertion: Insertion, expected: Floats) -> Floats:
    """Return the mean distance (T,) of the inserted sensors from `expected` (T, N, 3)."""
    distances = np.where(insertion.inside, compute_norms(track.positions - expected), 0.0)
    return distances.sum(axis=1) / np.maximum(insertion.inside.sum(axis=1), 1)
