"""Frames to estimates. The panel, `track`, `predict` and the evaluation all use this module."""

from dataclasses import replace

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.pretrained.history import find_history_frames
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.navigation.adaptation import adapt_model, adapt_to_layout, adapt_to_recording
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.lookup_estimator import LookupEstimator
from KSTMixerLib.navigation.pretrained_estimator import PretrainedEstimator
from KSTMixerLib.navigation.recent_cell_cache import find_cached_frames
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording

# Enough frames to spread NumPy's overhead, few enough to stay in the processor's cache.
_BATCH_FRAMES = 64


class Estimator:
    """Turns one stream of frames into estimates.

    An estimate uses no later frame, and does not depend on how the frames are batched.

    Args:
        model: From `load_pretrained_model`, `load_model` or `train_model`.
        tip_offset_mm: The distance from the first sensor forward to the tip. By default the first
            track supplies it, and if that track is a recording's, the model is adapted to the
            recording as `predict` does.
        registered: False marks every estimate `unregistered`.

    Attributes:
        model: The model in use, after any adaptation.
    """

    def __init__(
        self, model: Model, tip_offset_mm: float | None = None, registered: bool = True
    ) -> None:
        self.model, self._tip_offset_mm, self._registered = model, tip_offset_mm, registered
        self._backend: LookupEstimator | PretrainedEstimator | None = None
        self._sensor_count = model.sensor_count

    def process(self, track: ScopeTrack) -> Estimates:
        """Estimate the stream's next frames.

        Args:
            track: At least one frame of the scope, in the CT's millimeters RAS. Sensors that the
                model has and the track lacks count as lost.

        Returns:
            One row for each frame of `track`.

        Raises:
            KSTMixerError: If `track` has more sensors than the model's layout.
        """
        backend = self._backend = self._backend or self._create_backend(track)
        track = _mark_invalid_poses(self._pad_sensors(track))
        if len(track) <= _BATCH_FRAMES:
            estimates = backend.estimate_frames(track)
        else:
            batches = (track[i : i + _BATCH_FRAMES] for i in range(0, len(track), _BATCH_FRAMES))
            estimates = Estimates.from_batches([backend.estimate_frames(each) for each in batches])
        _blank_lost_frames(estimates, track)
        if self._registered:
            return estimates
        return replace(estimates, statuses=(Status.UNREGISTERED,) * len(track))

    def check_sensor_count(self, count: int) -> None:
        """Raise KSTMixerError if the model's layout has fewer than `count` sensors."""
        if self._sensor_count is None or count <= self._sensor_count:
            return
        if isinstance(self.model, PretrainedModel):
            raise KSTMixerError(
                f"The scope has {count} sensors, and the stated spacing is for "
                f"{self._sensor_count}. Give one spacing for each pair of neighboring sensors."
            )
        raise KSTMixerError(
            f"The scope has {count} sensors and the model was trained for {self._sensor_count}. "
            "Name only the model's sensors, or use the pretrained model."
        )

    def _create_backend(self, track: ScopeTrack) -> LookupEstimator | PretrainedEstimator:
        tip_offset_mm = self._tip_offset_mm
        if tip_offset_mm is None:
            tip_offset_mm = track.tip_offset_mm
            if track.header is not None:
                self.model = adapt_to_recording(self.model, track.header)
                self._registered &= track.header.registered
        self._sensor_count = self.model.sensor_count or track.positions.shape[1]
        if isinstance(self.model, PretrainedModel):
            return PretrainedEstimator(self.model, self._sensor_count, tip_offset_mm)
        return LookupEstimator(self.model, tip_offset_mm)

    def _pad_sensors(self, track: ScopeTrack) -> ScopeTrack:
        count = track.positions.shape[1]
        if self._sensor_count is None or count == self._sensor_count:
            return track
        self.check_sensor_count(count)
        lost = np.full((len(track), self._sensor_count - count, 3), np.nan)
        positions, directions = (np.hstack([a, lost]) for a in (track.positions, track.directions))
        return ScopeTrack(track.times_s, positions, directions)


def _mark_invalid_poses(track: ScopeTrack) -> ScopeTrack:
    """Return `track` with every pose that is not wholly finite marked as lost."""
    is_finite = np.isfinite(track.positions) & np.isfinite(track.directions)
    if is_finite.all():
        return track
    is_valid = is_finite.all(axis=2, keepdims=True)
    positions, directions = np.where(is_valid, [track.positions, track.directions], np.nan)
    return ScopeTrack(track.times_s, positions, directions)


def _blank_lost_frames(estimates: Estimates, track: ScopeTrack) -> None:
    """Set the tip's values to NaN where it is lost, and all values where every sensor is."""
    present = track.present
    if present[:, 0].all():
        return
    for values in (estimates.tip_arcs_mm, estimates.tip_radii_mm):
        values[~present[:, 0]] = np.nan
    for values in (
        *(estimates.insertion_mm, estimates.markers, estimates.radii_mm),
        *(estimates.displacements, estimates.station_radii_mm, estimates.scope_offsets),
    ):
        values[~present.any(axis=1)] = np.nan


def predict(model: Model, recording: Recording, colon: Colon | None = None) -> Estimates:
    """Estimate every frame of a recording, as `kstmixer predict` and live tracking do.

    Args:
        model: From `load_pretrained_model`, `load_model` or `train_model`.
        recording: Its registration, sensor setup and spacings are applied.
        colon: The present rest shape, to which `model` is adapted. By default a trained
            model is adapted to the recording's, if that was traced from a CT.

    Returns:
        One row per frame, in the CT's millimeters RAS.

    Raises:
        KSTMixerError: If the recording has no frames, or another colon or more sensors than a
            trained model.
    """
    model = adapt_model(model, colon) if colon else adapt_to_recording(model, recording.header)
    return estimate_recording(model, recording)


def estimate_recording(model: Model, recording: Recording) -> Estimates:
    """Return the estimates of `model` in its own colon, without reading the recording's.

    The evaluation needs this: under the paper's protocol, a test run's rest shape is unknown.
    """
    if not len(recording):
        raise KSTMixerError(f"{recording.name} has no frames. Choose another recording.")
    header = recording.header
    model = adapt_to_layout(model, header)
    estimator = Estimator(model, header.sensors.tip_offset_mm, header.registered)
    return estimator.process(recording.compute_scope_track())


def find_warm_up_frames(model: Model, track: ScopeTrack) -> list[int]:
    """Return the few frames of `track` that give a new `Estimator` its long-term state.

    The last seconds before a frame of interest must follow them in full.
    """
    if isinstance(model, PretrainedModel):
        return find_history_frames(track)
    return find_cached_frames(track.positions[:, 0])
