"""The state that all use cases share, and the use cases connect, track, record and replay."""

import logging
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.live_truth import count_streamed_markers, extract_frame_markers
from KSTMixerLib.logic.jobs import Job, wait_until
from KSTMixerLib.logic.live_source import BufferedFrameSource, get_connection_key
from KSTMixerLib.logic.playback import Playback, find_truth_error
from KSTMixerLib.logic.recorder import Recorder
from KSTMixerLib.logic.scene_state import CachedValue, SceneState
from KSTMixerLib.logic.static_display import StaticDisplay, TargetSelection, select_targets
from KSTMixerLib.logic.tracking import Tracking
from KSTMixerLib.model.pretrained.pretrained_model import (
    Model,
    PretrainedModel,
    load_pretrained_model,
)
from KSTMixerLib.navigation.adaptation import adapt_to_recording, are_centerlines_aligned
from KSTMixerLib.navigation.live import STALE_AFTER_S
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.recording import RecordingHeader
from KSTMixerLib.scene.arrival_log import log_arrival
from KSTMixerLib.scene.nodes import Scene
from KSTMixerLib.scene.point_lists import NO_POINTS
from KSTMixerLib.scene.tracking_display import TrackingDisplay

_REPLAY_HISTORIES_S = (2.0, 16.0, 128.0, 1024.0)
_MIN_TRAVEL_MM = 25.0
"""Over twice `TargetMonitor`'s hysteresis, so its direction does not depend on older frames."""
_logger = logging.getLogger(__name__)


