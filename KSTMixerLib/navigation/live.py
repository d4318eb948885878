"""An estimator for polled frames, which marks its last estimate stale when they stop."""

import time
from dataclasses import dataclass, replace

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.model.pretrained.pretrained_model import Model
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import Frame, ScopeTrack
from KSTMixerLib.recording.sensor_setup import SensorSetup

STALE_AFTER_S = 1.0


@dataclass(frozen=True, eq=False)
class Update:
    track: ScopeTrack
    estimates: Estimates
    """One for each frame of `track`."""


class LiveEstimator:
    def __init__(
        self,
        model: Model,
        sensors: SensorSetup,
        tracker_to_ct: Floats | None = None,
        registered: bool = True,
    ) -> None:
        self._sensors, self._tracker_to_ct = sensors, tracker_to_ct
        self._estimator = Estimator(model, sensors.tip_offset_mm, registered)
        self._estimator.check_sensor_count(len(sensors.names))
        self._newest: Update | None = None
        self._last_received_s = 0.0

    def process_frames(self, frames: list[Frame]) -> Update | None:
        """Return the estimates of `frames`; after `STALE_AFTER_S` without any, `mark_stale()`."""
        if frames:
            track = self._sensors.track_from_frames(frames, self._tracker_to_ct)
            self._newest = Update(track, self._estimator.process(track))
            self._last_received_s = time.perf_counter()
            return self._newest
        return (
            None
            if time.perf_counter() - self._last_received_s < STALE_AFTER_S
            else self.mark_stale()
        )

    def mark_stale(self) -> Update | None:
        """Return the last estimate again as stale, or None if no frame came since the last call."""
        last, self._newest = self._newest, None
        if last is None:
            return None
        return Update(last.track[-1:], replace(last.estimates[-1:], statuses=(Status.STALE,)))
