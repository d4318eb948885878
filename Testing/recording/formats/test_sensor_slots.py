from itertools import combinations

import numpy as np
import pytest

from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.formats.sensor_slots import assign_slots
from Testing.shared_data import get_phantom_run_paths

STRAIGHT = np.outer(np.arange(6), [135.0, 0, 0])


def list_assigned_slots(frames):
    return [slots.tolist() for slots in assign_slots(frames)]


@pytest.mark.parametrize("expected_slots", [[0], [0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 2, 4, 5]])
def test_first_frame_is_assigned_by_distances(expected_slots):
    assert list_assigned_slots([STRAIGHT[expected_slots]]) == [expected_slots]


def test_lost_tip_leaves_its_slot_empty():
    expected_slots = [[0, 1, 2], [1, 2], [1, 2], [0, 1, 2], [0, 1]]
    assert (
        list_assigned_slots(
            [STRAIGHT[slots] + 5 * index for index, slots in enumerate(expected_slots)]
        )
        == expected_slots
    )


def test_reappearing_sensor_is_assigned_by_position():
    expected_slots = [[0, 1, 2, 3], [0, 3], [0, 2, 3]]
    assert list_assigned_slots([STRAIGHT[slots] for slots in expected_slots]) == expected_slots


@pytest.mark.parametrize("lost", [*combinations(range(5), 1), *combinations(range(5), 2)])
def test_any_one_or_two_sensors_hidden_in_real_runs_leave_the_others_in_their_slots(lost):
    for path in get_phantom_run_paths()[::3]:
        positions = read_recording(path).compute_scope_track().positions
        positions[5:30, list(lost)] = np.nan
        expected_slots = [np.flatnonzero(~np.isnan(frame[:, 0])).tolist() for frame in positions]
        assert (
            list_assigned_slots(
                frame[slots] for frame, slots in zip(positions, expected_slots, strict=True)
            )
            == expected_slots
        )
