from dataclasses import replace

import numpy as np
import pytest

from Benchmarks.simulation_realism import measure_movement, simulate_movement
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.training.runs import checked_runs
from Testing.shared_data import get_data_path


@pytest.fixture(scope="module")
def real_runs():
    paths = sorted(get_data_path("phantom-runs").glob("colonoscope[1-4]_*.dat"))
    return checked_runs([read_recording(path) for path in paths])


def test_displacement_is_from_rest_and_spread_is_between_runs(real_runs):
    at_rest = np.broadcast_to(real_runs[0].colon.markers, real_runs[0].markers.shape)
    runs = [
        replace(real_runs[0], markers=at_rest + shift) for shift in np.diag([3.0, 4.0, 0.0])[:2]
    ]
    movement = measure_movement(runs)
    assert (movement.displacement_mm, movement.spread_mm) == pytest.approx((3.5, 5.0))


def test_simulated_markers_move_and_differ_about_as_much_as_real_ones(real_runs):
    ratios = np.divide(simulate_movement(real_runs, 4), measure_movement(real_runs))
    np.testing.assert_allclose(ratios, 1.0, atol=0.2)
