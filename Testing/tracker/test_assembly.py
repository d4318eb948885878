import random

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from KSTMixerLib.tracker.stream import Stream
from Testing.tracker.wire import (
    NAMES,
    encode_tool_frame,
    encode_transform,
    make_pose,
    read_all_frames,
)


def simulate_polling(timed_bytes, names=NAMES):
    """Poll every 10 ms of simulated time, and return each frame's delivery time and poses."""
    stream, pending, delivered = Stream(names, 0.0), sorted(timed_bytes, key=lambda x: x[0]), []
    for now_s in np.arange(0.0, pending[-1][0] + 3.0, 0.01):
        while pending and pending[0][0] <= now_s:
            stream.feed(pending.pop(0)[1], now_s)
        delivered += [(now_s, group.poses) for group in stream.pop_groups(now_s)]
    return delivered


def get_frame_numbers(frames):
    return [{name: matrix[0, 3] for name, matrix in poses.items()} for poses in frames]


def make_numbered_frames(sets):
    return [dict.fromkeys(names, number) for number, names in enumerate(sets)]


@given(
    st.lists(st.sets(st.sampled_from(NAMES), min_size=1).map(sorted), min_size=1, max_size=30),
    st.sampled_from([6, 40, 1000]),
    st.integers().map(random.Random),
)
def test_frames_that_share_timestamps_survive_losses_fragments_and_late_polls(
    sets, rate, generator
):
    assume(rate == 6 or max(map(len, sets[:2])) > 1)  # Else they could be one slow frame.
    data = b"".join(
        encode_tool_frame(number / rate, names, number) for number, names in enumerate(sets)
    )
    stream, groups, now_s = Stream(NAMES, 0.0), [], 0.0
    while data:
        size = generator.choice([1, 57, 106, 106, 300, 2000])
        now_s += generator.choice([0.0, 0.04, 5.0 if size > 100 else 0.0])
        stream.feed(data[:size], now_s)
        data = data[size:]
        groups += stream.pop_groups(now_s) + stream.pop_groups(now_s + 0.04)
    groups += stream.pop_groups(now_s + 1.0)
    assert get_frame_numbers(group.poses for group in groups) == make_numbered_frames(sets)


@pytest.mark.parametrize("sensor_index", [0, 2])
def test_single_tool_in_first_frame_is_not_merged_with_second(sensor_index):
    sets = [[NAMES[sensor_index]], NAMES[1:4], NAMES]
    frames, _ = read_all_frames(
        b"".join(encode_tool_frame(n / 1000, names, n) for n, names in enumerate(sets))
    )
    assert get_frame_numbers(frames) == make_numbered_frames(sets)


def test_complete_frame_is_delivered_at_once():
    assert [time_s for time_s, _ in simulate_polling([(0.0, encode_tool_frame(0.0))])] == [0.0]


def test_frame_with_same_sensors_uses_idle_timeout():
    delivered = simulate_polling(
        [(time_s, encode_tool_frame(time_s, NAMES[:3])) for time_s in (0, 1, 2)]
    )
    assert [time_s for time_s, _ in delivered] == pytest.approx([0.5, 1.05, 2.05], abs=0.015)


@pytest.mark.parametrize(("split_offset", "pause_s"), [(3 * 106, 0.3), (3 * 106 + 20, 1.5)])
def test_pause_within_a_frame_does_not_split_it(split_offset, pause_s):
    second = encode_tool_frame(0.1)
    delivered = simulate_polling(
        [
            (0.0, encode_tool_frame(0.0)),
            (0.1, second[:split_offset]),
            (0.1 + pause_s, second[split_offset:]),
        ]
    )
    assert [tuple(poses) for _, poses in delivered] == [NAMES, NAMES]


def test_late_reading_is_dropped_and_extends_timeout():
    sent = [(time_s, encode_tool_frame(time_s, NAMES[:5])) for time_s in (0, 1, 2)]
    sent += [(time_s + 0.2, encode_tool_frame(time_s, NAMES[5:])) for time_s in (1, 2)]
    assert [len(poses) for _, poses in simulate_polling(sent)] == [5, 5, 6]


@pytest.mark.parametrize(
    "compute_timestamp",
    [
        lambda time_s, order: time_s + order * 1e-5,
        lambda time_s, order: time_s + order * 1e-3,
        lambda time_s, order: (time_s + order * 1e-3) // (1 / 64) / 64,
        lambda time_s, order: time_s + order / 240,
        lambda time_s, order: None,
    ],
    ids=["separate", "staggered", "coarse clock", "evenly spread", "zero"],
)
def test_frames_are_assembled_without_a_shared_timestamp(compute_timestamp):
    sets = [NAMES] * 40 + [NAMES[:4]] * 3 + [NAMES] * 3 + [NAMES[1:]] * 3 + [NAMES] * 3
    frames, _ = read_all_frames(
        b"".join(
            encode_transform(name, compute_timestamp(number / 40, order), make_pose(number))
            for number, names in enumerate(sets)
            for order, name in enumerate(names)
        )
    )
    assert get_frame_numbers(frames) == make_numbered_frames(sets)


def test_constant_timestamp_does_not_drop_reappearing_sensor():
    sets = [NAMES[:5], NAMES[:5], NAMES[5:], NAMES]
    delivered = simulate_polling(
        [(number, encode_tool_frame(5.0, names)) for number, names in enumerate(sets)]
    )
    assert [tuple(poses) for _, poses in delivered] == sets


def test_auxiliary_tools_with_same_timestamp_join_in_any_order():
    generator = random.Random(0)
    sets = [generator.sample([*NAMES[: 6 - n % 2], "Stylus"], 7 - n % 2) for n in range(30)]
    frames, _ = read_all_frames(
        b"".join(encode_tool_frame(n / 40, names, n) for n, names in enumerate(sets))
    )
    assert get_frame_numbers(frames) == make_numbered_frames(sets)


def test_auxiliary_tools_at_another_rate_add_no_frames():
    sent = [(0.3 + n / 6, encode_tool_frame(n / 6)) for n in range(12)]
    sent += [(n / 30, encode_tool_frame(900 + n / 30, ["Marker01"])) for n in range(64)]
    assert [set(poses) for _, poses in simulate_polling(sent)] == [{*NAMES, "Marker01"}] * 12


def test_every_frame_is_delivered_when_no_expected_name_arrives():
    sets = [("CoilA", "CoilB")] * 20
    delivered = simulate_polling(
        [(n / 6, encode_tool_frame(n / 6, names, n)) for n, names in enumerate(sets)]
    )
    assert get_frame_numbers(poses for _, poses in delivered) == make_numbered_frames(sets)


def test_stylus_makes_frames_only_while_the_scope_is_out_of_range():
    in_range = [True] * 10 + [False] * 30 + [True] * 10
    sets = [("Stylus", *NAMES) if seen else ("Stylus",) for seen in in_range]
    delivered = simulate_polling(
        [(n / 10, encode_tool_frame(n / 10, names, n)) for n, names in enumerate(sets)]
    )
    assert get_frame_numbers(poses for _, poses in delivered) == make_numbered_frames(sets)
