import numpy as np

from KSTMixerLib.ground_truth.jumps import flag_jumps


def find_flagged_rows(x_mm, rate_hz=6):
    markers = np.multiply.outer(x_mm, [[1.0, 0, 0]])
    return np.flatnonzero(flag_jumps(np.arange(len(x_mm)) / rate_hz, markers)).tolist()


def test_spike_is_flagged_but_not_the_return_from_it():
    assert find_flagged_rows([0, 0, 40, 0, 0]) == [2]


def test_persistent_jump_is_flagged_at_its_start():
    assert find_flagged_rows([0, 0, 40, 40, 40]) == [2]


def test_noise_and_hidden_motion_are_not_flagged():
    assert find_flagged_rows([0, 12, -5, *[np.nan] * 12, 50]) == []
    assert find_flagged_rows([np.nan] * 3) == []


def test_jump_that_interpolation_has_spread_over_fast_frames_is_flagged():
    assert find_flagged_rows([0] * 10 + [10, 20, 30, 40] + [50] * 20, rate_hz=40)[0] == 12
