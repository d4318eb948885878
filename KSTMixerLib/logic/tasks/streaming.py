"""Tasks on an OpenIGTLink stream: track one, or serve a recording as one."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.logic.tasks.inputs import apply_layout, resolve_model
from KSTMixerLib.logic.tasks.scope_options import ScopeOptions
from KSTMixerLib.model.pretrained.pretrained_model import Model
from KSTMixerLib.navigation.estimate_file import format_summary
from KSTMixerLib.navigation.estimate_writer import EstimateWriter
from KSTMixerLib.navigation.live import LiveEstimator, Update
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.sensor_setup import (
    MAX_SENSORS,
    SensorSetup,
    find_default_sensors,
    get_default_sensor_names,
)
from KSTMixerLib.tracker.defaults import DEFAULT_HOST, DEFAULT_PORT
from KSTMixerLib.tracker.receiver import TrackerReceiver
from KSTMixerLib.tracker.server import RecordingServer
from KSTMixerLib.tracker.source import SourceState

_POLL_TIMEOUT_S = 0.1
_MESSAGE_INTERVAL_S = 2.0
_WARM_UP_FRAME_COUNT = 400
_SERVE_INTERVAL_S = 0.001
_LINGER_S = 0.5


class _StreamEstimator:
    """A `LiveEstimator` whose sensors, unless stated, are the default names that have arrived."""

    def __init__(self, model: Model, scope: ScopeOptions) -> None:
        self._model, self._scope = model, scope
        self._tracker_to_ct = scope.read_registration()
        self._recent_frames: deque[Frame] = deque(maxlen=_WARM_UP_FRAME_COUNT)
        count = scope.sensor_count or model.sensor_count
        self.detects_sensors = scope.names is None and count is None
        self._configure(count or len(find_default_sensors(scope.flipped or ())) or 1)

    def _configure(self, default_count: int) -> None:
        default_sensors = SensorSetup(get_default_sensor_names(default_count))
        self.sensors = self._scope.apply_to_sensors(default_sensors)
        self.model = apply_layout(self._model, self._scope.get_spacings(len(self.sensors.names)))
        self.live = LiveEstimator(self.model, self.sensors, self._tracker_to_ct)

    def process_frames(self, frames: list[Frame]) -> Update | None:
        """Return the update for `frames`; a new sensor restarts the estimator on recent frames."""
        if self.detects_sensors and frames:
            names = find_default_sensors(list({name for each in frames for name in each.poses}))
            if len(names) > len(self.sensors.names):
                self._configure(len(names))
                self.live.process_frames(list(self._recent_frames))
            self._recent_frames += frames
        return self.live.process_frames(frames)


def track_stream(
    model: str | Path,
    output: Path,
    scope: ScopeOptions,
    *,
    centerline: Path | None = None,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    listen: bool = False,
    seconds: float = math.inf,
    force: bool = False,
    log: Callable[[str], None] = print,
) -> str:
    """Append an estimate to `output` for each frame, for `seconds` or until KeyboardInterrupt.

    `model` is as for `resolve_model`. `log` receives the connection's messages.
    """
    if not seconds > 0:
        raise KSTMixerError(f"--seconds is {seconds:g}. Give a number above zero.")
    inputs = Path(model), centerline, scope.registration
    check_output_path(output, OutputKind.ESTIMATES, inputs, force=force)
    colon = read_colon(centerline) if centerline else None
    estimator = _StreamEstimator(resolve_model(model, colon), scope)
    possible_names = get_default_sensor_names(MAX_SENSORS) if estimator.detects_sensors else ()
    receiver = TrackerReceiver([*possible_names, *estimator.sensors.tool_names], host, port, listen)
    writer, has_tracked = EstimateWriter(output, estimator.model), False
    try:
        with closing(receiver), closing(writer):
            with suppress(KeyboardInterrupt):
                for update in _receive_updates(receiver, estimator, seconds, log):
                    writer.append(update.estimates)
                    has_tracked = has_tracked or bool(update.track.present.any())
            if not receiver.state.connected and (stale_update := estimator.live.mark_stale()):
                writer.append(stale_update.estimates)
            if not has_tracked:
                cause = _describe_missing_sensors(receiver.state, estimator.sensors)
                raise KSTMixerError(f"Nothing was tracked. {cause}")
    finally:
        if writer.backup_path:
            log(f"The earlier {output.name} is now {writer.backup_path.name}.")
    return format_summary(writer.status_counts, output)


def _receive_updates(
    receiver: TrackerReceiver,
    estimator: _StreamEstimator,
    seconds: float,
    log: Callable[[str], None],
) -> Iterator[Update]:
    """Yield updates for `seconds`, and log the connection's message when it changes."""
    start_s = last_check_s = time.perf_counter()
    last_message, has_sensors = "", False
    while (now_s := time.perf_counter()) - start_s < seconds:
        if update := estimator.process_frames(receiver.poll()):
            has_sensors = has_sensors or bool(update.track.present.any())
            yield update
        if now_s - last_check_s > _MESSAGE_INTERVAL_S:
            message = receiver.state.message
            if estimator.detects_sensors and has_sensors:  # The receiver lists every unused name.
                message = f"Tracking {len(estimator.sensors.names)} sensor(s)."
            if message != last_message:
                log(message)
            last_message, last_check_s, has_sensors = message, now_s, False
        receiver.wait(_POLL_TIMEOUT_S)


def _describe_missing_sensors(state: SourceState, sensors: SensorSetup) -> str:
    """Return why no sensor was tracked; missing names take precedence over a disconnection."""
    missing_names = [name for name in sensors.tool_names if name not in state.names_seen]
    if not (state.names_seen and missing_names):
        return state.message
    return (
        f"The tracker sent {', '.join(state.names_seen)}, and not {', '.join(missing_names)}. "
        "These are misnamed or out of range. Check --names, --reference and the tracking volume."
    )


def serve_recording(
    recording: Path,
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    speed: float = 1.0,
    loop: bool = False,
    truth: bool = False,
    log: Callable[[str], None] = print,
) -> str:
    """Play `recording` to OpenIGTLink clients; `log` receives the address once it is open."""
    run = read_recording(recording)
    with closing(RecordingServer(run, host, port, speed, loop, truth)) as server:
        log(f"Serving {len(run):,} frames on {host}:{server.port}")
        while not server.finished:
            server.serve_clients()
            time.sleep(_SERVE_INTERVAL_S)
        # On Windows, a client that writes to a closed connection loses its unread data.
        time.sleep(_LINGER_S)
    return "Reached the end of the recording."
