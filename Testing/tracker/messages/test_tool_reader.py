import struct

import numpy as np
import pyigtl
import pytest
from numpy.testing import assert_allclose

from KSTMixerLib.recording.limits import MAX_TOOLS
from Testing.tracker.wire import (
    NAMES,
    TURN,
    encode_message,
    encode_tdata,
    encode_tool_frame,
    encode_transform,
    make_pose,
    read_all_frames,
)

TIP = NAMES[0]
LONG = ("ColonoscopeShapeSensor1ToTracker", "ColonoscopeShapeSensor2ToTracker")
QUATERNION_POSE = struct.pack(">7f", *make_pose()[:3, 3], *TURN.as_quat())


@pytest.mark.parametrize(
    "data",
    [
        encode_transform(TIP),
        encode_transform(TIP, metadata={"TransformStatus": "OK", "TransformValid": "1"}),
        encode_transform(TIP, version=2),
        encode_transform(TIP, metadata={}, version=1),
        encode_transform(TIP + "\0x"),
        encode_message("POSITION", TIP, QUATERNION_POSE),
        encode_message("POSITION", TIP, QUATERNION_POSE[:24], metadata={}),
        encode_message("QTRANS", TIP, QUATERNION_POSE),
        encode_message("QTRANS", TIP, QUATERNION_POSE, metadata={"TransformStatus": "OK"}),
        encode_transform(TIP)[:50] + bytes(8) + encode_transform(TIP)[58:],  # The CRC is zero.
        encode_tdata([(TIP, make_pose())]),
        encode_tdata([(TIP, make_pose())], metadata={}),
        encode_message(
            "QTDATA", "Tracker", struct.pack(">20sBx", TIP.encode(), 2) + QUATERNION_POSE
        ),
    ],
    ids=range(13),
)
def test_every_message_type_and_version_gives_same_pose(data):
    (poses,), stream = read_all_frames(data)
    assert_allclose(poses[TIP], make_pose(), atol=1e-6)
    assert stream.get_error_message(0.0) == ""


def test_points_arrive_as_poses_under_their_names_or_numbers():
    positions = [[1, 2, 3], [4, 5, 6], [np.nan] * 3]
    points = pyigtl.PointMessage(positions, ["Cecum", "", "Hidden"], device_name="Marker")
    (poses,), _ = read_all_frames(points.pack() + encode_tool_frame(0.0))
    assert set(poses) == {"Cecum", "Marker02", *NAMES}
    assert_allclose(poses["Marker02"][:3], np.column_stack([np.eye(3), [4, 5, 6]]))


@pytest.mark.parametrize(
    "data",
    [
        encode_transform(TIP, matrix=np.eye(4)),
        encode_transform(TIP, matrix=np.eye(4), metadata={"TransformStatus": "OK"}),
        encode_transform(TIP, metadata={"TransformStatus": "OUT_OF_VOLUME"}),
        encode_transform(TIP, metadata={"TransformValid": "0"}),
        encode_tdata(
            [(TIP, make_pose())], metadata={f"{TIP}Status": "MISSING", f"{TIP}Index": "0"}
        ),
        encode_tdata([]),
    ],
    ids=range(6),
)
def test_sensor_marked_as_lost_gives_a_frame_without_it(data):
    frames, stream = read_all_frames(data)
    assert (frames, stream.get_error_message(0.0)) == ([{}], "")


@pytest.mark.parametrize(
    ("matrix", "expected_message"),
    [
        (make_pose(np.nan), "NaN"),
        (make_pose(np.inf), "infinity"),
        (make_pose(-3.7e28), "kilometer"),
        (make_pose() * 1.1, "not rigid"),
        (make_pose() @ np.diag([-1, 1, 1, 1]), "mirrors"),
        (np.zeros((4, 4)), "not rigid"),
    ],
)
def test_invalid_pose_is_reported_and_lost(matrix, expected_message):
    (poses,), stream = read_all_frames(
        encode_transform(TIP, matrix=matrix) + encode_tool_frame(0.0, NAMES[1:])
    )
    assert tuple(poses) == NAMES[1:]
    assert TIP in stream.get_error_message(0.0)
    assert expected_message in stream.get_error_message(0.0)


def test_rotation_with_rounding_error_is_accepted():
    (poses,), _ = read_all_frames(encode_transform(TIP, matrix=make_pose().round(3)))
    assert TIP in poses


def test_repeated_tdata_entry_is_reported_and_lost():
    (poses,), stream = read_all_frames(
        encode_tdata([(TIP, make_pose(1)), (NAMES[1], make_pose()), (TIP, make_pose(2))])
    )
    assert tuple(poses) == (NAMES[1],)
    assert f"{TIP} is repeated" in stream.get_error_message(0.0)


def test_name_truncated_inside_character_is_restored():
    name = "Darmspiegelungssondé1"
    (poses,), stream = read_all_frames(encode_transform(name), [name])
    assert tuple(poses) == stream.names_seen == (name,)


def test_full_names_in_metadata_resolve_collisions():
    single = b"".join(encode_transform(name, metadata={"IGTL_DEVICE_NAME": name}) for name in LONG)
    indices = {f"{name}Index": str(index) for index, name in enumerate(LONG)}
    listed = encode_tdata([(name, make_pose()) for name in LONG], 0.1, metadata=indices)
    frames, _ = read_all_frames(single + listed, LONG)
    assert [tuple(poses) for poses in frames] == [LONG, LONG]


@pytest.mark.parametrize("expected", [LONG, LONG[:1]])
def test_colliding_truncated_names_are_reported(expected):
    data = b"".join(
        encode_transform(name, time_s, make_pose(r))
        for time_s in (0, 1)
        for r, name in enumerate(LONG)
    )
    frames, stream = read_all_frames(data, expected)
    assert sum(LONG[0] in poses for poses in frames) < 2
    assert not any(LONG[1] in poses for poses in frames)
    assert "collide" in stream.get_error_message(0.0)
    assert LONG[0] in stream.get_error_message(0.0)


def test_message_lists_missing_and_received_names():
    _, stream = read_all_frames(encode_tool_frame(0.0, [*NAMES[:5], "ProbeToTracker"]))
    missing, seen = stream.describe_missing_data(0.0).split("Seen:")
    assert NAMES[5] in missing
    assert TIP not in missing
    assert "ProbeToTracker" in seen


def test_received_names_are_sanitized():
    name = "A\n\x1b[2J\u202eB" + "c" * 5000
    _, stream = read_all_frames(encode_transform("A", metadata={"IGTL_DEVICE_NAME": name}))
    assert stream.names_seen[0].isprintable()
    assert len(stream.names_seen[0]) <= 128


def test_tool_count_limit_exempts_expected_sensors():
    frames, stream = read_all_frames(
        encode_tool_frame(0.0, [f"Tool{n}" for n in range(1000)]) + encode_tool_frame(0.0)
    )
    assert len(stream.names_seen) == MAX_TOOLS + len(NAMES)
    assert set(NAMES) < set(frames[-1])
    assert "ignored" in stream.get_error_message(0.0)
