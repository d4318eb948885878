"""Marker movement in real withdrawals, beside simulated ones in the same rest shapes.

python -m Benchmarks.simulation_realism RUN.dat RUN.dat ...
"""

import sys
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.insertion import InsertionLengthEstimator
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.simulation.runs import simulate_runs
from KSTMixerLib.training.runs import Run, checked_runs

COMPARED_LENGTHS_MM = np.arange(80.0, 720.0, 20.0)
BANDWIDTH_MM = 15.0


class Movement(NamedTuple):
    """Means over markers and insertion lengths."""

    displacement_mm: float
    """From the run's own rest shape."""
    spread_mm: float
    """Between the displacements of two runs at the same insertion length."""


def measure_movement(withdrawals: Sequence[Run]) -> Movement:
    """Return the movement of two or more `withdrawals`."""
    profiles = [_compute_displacement_profile(run) for run in withdrawals]
    differences = [first - second for first, second in combinations(profiles, 2)]
    return Movement(*(float(compute_norms(np.array(v)).mean()) for v in (profiles, differences)))


def simulate_movement(real_runs: Sequence[Run], withdrawal_count: int = 12) -> Movement:
    """Return the mean movement of simulated withdrawals in each real run's rest shape."""
    movements = []
    for seed, real in enumerate(real_runs):
        runs = simulate_runs(real.colon, 2 * withdrawal_count, seed, real.spacings_mm.tolist())
        movements.append(measure_movement(checked_runs(runs[1::2])))
    return Movement(*np.mean(movements, axis=0).tolist())


def _compute_displacement_profile(run: Run) -> Floats:
    """Return displacements (lengths, M, 3), smoothed so that marker noise does not count."""
    estimator = InsertionLengthEstimator(run.colon, run.spacings_mm.tolist())
    lengths = estimator.estimate_insertion(run.track).lengths_mm
    known = ~np.isnan(lengths)
    distances = (COMPARED_LENGTHS_MM[:, None] - lengths[known]) / BANDWIDTH_MM
    return np.tensordot(softmax(-0.5 * distances**2, 1), run.markers[known] - run.colon.markers, 1)


if __name__ == "__main__":
    given_runs = checked_runs([read_recording(Path(path)) for path in sys.argv[1:]])
    print(f"Real: {measure_movement(given_runs)}\nSimulated: {simulate_movement(given_runs)}")
