"""Tracking with one model and one setup: frames in, the display and the readings out."""

from collections import deque

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.pretrained.pretrained_model import Model
from KSTMixerLib.navigation.live import LiveEstimator, Update
from KSTMixerLib.navigation.loops import has_loop
from KSTMixerLib.navigation.scope_path import ScopePathEstimator
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.navigation.targets import TargetMonitor, TargetReading
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.recording import RecordingHeader
from KSTMixerLib.scene.tracking_display import TrackingDisplay

_ERROR_INTERVAL_S = 0.15
_MAX_ERROR_SAMPLES = 400
_TRUTH_TIMEOUT_S = 0.5


class Tracking:
    """The properties describe the newest frame; a length is NaN where it is unknown."""

    def __init__(self, model: Model, header: RecordingHeader, display: TrackingDisplay) -> None:
        self.model = model
        self.newest: Update | None = None
        """The last batch of frames, as `track` and `estimates`."""
        self.errors: deque[tuple[float, float]] = deque(maxlen=_MAX_ERROR_SAMPLES)
        """Recent samples of (time_s, error_mm)."""
        self.target_monitor = TargetMonitor(model.colon, (), np.empty((0, 3)))
        self.scope_path: Floats = np.empty((0, 3))
        """The drawn scope (P, 3), tip first."""
        self._display = display
        self._estimator = LiveEstimator(
            model, header.sensors, header.tracker_to_ct, header.registered
        )
        self._path_estimator = ScopePathEstimator(model.colon)
        self._truth: Floats | None = None
        self._truth_time_s = -np.inf

    @property
    def status(self) -> Status:
        return Status.STALE if self.newest is None else self.newest.estimates.statuses[-1]

    @property
    def tip_arc_mm(self) -> float:
        """The tip's distance from the anus, along the rest centerline."""
        return np.nan if self.newest is None else float(self.newest.estimates.tip_arcs_mm[-1])

    @property
    def tip_radius_mm(self) -> float:
        """The 90% error radius of `tip_arc_mm`."""
        return np.nan if self.newest is None else float(self.newest.estimates.tip_radii_mm[-1])

    @property
    def insertion_mm(self) -> float:
        return np.nan if self.newest is None else float(self.newest.estimates.insertion_mm[-1])

    @property
    def is_looped(self) -> bool:
        return has_loop(self.scope_path, self.insertion_mm)

    @property
    def error_mm(self) -> float:
        """The mean distance between the estimated and the true markers."""
        if self.newest is None or self._truth is None:
            return np.nan
        distances = compute_norms(self.newest.estimates.markers[-1] - self._truth)
        distances = distances[~np.isnan(distances)]
        return float(distances.mean()) if len(distances) else np.nan

    def compute_tip_range_mm(self, start_s: float) -> float:
        """Return the range of the tip's arc length in the newest batch, from `start_s`."""
        if self.newest is None:
            return 0.0
        estimates = self.newest.estimates
        arcs = estimates.tip_arcs_mm[estimates.times_s >= start_s]
        arcs = arcs[~np.isnan(arcs)]
        return float(np.ptp(arcs)) if len(arcs) else 0.0

    def read_targets(self) -> list[TargetReading]:
        """Return each target's distance from the tip, and its proximity."""
        return self.target_monitor.measure_targets(self.tip_arc_mm)

    def process_frames(
        self, frames: list[Frame], truth: Floats | None = None
    ) -> tuple[Status, ...]:
        """Estimate all frames, draw the last, and return their statuses. `truth` is (T, M, 3)."""
        update = self._estimator.process_frames(frames)
        if update is None:
            return ()
        self.newest = update
        time_s, estimates = float(update.track.times_s[-1]), update.estimates
        for arc_mm in estimates.tip_arcs_mm.tolist():  # Proximity must not depend on batching.
            self.target_monitor.measure_targets(arc_mm)
        self._update_truth(truth, update.track.times_s)
        self.scope_path = self._path_estimator.estimate_path(update.track, estimates)
        self.draw_estimate()
        is_sample_due = not self.errors or time_s - self.errors[-1][0] > _ERROR_INTERVAL_S
        if self._truth is not None and is_sample_due:
            self.errors.append((time_s, self.error_mm))
        return estimates.statuses

    def show_truth(self, markers: Floats) -> None:
        self._truth = markers
        self.draw_estimate()

    def draw_estimate(self) -> None:
        status_message = None if self.status is Status.OK else self.status.reason
        if self.newest is None:
            self._display.draw_frame(status_message=status_message)
            return
        estimates = self.newest.estimates
        self._display.draw_frame(
            markers=estimates.markers[-1],
            scope=self.scope_path,
            tip_arc_mm=self.tip_arc_mm,
            radii_mm=estimates.radii_mm[-1],
            truth=self._truth,
            status_message=status_message,
            displacements=estimates.displacements[-1],
        )

    def _update_truth(self, truth: Floats | None, times_s: Floats) -> None:
        """Keep the last true markers until `_TRUTH_TIMEOUT_S`: a camera may have a lower rate."""
        if truth is not None and truth.shape[1] == len(self.model.colon.markers):
            indices = np.flatnonzero(~np.isnan(truth[..., 0]).all(axis=1))
            if len(indices):
                self._truth, self._truth_time_s = truth[indices[-1]], times_s[indices[-1]]
        if times_s[-1] - self._truth_time_s > _TRUTH_TIMEOUT_S:
            self._truth = None
