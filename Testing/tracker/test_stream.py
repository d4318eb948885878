import struct

import numpy as np
import pytest

from KSTMixerLib.tracker.stream import Stream
from Testing.tracker.wire import (
    NAMES,
    encode_message,
    encode_tdata,
    encode_tool_frame,
    encode_transform,
    make_pose,
    read_all_frames,
)


@pytest.mark.parametrize(
    "data",
    [
        b"".join(encode_transform(name, matrix=np.eye(4)) for name in NAMES),
        b"".join(encode_transform(name, metadata={"TransformStatus": "MISSING"}) for name in NAMES),
        encode_tdata([(name, np.eye(4)) for name in NAMES]) + encode_transform("Stylus"),
        encode_tdata([]),
    ],
    ids=["identity", "status", "with stylus", "empty list"],
)
def test_all_sensors_out_of_range_is_reported_until_they_return(data):
    _, stream = read_all_frames(data)
    assert "every sensor as out of range" in stream.describe_missing_data(0.0)
    stream.feed(encode_tool_frame(0.1), 0.1)
    assert stream.describe_missing_data(0.1) == stream.describe_failure() == ""


def test_tracked_sensor_is_reported_only_after_a_second_out_of_range():
    _, stream = read_all_frames(encode_tool_frame(0.0))
    messages = []
    for time_s in (0.1, 0.9, 1.2):
        stream.feed(
            encode_transform(NAMES[0], time_s, np.eye(4)) + encode_tool_frame(time_s, NAMES[1:]),
            time_s,
        )
        messages.append(stream.describe_missing_data(time_s))
    assert messages[:2] == ["", ""]
    assert f"reports {NAMES[0]} as out of range" in messages[2]


@pytest.mark.parametrize(
    ("message_types", "expected_message"),
    [
        (["SENSOR", "STATUS", "IMAGE"], "not read: IMAGE, SENSOR."),
        (["STATUS", "RTS_TDATA"], "only status messages. Check that sensors are in range"),
    ],
)
def test_unread_message_types_are_reported_until_poses_arrive(message_types, expected_message):
    _, stream = read_all_frames(
        b"".join(encode_message(kind, "Device", bytes(30)) for kind in message_types)
    )
    assert expected_message in stream.describe_missing_data(0.0)
    stream.feed(encode_tool_frame(0.0), 0.0)
    assert stream.describe_missing_data(0.0) == ""


@pytest.mark.parametrize(
    ("reply", "expected_versions"),
    [
        (encode_message("RTS_TDATA", "", b"\0", metadata={}), [2]),
        (b"", [2, 1]),
        (encode_tdata([(NAMES[0], make_pose())]), [2, 1]),
    ],
    ids=["version 2", "no reply", "one version 1 frame"],
)
def test_tdata_is_requested_in_version_2_and_then_in_version_1(reply, expected_versions):
    stream = Stream(NAMES, 0.0)
    assert stream.get_pending_requests(0.5) == b""
    requests = [stream.get_pending_requests(1.1)]
    stream.feed(reply, 1.2)
    requests += filter(
        None, [stream.get_pending_requests(time_s) for time_s in (1.3, 2.5, 4.0, 9.0)]
    )
    headers = [struct.unpack_from(">H9s", request) for request in requests]
    assert headers == [(version, b"STT_TDATA") for version in expected_versions]
