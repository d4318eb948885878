import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.model.windows import LAGS_S, WindowBuffer, find_window_rows, gather_windows

RATES_HZ = [6, 15, 30, 40, 50, 60, 1000]


def find_all_rows(times_s):
    return find_window_rows(times_s, np.arange(len(times_s)))


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_a_window_spans_the_same_time_at_any_rate(rate_hz):
    times_s = np.arange(4 * rate_hz) / rate_hz
    lags_s = times_s[-1] - times_s[find_all_rows(times_s)[-1]]
    np.testing.assert_allclose(lags_s, LAGS_S, atol=0.5 / rate_hz + 0.002)
    assert lags_s[0] == 0


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("start_s", [0.0, 1.8e9])
def test_rounded_timestamps_give_the_same_windows(rate_hz, start_s):
    times_s = np.arange(4 * rate_hz) / rate_hz
    for decimals in (3, 6):
        rounded = np.round(start_s + times_s, decimals)
        np.testing.assert_array_equal(find_all_rows(rounded), find_all_rows(times_s))


def test_a_window_never_holds_a_later_frame_even_of_the_same_time():
    rows = find_all_rows(np.array([0.0, 0.0, 0.1, 0.1, 0.1, 5.0]))
    assert (rows <= np.arange(6)[:, None]).all()
    assert rows[:, 0].tolist() == [0, 1, 2, 3, 4, 5]


def test_before_the_first_frame_a_window_is_padded_or_repeats_it():
    rows, features = find_all_rows(np.arange(2) / 6), np.array([[7.0], [8.0]])
    assert gather_windows(features, rows, 0.5)[1, :, 0].tolist() == [8, 7] + [0.5] * 16
    assert gather_windows(features, rows, None)[1, :, 0].tolist() == [8] + [7] * 17


@given(
    gaps_s=st.lists(st.sampled_from([0, 0.001, 0.025, 1 / 6, 0.9, 4]), min_size=1, max_size=90),
    batch=st.integers(1, 20),
    padding=st.sampled_from([None, 0.5]),
)
def test_the_buffer_gives_the_same_windows_however_frames_are_batched(gaps_s, batch, padding):
    times_s = np.cumsum(gaps_s)
    features = np.arange(len(times_s), dtype="f4")[:, None]
    buffer = WindowBuffer(1, padding)
    starts = range(0, len(times_s), batch)
    parts = [buffer.append_frames(times_s[i : i + batch], features[i : i + batch]) for i in starts]
    expected = gather_windows(features, find_all_rows(times_s), padding)
    np.testing.assert_array_equal(np.concatenate(parts), expected)


def test_the_buffer_keeps_no_more_than_a_window():
    buffer = WindowBuffer(1, None)
    for second in range(60):
        buffer.append_frames(second + np.arange(40) / 40, np.zeros((40, 1), dtype="f4"))
    assert len(buffer._times_s) < 3 * 40
