import numpy as np
import pytest

from KSTMixerLib.ground_truth.swaps import Swap, correct_swaps
from KSTMixerLib.recording.files import read_recording
from Testing.recording.sample_runs import make_withdrawal
from Testing.shared_data import get_phantom_run_paths


def permute_labels(markers, rows, labels):
    permuted = markers.copy()
    permuted[rows, list(labels)] = markers[rows, np.roll(labels, 1)]
    return permuted


@pytest.mark.parametrize("rows", [slice(0, 6), slice(20, 21), slice(20, 45), slice(54, 60)])
@pytest.mark.parametrize("labels", [(2, 3), (0, 11), (4, 5, 9)])
def test_permuted_labels_are_corrected_in_any_rows(rows, labels):
    markers = make_withdrawal().markers
    corrected, swaps = correct_swaps(permute_labels(markers, rows, labels))
    np.testing.assert_array_equal(corrected, markers)
    assert swaps == [Swap(labels, rows)]


def test_overlapping_swaps_are_separated():
    markers = make_withdrawal().markers
    permuted = permute_labels(permute_labels(markers, slice(5, 15), (1, 2)), slice(10, 20), (7, 8))
    assert correct_swaps(permuted)[1] == [Swap((1, 2), slice(5, 15)), Swap((7, 8), slice(10, 20))]


def test_swap_is_corrected_while_markers_are_alternately_hidden():
    markers = make_withdrawal().markers
    markers[18:24, 2] = markers[23:28, 3] = markers[:, 0] = np.nan
    corrected, swaps = correct_swaps(permute_labels(markers, slice(20, 26), (2, 3)))
    np.testing.assert_array_equal(corrected, markers)
    assert swaps == [Swap((2, 3), slice(20, 26))]


def test_marker_at_hidden_marker_position_keeps_its_label():
    markers = make_withdrawal().markers
    markers[55:, 10] = markers[55:, 11]
    markers[55:, 11] = np.nan
    assert correct_swaps(markers)[1] == []


def test_real_tables_are_unchanged_at_any_rate_although_their_markers_jump():
    for path in get_phantom_run_paths():
        markers = read_recording(path).markers
        assert [correct_swaps(markers[::step])[1] for step in (1, 2, 3, 6)] == [[]] * 4


def test_one_second_swap_of_any_real_marker_pair_is_corrected():
    random = np.random.default_rng(0)
    for path in get_phantom_run_paths():
        markers = read_recording(path).markers
        # A round-robin schedule: 11 tables with 6 disjoint pairs each cover all 66 pairs.
        for index in range(11):
            pairs = [(index, 11), *(((index + k) % 11, (index - k) % 11) for k in range(1, 6))]
            permuted = markers
            for pair, start in zip(pairs, random.integers(len(markers) - 5, size=6), strict=True):
                permuted = permute_labels(permuted, slice(start, start + 6), pair)
            np.testing.assert_array_equal(correct_swaps(permuted)[0], markers)
