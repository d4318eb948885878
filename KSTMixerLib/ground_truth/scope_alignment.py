"""Validation of a marker table's coordinates against the scope, without rest markers."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.rigid_fit import compute_principal_deviations, fit_rigid_transform
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.plausibility import COORDINATES_REMEDY
from KSTMixerLib.ground_truth.scope_offsets import MarkerCurve, ScopeSamples, compute_offsets

MAX_DISTANCE_MM = 26.0
"""Accepted median distance of the sensors from the polyline through markers on the outer wall."""
MIN_DISTANCE_RATIO = 1.8
"""A larger distance is an error if a rigid transform or reflection reduces it by this factor."""
MIN_SPREAD_RATIO = 0.75
"""A scope that covers less of the colon than this would fit it in many poses."""
MIN_SAMPLE_COUNT = 50
MAX_SAMPLE_COUNT = 250
ICP_ITERATIONS = 15


def check_scope_alignment(table: MarkerTable, samples: ScopeSamples) -> None:
    """Raise if the scope follows the markers of `table` only after a transform or reflection."""
    # A sensor far from the tip's path is outside the phantom.
    tip_distances_mm, _ = KDTree(np.unique(samples.tip_path, axis=0)).query(samples.positions)
    selected = np.flatnonzero(tip_distances_mm < MAX_DISTANCE_MM)
    selected = selected[:: len(selected) // MAX_SAMPLE_COUNT + 1]
    points, is_known = MarkerCurve(table, None).compute_points(samples.times_s[selected])
    is_covered = is_known.any(axis=1)
    points, is_known = points[is_covered], is_known[is_covered]
    positions = samples.positions[selected][is_covered]
    if len(positions) < MIN_SAMPLE_COUNT:
        return
    if compute_norms(compute_principal_deviations(positions)) < MIN_SPREAD_RATIO * compute_norms(
        compute_principal_deviations(points[0])
    ):
        return

    def compute_distance(moved: Floats) -> float:
        offsets = compute_offsets(points, is_known, moved)
        is_inside = offsets.is_valid if offsets.is_valid.mean() > 0.25 else slice(None)
        return float(np.median(compute_norms(offsets.vectors[is_inside])))

    def align_positions(moved: Floats) -> Floats:
        for _ in range(ICP_ITERATIONS):
            vectors = compute_offsets(points, is_known, moved).vectors
            weights = 1 / (compute_norms(vectors) ** 2 + MAX_DISTANCE_MM**2)
            moved = transform_points(fit_rigid_transform(moved, moved - vectors, weights), moved)
        return moved

    distance_mm = compute_distance(positions)
    if distance_mm <= MAX_DISTANCE_MM:
        return
    centered, curve_center = positions - positions.mean(axis=0), points.mean(axis=(0, 1))
    starts = [positions, *(centered * signs + curve_center for signs in product((1, -1), repeat=3))]
    aligned_mm = min(compute_distance(align_positions(start)) for start in starts)
    if distance_mm > MIN_DISTANCE_RATIO * aligned_mm:
        raise KSTMixerError(
            f"The scope's sensors are {distance_mm:.0f} mm from the line through the table's "
            f"markers, and {aligned_mm:.0f} mm once it is shifted, rotated or mirrored. "
            + COORDINATES_REMEDY
        )
