"""Iterative closest points (Besl and McKay, 1992), with a caller-defined correspondence."""

from collections.abc import Callable
from dataclasses import dataclass

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.rigid_fit import compute_rms, fit_rigid_transform
from KSTMixerLib.geometry.transforms import compute_norms, transform_points

MAX_ITERATIONS = 60
CONVERGENCE_TOLERANCE_MM = 0.02
OUTLIER_MM = 25.0


@dataclass(frozen=True, eq=False)
class PointPairs:
    """Corresponding points in two coordinate systems."""

    source: Floats
    """(K, 3)."""
    target: Floats
    """(K, 3)."""

    def compute_distances(self, source_to_target: Floats) -> Floats:
        """Return the distances (K,) between the transformed `source` and `target`."""
        return compute_norms(transform_points(source_to_target, self.source) - self.target)


def iterate_closest_points(
    find_pairs: Callable[[Floats], PointPairs],
    initial: Floats,
    max_iterations: int = MAX_ITERATIONS,
) -> Floats:
    """Return the refined 4 x 4 source_to_target; `find_pairs` pairs points for each estimate.

    Pairs have Cauchy weights of scale `OUTLIER_MM`. The iteration stops at fewer than three pairs.
    """
    estimate = initial
    for _ in range(max_iterations):
        pairs = find_pairs(estimate)
        if len(pairs.source) < 3:
            break
        weights = 1 / (1 + (pairs.compute_distances(estimate) / OUTLIER_MM) ** 2)
        previous, estimate = estimate, fit_rigid_transform(pairs.source, pairs.target, weights)
        step_mm = compute_transform_distance_mm(previous, estimate, pairs.source)
        if step_mm < CONVERGENCE_TOLERANCE_MM:
            break
    return estimate


def compute_transform_distance_mm(first: Floats, second: Floats, points: Floats) -> float:
    """Return the RMS distance between `points` (K, 3) under the transforms `first` and `second`."""
    return compute_rms(compute_norms(transform_points(first - second, points)))
