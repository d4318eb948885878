"""Least-squares rigid registration of paired points (the Kabsch algorithm)."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_norms, make_rigid_transform, transform_points


def fit_rigid_transform(source: Floats, target: Floats, weights: Floats | None = None) -> Floats:
    """Return the least-squares 4 x 4 source_to_target for points (K, 3), without reflection."""
    weights = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_center, target_center = weights @ source, weights @ target
    left, _, right = np.linalg.svd((target - target_center).T * weights @ (source - source_center))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    return make_rigid_transform(rotation, target_center - rotation @ source_center)


def compute_fit_residuals(source: Floats, target: Floats) -> Floats:
    """Return the distances (K,) between paired points after `fit_rigid_transform`."""
    return compute_norms(transform_points(fit_rigid_transform(source, target), source) - target)


def compute_rms(values: Floats) -> float:
    """Return the root mean square of `values`."""
    return float(np.sqrt(np.mean(np.square(values))))


def compute_principal_deviations(points: Floats) -> Floats:
    """Return the standard deviations (3,) of `points` on their principal axes, descending."""
    return np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / np.sqrt(len(points))
