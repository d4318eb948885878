"""A tracker on loopback whose tools the test moves, in its own frame and with noise."""

import socket
import time

import numpy as np
import pyigtl
from PySide6.QtCore import QTimer

from KSTMixerLib.geometry.transforms import invert_rigid_transform, make_poses


class MockTracker:
    def __init__(self, tracker_to_ct=None, noise_mm=0.7, port=0):
        self.ct_to_tracker = (
            np.eye(4) if tracker_to_ct is None else invert_rigid_transform(tracker_to_ct)
        )
        self.noise_mm = noise_mm
        self.tools = {}
        """Poses in CT coordinates, by name."""
        self.frames_sent = 0
        self._frames = iter(())
        self._random = np.random.default_rng(0)
        self._listener = socket.create_server(("127.0.0.1", port))
        self._listener.setblocking(False)
        self.port = self._listener.getsockname()[1]
        self._client = None
        self._timer = QTimer(interval=25)
        self._timer.timeout.connect(self.send_frame)
        self._timer.start()

    def set_frame(self, frame):
        self._frames, self.tools = iter(()), dict(frame.poses)

    def set_tool_position(self, name, position):
        self.tools[name] = make_poses(np.array([position], float), np.array([[0.0, 1, 0]]))[0]

    def play_recording(self, recording):
        self._frames = recording.frames()

    def send_bytes(self, data):
        self._client.sendall(data)

    def close(self):
        self._timer.stop()
        self._listener.close()
        if self._client:
            self._client.close()

    def send_frame(self):
        try:
            self._client = self._listener.accept()[0]
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except BlockingIOError:
            if self._client is None:
                return
        if frame := next(self._frames, None):
            self.tools = dict(frame.poses)
        now = time.time()
        try:
            self.send_bytes(b"".join(self._pack_message(name, now) for name in self.tools))
            self.frames_sent += bool(self.tools)
        except OSError:
            self._client.close()
            self._client = None

    def _pack_message(self, name, now):
        pose = self.ct_to_tracker @ self.tools[name]
        pose[:3, 3] += self._random.normal(0, self.noise_mm, 3)
        return pyigtl.TransformMessage(pose, now, name).pack()
