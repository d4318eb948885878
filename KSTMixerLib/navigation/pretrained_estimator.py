"""Estimates and their status from a pretrained model."""

from KSTMixerLib.model.pretrained.predictor import PretrainedPredictor
from KSTMixerLib.model.pretrained.pretrained_model import PretrainedModel
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.sensor_checks import SensorChecker, select_statuses
from KSTMixerLib.navigation.setup_monitor import SetupMonitor
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack

MAX_TIP_RADIUS_MM = 40.0
"""Beyond this 90% radius, the sensors do not locate the tip well enough for `ok`."""
_MIN_CHORD_RATIO = 0.05


class PretrainedEstimator:
    """Computes the estimates of a `PretrainedModel` for one stream's frames, in order."""

    def __init__(self, model: PretrainedModel, sensor_count: int, tip_offset_mm: float) -> None:
        self._tip_offset_mm = tip_offset_mm
        self._predictor = PretrainedPredictor(model, sensor_count, tip_offset_mm)
        self._sensor_checker = SensorChecker(sensor_count, _MIN_CHORD_RATIO)
        self._setup_monitor = SetupMonitor()

    def estimate_frames(self, track: ScopeTrack) -> Estimates:
        prediction = self._predictor.predict(track)
        faults = self._sensor_checker.find_faults(
            track, prediction.insertion, prediction.spacings_mm
        )
        faults[Status.UNFAMILIAR] = self._setup_monitor.detect_faults(
            track, prediction.fault_logits
        )
        faults[Status.SPARSE] = prediction.tip_radii_mm > MAX_TIP_RADIUS_MM
        return Estimates(
            times_s=track.times_s,
            statuses=select_statuses(faults),
            insertion_mm=prediction.insertion_mm,
            markers=prediction.markers,
            radii_mm=prediction.radii_mm,
            tips=track.compute_tips(self._tip_offset_mm),
            tip_arcs_mm=prediction.tip_arcs_mm,
            tip_radii_mm=prediction.tip_radii_mm,
            displacements=prediction.displacements,
            station_radii_mm=prediction.station_radii_mm,
            scope_offsets=prediction.scope_offsets,
        )