class Session:
    """Its owner calls `tick` every few milliseconds, and `refresh` a few times a second."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.message_listeners: list[Callable[[str], None]] = []
        self.scene_state = SceneState(scene, self.report_message)
        self.store = self.scene_state.store
        self.display = TrackingDisplay(scene)
        self.recorder = Recorder(self._on_recording_finished)
        self.live_source: BufferedFrameSource | None = None
        self.playback: Playback | None = None
        self.job: Job | None = None
        """The most recent job; it may have ended."""
        self._is_started = False
        self._replay_model: CachedValue[Model] = CachedValue()
        self._tracking: CachedValue[Tracking] = CachedValue()
        self._targets: CachedValue[TargetSelection] = CachedValue()
        self._truth_error: CachedValue[str] = CachedValue()
        self._recorded_truth_path: Path | None = None
        self._phantom_revision = self.scene_state.phantom.revision
        self._static_display = StaticDisplay(self.store, self.display)

    @property
    def tracking(self) -> Tracking | None:
        """The current estimates; None unless tracking or replaying."""
        return self._tracking.value

    @property
    def is_busy(self) -> bool:
        """Whether a job is running."""
        return self.job is not None and self.job.is_running

    @property
    def is_recording(self) -> bool:
        return self.recorder.writer is not None

    @property
    def is_stream_simulated(self) -> bool:
        """Whether the live stream is known to be simulated."""
        return False

    @property
    def is_replaying_other_ct(self) -> bool:
        """Whether the replayed recording's colon is not aligned with the scene's."""
        if self.playback is None or self.tracking is None:
            return False
        colon = self.scene_state.colon.value
        return colon is None or not are_centerlines_aligned(colon, self.tracking.model.colon)

    @property
    def excluded_targets(self) -> tuple[str, ...]:
        """The labels of the targets that are not on the colon."""
        return self._targets.value.excluded_labels if self._targets.value else ()

    def report_message(self, text: str) -> None:
        """Log `text`, and pass it to each of `message_listeners`."""
        _logger.info(text)
        for listener in self.message_listeners:
            listener(text)

    def connect(self) -> None:
        """Receive frames with the scene's connection settings, without estimating."""
        if self.playback is not None:
            self.stop()
        if self.live_source is None:
            self.scene_state.refresh()
            self.live_source = BufferedFrameSource(self.scene, self.scene_state.settings)

    def start(self) -> None:
        """Connect if necessary, and estimate each frame. Raise KSTMixerError without a colon."""
        self.refresh()
        self.require_model()
        self.connect()
        self._start_tracking()

    def stop(self) -> None:
        """Stop tracking or replaying, finish any recording and disconnect."""
        live_source, self.live_source = self.live_source, None
        self.playback, self._is_started = None, False
        if live_source is not None:
            live_source.source.close()
        self.refresh()
        self.stop_recording()

    def close(self) -> None:
        """Cancel any job, stop, and release the scene's observers and the 3D view."""
        self.cancel_job()
        with closing(self.display), closing(self.scene_state.phantom):
            self.stop()

    def cancel_job(self) -> None:
        if self.job is not None:
            self.job.cancel()

    def wait_for_tracking(self, timeout_s: float = 30.0) -> Tracking:
        """Process events until the status is `ok`; raise KSTMixerError after `timeout_s`."""

        def is_tracking() -> bool:
            self.refresh()  # The first frames may change the sensor count, and so the tracking.
            return self.tracking is not None and self.tracking.status is Status.OK

        if not wait_until(is_tracking, timeout_s):
            reason = self.tracking.status.reason if self.tracking else _("Call start() first.")
            message = _("No reliable estimate arrived within {timeout} s. {reason}")
            raise KSTMixerError(message.format(timeout=f"{timeout_s:g}", reason=reason))
        assert self.tracking is not None
        return self.tracking

    def require_model(self) -> Model:
        """Return the model in use, or raise the KSTMixerError that explains why there is none."""
        self.scene_state.colon.get_value()
        if (model := self.scene_state.model.get_value()) is None:
            raise KSTMixerError(_("Tracking needs a colon. Find its centerline first."))
        return model

    def get_recent_frames(self, duration_s: float = STALE_AFTER_S) -> list[Frame]:
        """Return the frames of the last `duration_s`; raise KSTMixerError if there are none."""
        if self.live_source is None:
            raise KSTMixerError(_("No tracker is connected. Connect one first."))
        if frames := self.live_source.get_recent_frames(duration_s):
            return frames
        reason = self.live_source.source.state.message
        raise KSTMixerError(_("No data is arriving. {reason}").format(reason=reason))

    def record(self, path: Path | str, notes: str = "") -> None:
        """Write each live frame to the new CSV file `path`, until `stop_recording` or `stop`."""
        self.get_recent_frames()  # The header lists the tools, so they must have been received.
        header = replace(self._make_live_header(), notes=notes, simulated=self.is_stream_simulated)
        self.recorder.start(Path(path), header, self._count_true_markers())

    def stop_recording(self) -> None:
        self.recorder.finish()

    def add_event(self, text: str) -> None:
        """Add `text` to the recording in progress, at the time of its newest frame."""
        self.recorder.add_event(text)

    def log_arrival(self) -> str:
        """Log the distance to the nearest target in Arrivals and the recording; return the text."""
        tracking, writer = self.tracking, self.recorder.writer
        if self.playback is not None:
            raise KSTMixerError(_("An arrival cannot be logged in a replay. Start live tracking."))
        if tracking is None or tracking.newest is None or math.isnan(tracking.tip_arc_mm):
            raise KSTMixerError(_("The tip is not being tracked, so its arrival cannot be logged."))
        if not (readings := tracking.read_targets()):
            raise KSTMixerError(_("No target is on the colon. Mark a target first."))
        nearest = min(readings, key=lambda reading: abs(reading.distance_mm))
        time_s, status = float(tracking.newest.track.times_s[-1]), tracking.status
        log_arrival(self.scene, nearest, time_s, status, writer.path.name if writer else "")
        text = f"At {nearest.label}: arrival error {nearest.distance_mm:+.1f} mm ({status})"
        self.add_event(text)
        return text

    def open_replay(self, path: Path | str) -> Playback:
        """Stop, and show the first frame of the recording `path`; `playback.player` plays it."""
        self.refresh()
        playback = Playback(Path(path))
        if playback.header.colon is None:
            self.require_model()
        self.stop()
        self.playback = playback
        self._start_tracking()
        self.tick()
        return playback

    def seek(self, frame_index: int) -> None:
        """Show a frame of the replay, with the estimate that it had live."""
        self.require_playback().seek(frame_index)
        self.refresh()
        self.tick()

    def require_playback(self) -> Playback:
        if self.playback is None:
            raise KSTMixerError(_("No recording is open. Open one for replay first."))
        return self.playback

    def get_truth_error(self) -> str:
        """Return why the ground truth of the replay, or else the last recording, is implausible.

        The text is empty if no check fails. Each recording is checked once.
        """
        playback, path = self.playback, self._recorded_truth_path

        def check_recording() -> str | None:
            recording = playback.recording if playback else path and read_recording(path)
            return find_truth_error(recording) if recording else None

        self._truth_error.update(playback or path, check_recording)
        return self._truth_error.value or self._truth_error.error_message

    def tick(self) -> None:
        """Process the frames that have arrived or are due."""
        tracking = self.tracking
        if self.playback is not None:
            self._recorded_truth_path = None
            frames, truth = self.playback.poll()
            if frames and tracking is not None:
                tracking.process_frames(frames, truth)
        elif self.live_source is not None:
            frames = self.live_source.poll()
            truth = self._extract_true_markers(frames)
            statuses = () if tracking is None else tracking.process_frames(frames, truth)
            self.recorder.append(frames, statuses, truth)

    def refresh(self) -> None:
        """Read the scene, and apply its changes to the connection, the tracking and the display."""
        if self.scene.IsBatchProcessing():
            return
        state, static_display = self.scene_state, self._static_display
        state.refresh()
        self._update_connection()
        self._update_phantom()
        playback, model = self.playback, self._update_active_model()
        colon = model.value.colon if model.value else state.colon.value
        static_display.show_colon(colon)
        setup = (state.settings.sensors, state.registered, state.tracker_to_ct.key)
        source = (playback, playback.seek_count) if playback else (self.live_source, setup)
        self._tracking.update((self._is_started, model.key, source), self._create_tracking)
        targets = None if self.is_replaying_other_ct else state.targets.value
        self._targets.update((targets, colon), lambda: select_targets(targets or NO_POINTS, colon))
        selection = self._targets.value
        static_display.show_targets(selection.points if selection else NO_POINTS, self.tracking)
        static_display.show_options(state.settings.display)
        static_display.show_handles(self.tracking is None)
        self.recorder.set_setup_key((setup, model.key))

    def _create_job(self, title: str, failure_message: str = "{reason}") -> Job:
        """Return a new job, which is polled once it is started. Only one runs at a time."""
        if self.job is not None and self.job.is_running:
            message = _('The job "{title}" is still running. Wait for it, or cancel it.')
            raise KSTMixerError(message.format(title=self.job.title))
        self.cancel_job()  # Deletes the directory of a job that was never started.
        self.job = Job(title, failure_message)
        return self.job

    def _on_recording_finished(self, path: Path, has_truth: bool) -> None:
        self._recorded_truth_path = path if has_truth else None
        self.report_message(_("Recorded {path}.").format(path=path))

    def _update_phantom(self) -> None:
        """Discard the previous phantom's scope shapes, which must not enter a registration."""
        if self._phantom_revision != self.scene_state.phantom.revision:
            self._phantom_revision = self.scene_state.phantom.revision
            self._static_display.invalidate_views()
            self._recorded_truth_path = None
            if self.live_source is not None:
                self.live_source.downsampled_history.clear()

    def _update_connection(self) -> None:
        """Reconnect if the settings changed, but not while recording: time restarts at zero."""
        source, key = self.live_source, get_connection_key(self.scene_state.settings)
        if source is not None and source.key != key and not self.is_recording:
            source.source.close()
            self.live_source = None
            self.live_source = BufferedFrameSource(self.scene, self.scene_state.settings)

    def _start_tracking(self) -> None:
        """Start estimating. On an error, the connection and any recording continue."""
        self._is_started = True
        self.refresh()
        if error := self._update_active_model().error or self._tracking.error:
            self.playback, self._is_started = None, False
            self.refresh()
            raise error

    def _update_active_model(self) -> CachedValue[Model]:
        """Return the scene's model, or in a replay one for the recording's colon and layout."""
        state = self.scene_state
        if self.playback is None:
            return state.model
        header = self.playback.header
        has_own_colon = header.colon is not None and header.colon.traced

        def create_model() -> Model:
            trained = state.trained_model.get_value()
            if header.colon is not None and (has_own_colon or state.colon.value is None):
                model = adapt_to_recording(trained or load_pretrained_model(header.colon), header)
            else:
                model = self.require_model()
            if not isinstance(model, PretrainedModel):
                return model
            is_same_scope = len(header.sensors.names) == len(state.settings.sensors.names)
            default_spacings_mm = state.spacings_mm if is_same_scope else None
            return replace(model, spacings_mm=header.spacings_mm or default_spacings_mm)

        key = (state.trained_model.key, state.spacings_mm) if has_own_colon else state.model.key
        self._replay_model.update((self.playback, key), create_model)
        return self._replay_model

    def _create_tracking(self) -> Tracking | None:
        model = self._update_active_model().value
        if not self._is_started or model is None:
            self.display.draw_frame()
            return None
        if self.playback is not None:
            return self._create_replay_tracking(model, self.playback)
        tracking = Tracking(model, self._make_live_header(), self.display)
        tracking.draw_estimate()
        return tracking

    def _create_replay_tracking(self, model: Model, playback: Playback) -> Tracking:
        """Estimate the current frame after enough history to determine the direction of travel."""
        times_s = playback.recording.times_s
        for history_s in _REPLAY_HISTORIES_S:
            start_s = times_s[playback.player.position] - history_s
            tracking = Tracking(model, playback.header, self.display)
            playback.queue_warm_up_frames(model, history_s)
            tracking.process_frames(*playback.poll())
            if start_s <= times_s[0] or tracking.compute_tip_range_mm(start_s) > _MIN_TRAVEL_MM:
                break
        return tracking

    def _make_live_header(self) -> RecordingHeader:
        state, sensors = self.scene_state, self.scene_state.settings.sensors
        received_names = self.live_source.received_names if self.live_source else ()
        return RecordingHeader(
            tool_names=tuple(dict.fromkeys(sensors.tool_names + received_names)),
            sensors=sensors,
            spacings_mm=state.spacings_mm,
            tracker_to_ct=state.tracker_to_ct.value,
            registered=state.registered,
            colon=state.colon.value,
        )

    def _count_true_markers(self) -> int:
        """Return the colon's marker count if any marker is streamed, and otherwise 0."""
        colon, source = self.scene_state.colon.value, self.live_source
        streamed_count = count_streamed_markers(source.received_names) if source else 0
        return len(colon.markers) if streamed_count and colon else streamed_count

    def _extract_true_markers(self, frames: list[Frame]) -> Floats | None:
        """Return the streamed markers (T, M, 3) in CT coordinates; NaN where one is missing."""
        count = self._count_true_markers() if frames else 0
        if not count:
            return None
        if self.scene_state.camera_to_ct.error:
            return np.full((len(frames), count, 3), np.nan)
        return extract_frame_markers(frames, count, self.scene_state.camera_to_ct.value)
