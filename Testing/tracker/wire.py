"""An OpenIGTLink encoder that is independent of the product's, and receiver test helpers."""

import socket
import struct
import time

import numpy as np
from pyigtl.messages import CRC64
from scipy.spatial.transform import Rotation

from KSTMixerLib.geometry.transforms import make_rigid_transform
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.sensor_setup import get_default_sensor_names
from KSTMixerLib.tracker.stream import Stream

NAMES = get_default_sensor_names(6)
EPOCH = 1_700_000_000
TURN = Rotation.from_rotvec([0.3, -0.5, 0.7])


def make_pose(r=1.0):
    return make_rigid_transform(TURN.as_matrix(), np.array([r, -20.0, 30.0]))


def encode_timestamp(time_s):
    """Return `time_s` in ticks after `EPOCH`, or 0 for None."""
    return 0 if time_s is None else EPOCH * 2**32 + round(time_s * 2**32)


def encode_metadata_entry(key, value):
    """Return (index entry, key and value bytes). `value` is a string or (MIBenum, bytes)."""
    key = key.encode() if isinstance(key, str) else key
    mibenum, value = (106, value.encode()) if isinstance(value, str) else value
    return struct.pack(">HHI", len(key), mibenum, len(value)), key + value


def encode_message(message_type, name, body, time_s=0.0, metadata=None, version=None):
    if metadata is not None:
        entries = [encode_metadata_entry(key, value) for key, value in metadata.items()]
        index = struct.pack(">H", len(entries)) + b"".join(header for header, _ in entries)
        texts = b"".join(text for _, text in entries)
        body = struct.pack(">HHII", 12, len(index), len(texts), 0) + body + index + texts
    version = version or (1 if metadata is None else 2)
    fields = (
        version,
        message_type.encode(),
        name.encode(),
        encode_timestamp(time_s),
        len(body),
        CRC64(body),
    )
    return struct.pack(">H12s20sQQQ", *fields) + body


def encode_matrix(matrix):
    return matrix[:3].T.astype(">f4").tobytes()


def encode_transform(name, time_s=0.0, matrix=None, **options):
    body = encode_matrix(make_pose() if matrix is None else matrix)
    return encode_message("TRANSFORM", name, body, time_s, **options)


def encode_tool_frame(time_s, names=NAMES, r=1.0):
    return b"".join(encode_transform(name, time_s, make_pose(r)) for name in names)


def encode_tdata(named_poses, time_s=0.0, **options):
    body = b"".join(
        struct.pack(">20sBx", name.encode(), 2) + encode_matrix(matrix)
        for name, matrix in named_poses
    )
    return encode_message("TDATA", "Tracker", body, time_s, **options)


def replace_body_size(data, size):
    return data[:42] + struct.pack(">Q", size) + data[50:]


def read_all_frames(data, names=NAMES):
    """Return the poses of each frame in a connection's `data`, and the stream that read it."""
    stream = Stream(names, 0.0)
    stream.feed(data, 0.0)
    return [group.poses for group in stream.flush_groups()], stream


def make_random_run(count, rate_hz=6.0, lost_fraction=0.0, seed=0):
    random = np.random.default_rng(seed)
    positions = random.normal(scale=100.0, size=(count, 6, 3))
    positions[random.random((count, 6)) < lost_fraction] = np.nan
    track = ScopeTrack(np.arange(count) / rate_hz, positions, random.normal(size=(count, 6, 3)))
    return Recording.from_scope_track(
        track, markers=random.normal(scale=100.0, size=(count, 12, 3))
    )


def collect_frames(receiver, until, server=None):
    """Poll until `until(frames)` holds."""
    frames, deadline_s = [], time.monotonic() + 60
    while not until(frames):
        assert time.monotonic() < deadline_s, f"{len(frames)} frames; {receiver.state}"
        if server:
            server.serve_clients()
        receiver.wait(0.002)
        frames += receiver.poll()
    return frames


def collect_frame_count(receiver, count, server=None):
    return collect_frames(receiver, lambda frames: len(frames) >= count, server)


def wait_for_message(receiver, expected_message):
    return collect_frames(receiver, lambda _: expected_message in receiver.state.message)


def connect_to_port(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)
