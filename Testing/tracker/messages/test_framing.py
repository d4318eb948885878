import random
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.tracker.messages.decoding import DECODERS
from KSTMixerLib.tracker.messages.framing import Framer
from KSTMixerLib.tracker.stream import Stream
from Testing.tracker.wire import (
    NAMES,
    encode_message,
    encode_tdata,
    encode_tool_frame,
    encode_transform,
    make_pose,
    read_all_frames,
    replace_body_size,
)

IMAGE_WITH_EMBEDDED_MESSAGE = encode_message(
    "IMAGE", "Video", b"\7" * 99 + encode_transform("Inside") + b"\7" * 99
)


@given(st.lists(st.integers(0, 900), max_size=30))
def test_any_fragmentation_is_read_and_other_types_are_skipped(split_offsets):
    data = (
        encode_transform("A")
        + IMAGE_WITH_EMBEDDED_MESSAGE
        + encode_transform("B", metadata={"Key": "value"})
    )
    error_messages, edges = [], [0, *sorted(split_offsets), len(data) + 900]
    framer = Framer(DECODERS, error_messages.append)
    names = [
        message.name
        for second, (start, end) in enumerate(pairwise(edges))
        for message in framer.feed(data[start:end], second / 100)
    ]
    assert (names, error_messages, framer.has_partial_message) == (["A", "B"], [], False)


@pytest.mark.parametrize(
    ("corrupt_data", "expected_message"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not OpenIGTLink"),
        (random.Random(0).randbytes(5000), "not OpenIGTLink"),
        (encode_transform(NAMES[0])[:-1] + b"\1", "CRC"),
        (encode_transform(NAMES[0])[:80], "CRC"),
        (replace_body_size(encode_transform(NAMES[0]), 2**62), "size limit"),
        (replace_body_size(encode_message("IMAGE", "Video", b""), 2**40), "size limit"),
        (encode_message("TRANSFORM", NAMES[0], b"short"), "does not fit"),
        (encode_message("POSITION", NAMES[0], bytes(152)), "does not fit"),
    ],
    ids=["text", "noise", "crc", "truncated", "huge", "huge image", "short body", "long body"],
)
def test_corruption_is_reported_and_drops_no_other_message(corrupt_data, expected_message):
    frames, stream = read_all_frames(encode_tool_frame(0.0) + corrupt_data + encode_tool_frame(0.1))
    assert [tuple(poses) for poses in frames] == [NAMES, NAMES]
    assert expected_message in stream.get_error_message(0.0)
    assert stream.get_error_message(10.0) == ""


@pytest.mark.parametrize("message_type", ["TRANSFORM", "IMAGE"])
def test_wrong_size_below_the_limit_stalls_the_stream_only_briefly(message_type):
    stream = Stream(NAMES, 0.0)
    stream.feed(replace_body_size(encode_message(message_type, "Damaged", b""), 60_000), 0.0)
    for number in range(18):
        stream.feed(encode_tool_frame(number / 6), number / 6)
    assert len(stream.pop_groups(3.0)) >= 4
    assert "stated size" in stream.get_error_message(3.0)


def test_pause_inside_image_is_not_an_error():
    error_messages = []
    framer = Framer(DECODERS, error_messages.append)
    data = IMAGE_WITH_EMBEDDED_MESSAGE + encode_transform("A")
    messages = framer.feed(data[:70], 0.0) + framer.feed(data[70:80], 60.0)
    messages += framer.feed(data[80:], 60.1)
    assert ([message.name for message in messages], error_messages) == (["A"], [])


def test_large_image_is_not_stored():
    framer, chunk = Framer(DECODERS, pytest.fail), bytes(2**16)
    tracemalloc.start()
    framer.feed(replace_body_size(encode_message("IMAGE", "Video", b""), 1000 * len(chunk)), 0.0)
    for _ in range(1000):
        framer.feed(chunk, 0.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**18
    assert [message.name for message in framer.feed(encode_transform("A"), 0.0)] == ["A"]


def mutate_bytes(data, generator):
    data = bytearray(data)
    for _ in range(generator.randrange(4)):
        start = generator.randrange(len(data) + 1)
        filler = generator.choice([generator.randbytes, bytes, lambda count: b"\xff" * count])
        length = generator.choice([1, 2, 4, 30])
        data[start : start + length] = filler(generator.choice([length, length, 0, 9]))
    return bytes(data)


def test_fuzzed_bytes_cause_no_crash_or_large_allocation_and_the_stream_recovers():
    seeds = [
        encode_transform(NAMES[0]),
        encode_transform(
            NAMES[1], metadata={"IGTL_DEVICE_NAME": NAMES[1], "TransformStatus": "OK"}
        ),
        encode_tdata([(name, make_pose()) for name in NAMES], metadata={f"{NAMES[0]}Index": "0"}),
        encode_message("POINT", "Marker", bytes(272)),
        encode_message("QTDATA", "Tracker", b"\x3f" * 100),
        encode_message("POSITION", NAMES[2], b"\x3f" * 24),
    ]
    generator, stream = random.Random(1), Stream(NAMES, 0.0)
    tracemalloc.start()
    for step in range(4000):
        data = mutate_bytes(generator.choice(seeds), generator)
        if step % 2:  # With a valid CRC and size, so that the corruption reaches the decoders.
            message_type, version = generator.choice(list(DECODERS)), generator.choice([1, 2])
            data = encode_message(
                message_type, generator.choice(NAMES), data[58:], step, version=version
            )
        stream.feed(data, float(step))
        stream.pop_groups(float(step))
        assert stream.get_error_message(step).isprintable()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
    for step in range(4000, 4100):
        stream.feed(encode_tool_frame(step, r=7.0), float(step))
        groups = stream.pop_groups(float(step))
    assert [groups[0].poses[name][0, 3] for name in NAMES] == [7.0] * 6
