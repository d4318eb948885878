"""The demo's scene and a real session, which receive frames through a loopback socket."""

import selectors
import socket
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from Benchmarks.inputs import TRACKER_RATE_HZ, make_ping_pong_recording
from Benchmarks.timing import time_call
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.navigation.live import Update
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.standalone.application import start_application
from KSTMixerLib.tracker import sockets
from KSTMixerLib.tracker.defaults import DEFAULT_HOST
from KSTMixerLib.tracker.frame_serializer import FrameSerializer

if TYPE_CHECKING:
    from KSTMixerLib.logic.tracking import Tracking

_TIMEOUT_S = 30.0
_HEADER_VERSION = 2
"""The OpenIGTLink header version that is slower to parse."""


class LiveFixture:
    """`all_features` adds streamed ground truth, targets, error radii and slice following."""

    def __init__(self, all_features: bool) -> None:
        application = start_application()  # It supplies `slicer.i18n`, which the logic imports.
        from KSTMixerLib.logic.demo import Demo
        from KSTMixerLib.logic.session import Session

        demo = Demo()
        application.scene.Clear(False)
        self._views, self.session = application.window.views, Session(application.scene)
        with closing(demo.server):
            demo.start_session(self.session)
        self.run = make_ping_pong_recording(demo.recording, len(demo.recording), TRACKER_RATE_HZ)
        self.sent_count = 0
        self._serializer = FrameSerializer(self.run, loop=True, truth=all_features)
        state = self.session.scene_state
        if not all_features:
            application.scene.RemoveNode(state.store.get_node(Role.TARGETS))
        state.change_settings(display=DisplayOptions(radii=all_features, follow_tip=all_features))
        self._accept_connection(port=0)
        self.time_frames(1)

    def time_frames(self, count: int) -> float:
        """Send `count` frames, and return the seconds until the scene shows the last of them."""
        for index in range(self.sent_count, self.sent_count + count):
            self._connection.sendall(self._serializer.serialize_frame(index, _HEADER_VERSION))
        self.sent_count += count
        return time_call(lambda: self._receive_frames(count))

    def tick_until(self, condition: Callable[[], object]) -> None:
        deadline_s = time.perf_counter() + _TIMEOUT_S
        self.session.tick()
        while not condition():
            if time.perf_counter() > deadline_s:
                raise KSTMixerError(f"The session made no progress for {_TIMEOUT_S:g} s.")
            self.session.tick()

    def draw_views(self) -> None:
        """Refresh the session and render, as the window does between ticks."""
        self.session.refresh()
        self._views.draw_dirty_views()

    def restart_server(self) -> None:
        port = self._connection.getsockname()[1]
        self._connection.close()
        live_source = self.session.live_source
        self.tick_until(lambda: live_source and not live_source.source.state.connected)
        self._accept_connection(port)

    def close(self) -> None:
        self.session.close()
        self._connection.close()

    def _receive_frames(self, count: int) -> None:
        tracking = self.session.tracking
        assert tracking is not None
        while count > 0:
            count -= len(self._wait_for_update(tracking).track)

    def _wait_for_update(self, tracking: "Tracking") -> Update:
        previous = tracking.newest
        self.tick_until(lambda: tracking.newest is not previous and tracking.status != Status.STALE)
        assert tracking.newest is not None
        return tracking.newest

    def _accept_connection(self, port: int) -> None:
        with socket.create_server((DEFAULT_HOST, port)) as listener:
            self.session.scene_state.change_settings(port=listener.getsockname()[1])
            self.session.refresh()
            self.tick_until(lambda: sockets.is_ready(listener, selectors.EVENT_READ))
            self._connection = listener.accept()[0]
        self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
