"""Runs a pretrained model on one stream."""

from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.model.insertion import Insertion, InsertionLengthEstimator
from KSTMixerLib.model.pretrained.correction import Corrector
from KSTMixerLib.model.pretrained.features import compute_inputs
from KSTMixerLib.model.pretrained.history import HistoryBuffer, ScopeHistory
from KSTMixerLib.model.pretrained.network import NetworkOutputs
from KSTMixerLib.model.pretrained.pretrained_model import PretrainedModel
from KSTMixerLib.model.spacing_meter import SpacingMeter
from KSTMixerLib.recording.frames import ScopeTrack

_NETWORK_BATCH_STATIONS = 1600
"""Frames times stations per call of the network: its activations stay in the processor's cache."""
UNTRACED_RADIUS_FACTOR = 1.5
"""For a colon known only by its markers; it gives 90% coverage on real runs 1 to 4."""
_GEOMETRIC_RANGE_MM = 90.0
"""Within about this distance of the anus, a sensor gives a better insertion than the network."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """T frames, in millimeters RAS. The arrays are those of `Estimates`."""

    markers: Floats
    radii_mm: Floats
    displacements: Floats
    station_radii_mm: Floats
    scope_offsets: Floats
    tip_arcs_mm: Floats
    tip_radii_mm: Floats
    insertion_mm: Floats
    fault_logits: Floats
    """(T, len(FAULT_NAMES))."""
    spacings_mm: Floats
    """(T, N - 1) as stated, or as measured so far."""
    insertion: Insertion
    """By the sensors' geometry alone."""


class PretrainedPredictor:
    """Runs the network on a stream's frames, in order. A row without any sensor is undefined."""

    def __init__(self, model: PretrainedModel, sensor_count: int, tip_offset_mm: float) -> None:
        self._model, self._tip_offset_mm = model, tip_offset_mm
        self._history = HistoryBuffer(sensor_count)
        self._spacing_meter = SpacingMeter(sensor_count)
        self._insertion_estimator = InsertionLengthEstimator(model.colon, ())
        self._marker_weights = model.colon.compute_station_weights(model.colon.marker_arcs_mm)
        correction = model.correction
        self._corrector = None if correction is None else Corrector(correction.table, model.colon)

    def predict(self, track: ScopeTrack) -> Prediction:
        """Return the prediction for the stream's next frames, with any phantom correction."""
        prediction = self._predict_uncorrected(track)
        if self._corrector is None:
            return prediction
        rest_markers, lengths_mm = self._model.colon.markers, prediction.insertion_mm
        at_markers, displacements = self._corrector.correct_displacements(
            lengths_mm, prediction.markers - rest_markers, prediction.displacements
        )
        radii_mm, station_radii_mm = self._corrector.correct_radii(
            lengths_mm, prediction.radii_mm, prediction.station_radii_mm
        )
        tips = track.compute_tips(self._tip_offset_mm)
        return replace(
            prediction,
            markers=rest_markers + at_markers,
            radii_mm=radii_mm,
            displacements=displacements,
            station_radii_mm=station_radii_mm,
            # The correction moves the colon, and not the scope.
            scope_offsets=prediction.scope_offsets + prediction.displacements - displacements,
            tip_arcs_mm=self._corrector.project_tips(tips, displacements, prediction.tip_arcs_mm),
        )

    def _predict_uncorrected(self, track: ScopeTrack) -> Prediction:
        colon, spacings = self._model.colon, self._get_spacings(track)
        offsets = np.zeros(track.present.shape)
        offsets[:, 1:] = spacings.cumsum(axis=1)
        # The network takes only sensors behind the tip, so it locates a sensor ahead of it instead.
        behind_mm, ahead_mm = max(self._tip_offset_mm, 0.0), max(-self._tip_offset_mm, 0.0)
        outputs = self._run_network(self._history.append_frames(track), offsets + behind_mm)

        insertion = self._insertion_estimator.estimate_insertion(track, offsets)
        geometric_mm = insertion.lengths_mm + self._tip_offset_mm * (insertion.lengths_mm > 0)
        weights = np.exp(-((insertion.untracked_mm / _GEOMETRIC_RANGE_MM) ** 2))
        # Training has no frame in which every tracked sensor is outside.
        weights[~insertion.inside.any(axis=1)] = 1.0
        inserted_mm = weights * geometric_mm + (1 - weights) * (outputs.insertion_mm - ahead_mm)
        displacements = outputs.displacements.mT
        radius_factor = 1.0 if colon.traced else UNTRACED_RADIUS_FACTOR
        station_radii_mm = radius_factor * outputs.radii_mm
        return Prediction(
            markers=colon.markers + self._marker_weights @ displacements,
            radii_mm=np.abs(station_radii_mm @ self._marker_weights.T),
            displacements=displacements,
            station_radii_mm=station_radii_mm,
            scope_offsets=outputs.scope_offsets.mT,
            tip_arcs_mm=(outputs.tip_arcs_mm - ahead_mm).astype(float).clip(0.0, colon.length_mm),
            tip_radii_mm=radius_factor * outputs.tip_radii_mm,
            insertion_mm=np.maximum(inserted_mm, 0.0),
            fault_logits=outputs.fault_logits,
            spacings_mm=spacings,
            insertion=insertion,
        )

    def _get_spacings(self, track: ScopeTrack) -> Floats:
        if self._model.spacings_mm is None:
            return self._spacing_meter.measure_spacings(track)
        return np.full((len(track), len(self._model.spacings_mm)), self._model.spacings_mm)

    def _run_network(self, history: ScopeHistory, offsets_mm: Floats) -> NetworkOutputs:
        inputs = compute_inputs(self._model.stations, history, offsets_mm)
        size = _NETWORK_BATCH_STATIONS // inputs.features.shape[-1]
        if len(offsets_mm) <= size:
            return self._model.network(inputs)
        batches = (inputs.get_frames(slice(i, i + size)) for i in range(0, len(offsets_mm), size))
        columns = zip(*map(self._model.network, batches), strict=True)
        return NetworkOutputs(*map(np.concatenate, columns))
