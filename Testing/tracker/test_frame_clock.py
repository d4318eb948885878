import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from KSTMixerLib.tracker.frame_clock import FrameClock
from Testing.tracker.wire import encode_timestamp

TIMES = np.arange(100) / 40
LATER = TIMES > 1


def compute_frame_times(timestamps, arrivals):
    clock, earliest = FrameClock(), [arrivals[0], *arrivals[:-1]]
    return [
        clock.compute_frame_time(*timing)
        for timing in zip(timestamps, earliest, arrivals, strict=True)
    ]


@pytest.mark.parametrize("speed", [0.1, 1, 10, 100])
def test_valid_intervals_are_preserved_at_any_speed_and_across_gap(speed):
    times = np.arange(600) / 6 + 30 * (np.arange(600) > 300)
    assert_allclose(
        compute_frame_times(list(map(encode_timestamp, times)), 77 + times / speed), times, 0, 1e-9
    )


def test_timestamps_may_start_at_zero():
    timestamps = [round(time_s * 2**32) for time_s in TIMES]
    assert compute_frame_times(timestamps, TIMES / 10) == TIMES.tolist()


@pytest.mark.parametrize(
    "sent",
    [
        [None] * 100,
        [5.0] * 100,
        -TIMES,
        TIMES + 3600 * LATER,
        TIMES + 5 * LATER,
        TIMES - 3600 * LATER,
        TIMES - 0.1 * LATER,
        TIMES * 1000,
        np.floor(TIMES),
    ],
    ids=["zero", "frozen", "falling", "+1 h", "+5 s", "-1 h", "-0.1 s", "milliseconds", "seconds"],
)
def test_invalid_timestamps_fall_back_to_arrival_times(sent):
    assert_allclose(
        compute_frame_times(list(map(encode_timestamp, sent)), TIMES + 77), TIMES, atol=1e-6
    )


@pytest.mark.parametrize("outlier", [None, 9999.0, TIMES[49]])
def test_outlier_timestamp_shifts_no_other_frame(outlier):
    sent = [*TIMES[:50], outlier, *TIMES[51:]]
    times = compute_frame_times(list(map(encode_timestamp, sent)), TIMES / 10)
    assert_allclose(np.delete(times, 50), np.delete(TIMES, 50), atol=1e-9)


@given(st.lists(st.tuples(st.integers(0, 2**64 - 1) | st.integers(0, 2**34), st.floats(0, 9))))
def test_times_start_at_zero_and_never_decrease(timings):
    times = compute_frame_times(*zip((7, 1.0), *timings, strict=True))
    assert times[0] == 0
    assert times == sorted(times)
