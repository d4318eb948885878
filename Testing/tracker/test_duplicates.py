import struct
from itertools import permutations

import numpy as np
import pytest

from Testing.tracker.wire import (
    NAMES,
    TURN,
    encode_message,
    encode_tdata,
    encode_tool_frame,
    make_pose,
    read_all_frames,
)


def encode_frame(message_type, index, time_s, names=NAMES):
    """Encode the tracked `names` at r = `index`. TDATA also lists the other sensors, as lost."""
    if message_type == "TRANSFORM":
        return encode_tool_frame(time_s, names, index)
    if message_type == "TDATA":
        return encode_tdata(
            [(name, make_pose(index) if name in names else np.eye(4)) for name in NAMES], time_s
        )
    body = struct.pack(">7f", *make_pose(index)[:3, 3], *TURN.as_quat())
    return b"".join(encode_message("QTRANS", name, body, time_s) for name in names)


def read_indices(chunks, names=NAMES):
    frames, stream = read_all_frames(b"".join(chunks), names)
    assert stream.get_error_message(0.0) == ""
    return [[matrix[0, 3] for matrix in poses.values()] for poses in frames]


@pytest.mark.parametrize("message_types", list(permutations(["TRANSFORM", "TDATA", "QTRANS"], 2)))
@pytest.mark.parametrize("offset_s", [0.0, 0.002, None], ids=["shared", "separate", "zero"])
def test_frame_sent_in_two_message_types_is_delivered_once(message_types, offset_s):
    tracked_names = [NAMES] * 3 + [NAMES[1:]] * 3 + [NAMES] * 3
    chunks = [
        encode_frame(
            copy_type, index, None if offset_s is None else index / 40 + copy * offset_s, names
        )
        for index, names in enumerate(tracked_names)
        for copy, copy_type in enumerate(message_types)
    ]
    expected = [[index] * len(names) for index, names in enumerate(tracked_names)]
    assert read_indices(chunks) == expected


def test_lagging_message_type_adds_no_frame_and_continues_when_the_other_stops():
    chunks = []
    for index in range(13):
        if index < 6:
            chunks.append(encode_frame("TRANSFORM", index, index / 40))
        if index >= 3:
            chunks.append(encode_frame("TDATA", index - 3, (index - 3) / 40))
    assert read_indices(chunks) == [[index] * 6 for index in range(10)]


def test_stationary_scope_keeps_every_frame():
    chunks = [
        encode_frame(copy_type, 5, n / 100)
        for n in range(8)
        for copy_type in ("TRANSFORM", "TDATA")
    ]
    assert read_indices(chunks) == [[5] * 6] * 8


def test_two_copies_of_a_truncated_name_are_not_a_collision():
    names = ["ColonoscopeShapeSensor1ToTracker"]
    chunks = [encode_frame(copy_type, 1, 0.0, names) for copy_type in ("TRANSFORM", "QTRANS")]
    assert read_indices(chunks, names) == [[1]]
