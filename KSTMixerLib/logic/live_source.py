"""The live source of frames, with a buffer of the most recent ones."""

import time
from collections import deque

from KSTMixerLib.base.dependencies import PYIGTL, require_dependencies
from KSTMixerLib.navigation.live import STALE_AFTER_S
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.scene.nodes import Scene
from KSTMixerLib.scene.settings import InputKind, Settings
from KSTMixerLib.scene.transform_source import TransformSource
from KSTMixerLib.tracker.source import FrameSource

_BUFFER_DURATION_S = 2.0
_MAX_BUFFERED_FRAMES = 5000
_HISTORY_INTERVAL_S = 0.5
_HISTORY_FRAME_COUNT = 60


def get_connection_key(settings: Settings) -> object:
    """Return the settings whose change requires a new connection."""
    return settings.input_kind, settings.host, settings.port, settings.sensors.tool_names


class BufferedFrameSource:
    def __init__(self, scene: Scene, settings: Settings) -> None:
        self.key = get_connection_key(settings)
        self.source = _open_source(scene, settings)
        self._arrivals: deque[tuple[float, Frame]] = deque(maxlen=_MAX_BUFFERED_FRAMES)
        self.downsampled_history: deque[Frame] = deque(maxlen=_HISTORY_FRAME_COUNT)
        """The last 30 s of frames, at 2 Hz."""

    @property
    def received_names(self) -> tuple[str, ...]:
        """The names of all tools that this connection has received."""
        return self.source.state.names_seen

    @property
    def rate_hz(self) -> float:
        """The frame rate, from the frames' timestamps: under load, one poll returns many."""
        times_s = [frame.time_s for _, frame in self._arrivals]
        later_count = sum(time_s > times_s[0] for time_s in times_s)
        return later_count / (times_s[-1] - times_s[0]) if later_count else 0.0

    def poll(self) -> list[Frame]:
        """Return the frames that have arrived since the last call, and buffer them."""
        frames, now_s, history = self.source.poll(), time.perf_counter(), self.downsampled_history
        self._arrivals.extend((now_s, frame) for frame in frames)
        while self._arrivals and now_s - self._arrivals[0][0] > _BUFFER_DURATION_S:
            self._arrivals.popleft()
        for frame in frames:
            if not history or frame.time_s - history[-1].time_s >= _HISTORY_INTERVAL_S:
                history.append(frame)
        return frames

    def get_recent_frames(self, duration_s: float = STALE_AFTER_S) -> list[Frame]:
        """Return the frames that arrived in the last `duration_s`, oldest first."""
        start_s = time.perf_counter() - duration_s
        return [frame for arrival_s, frame in self._arrivals if arrival_s >= start_s]


def _open_source(scene: Scene, settings: Settings) -> FrameSource:
    names = settings.sensors.tool_names
    if settings.input_kind is InputKind.SCENE:
        return TransformSource(scene, names)
    require_dependencies("OpenIGTLink", PYIGTL)
    from KSTMixerLib.tracker.receiver import TrackerReceiver

    listen = settings.input_kind is InputKind.LISTEN
    return TrackerReceiver(names, settings.host, settings.port, listen)
