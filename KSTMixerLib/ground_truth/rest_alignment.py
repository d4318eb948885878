"""Detection of a marker table that is mirrored, shifted, rotated or scaled against the colon."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.rigid_fit import fit_rigid_transform
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.ground_truth.jumps import flag_jumps
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.plausibility import COORDINATES_REMEDY

MAX_OFFSET_MM = 10.0
"""A smaller offset is accepted as registration error."""
MIN_RESIDUAL_RATIO = 3.0
"""A larger offset is an error if a similarity transform reduces it by this factor."""
MIN_MARKER_COUNT = 4
MIN_INLIER_COUNT = 6
MIN_SECTION_FRACTION = 0.05
MIN_JUMPING_FRACTION = 0.75
MAX_FITTED_ROWS = 40
FIT_ITERATIONS = 8
MIN_REPORTED_SCALE_ERROR = 0.05
MIN_REPORTED_ANGLE_DEG = 4.0


@dataclass(frozen=True, eq=False)
class _SimilarityFit:
    residual_mm: float
    scale: float
    angle_deg: float


def check_rest_alignment(table: MarkerTable, colon: Colon) -> None:
    """Raise if `table`, in CT coordinates, has the colon's rest shape only in another pose.

    The scope deforms only part of the colon, so in some row most markers are at their rest
    positions. A jump of all markers at once, as when the camera moves, starts a new section, and
    each section is checked separately.
    """
    jump_counts = flag_jumps(table.times_s, table.positions).sum(axis=1)
    visible_counts = (~np.isnan(table.positions[..., 0])).sum(axis=1)
    is_boundary = jump_counts >= np.maximum(MIN_JUMPING_FRACTION * visible_counts, MIN_MARKER_COUNT)
    min_visible_count = max(MIN_MARKER_COUNT, 0.75 * visible_counts.max())
    for section in np.split(np.arange(len(visible_counts)), np.flatnonzero(is_boundary)):
        rows = section[visible_counts[section] >= min_visible_count]
        if not len(rows) or len(section) < MIN_SECTION_FRACTION * len(visible_counts):
            continue
        if cause := _find_misalignment(table.positions[rows], colon.markers):
            start_s, end_s = table.times_s[section[[0, -1]]]
            raise KSTMixerError(
                f"From {start_s:.1f} to {end_s:.1f} s of the table, its markers are {cause} "
                f"relative to the colon's rest markers. {COORDINATES_REMEDY}"
            )


def _find_misalignment(positions: Floats, rest: Floats) -> str | None:
    """Describe the transform between `rest` (M, 3) and `positions` (T, M, 3), if there is one."""
    offset_mm = _compute_inlier_radius(compute_norms(positions - rest)).min()
    if offset_mm <= MAX_OFFSET_MM:
        return None
    rows = positions[np.linspace(0, len(positions) - 1, MAX_FITTED_ROWS).astype(int)]
    direct, mirrored = (
        min((_fit_similarity(row * signs, rest) for row in rows), key=lambda fit: fit.residual_mm)
        for signs in ([1, 1, 1], [-1, 1, 1])
    )
    if offset_mm < MIN_RESIDUAL_RATIO * min(direct.residual_mm, mirrored.residual_mm):
        return None
    if 2 * mirrored.residual_mm < direct.residual_mm:
        return "mirrored (one axis is reversed, or two are exchanged)"
    if abs(direct.scale - 1) > MIN_REPORTED_SCALE_ERROR:
        return f"scaled by {1 / direct.scale:.2f}"
    if direct.angle_deg > MIN_REPORTED_ANGLE_DEG:
        return f"rotated by {direct.angle_deg:.0f} degrees"
    return f"shifted by {offset_mm:.0f} mm"


def _compute_inlier_radius(distances: Floats) -> Floats:
    """Return the smallest radius that holds a majority of `distances` (..., M), ignoring NaN."""
    counts = (~np.isnan(distances)).sum(axis=-1, keepdims=True)
    inlier_counts = np.minimum(np.maximum(counts // 2 + 1, MIN_INLIER_COUNT), counts)
    return np.take_along_axis(np.sort(distances), inlier_counts - 1, axis=-1)[..., 0]


def _fit_similarity(measured: Floats, rest: Floats) -> _SimilarityFit:
    """Fit `measured` (M, 3) to `rest` by iteratively reweighted least squares."""
    is_visible = ~np.isnan(measured[:, 0])
    source, target = measured[is_visible], rest[is_visible]
    weights = np.ones(len(source))
    for _ in range(FIT_ITERATIONS):
        source_variance, target_variance = (
            np.trace(np.cov(points.T, aweights=weights, bias=True)) for points in (source, target)
        )
        scale = float(np.sqrt(target_variance / max(source_variance, 1e-9)))
        transform = fit_rigid_transform(scale * source, target, weights)
        residuals = compute_norms(transform_points(transform, scale * source) - target)
        weights = 1 / (residuals**2 + max(float(np.median(residuals)), 1.0) ** 2)
    angle_deg = np.degrees(Rotation.from_matrix(transform[:3, :3]).magnitude())
    return _SimilarityFit(float(_compute_inlier_radius(residuals)), scale, float(angle_deg))
