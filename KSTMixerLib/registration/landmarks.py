"""Rigid registration by paired landmarks, with checks for degenerate and mismatched sets."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.rigid_fit import (
    compute_fit_residuals,
    compute_principal_deviations,
    compute_rms,
    fit_rigid_transform,
)
from KSTMixerLib.geometry.transforms import compute_norms, transform_points

MIN_LANDMARKS = 3
MAX_LANDMARKS = 500
MIN_SEPARATION_MM = 4.0
MIN_OFF_LINE_MM = 8.0
MIN_OFF_LINE_FRACTION = 0.05
MAX_SIZE_RATIO = 2.0
NOISE_RMS_MM = 3.5
"""A lower RMS is accepted unchecked: noise alone can make a planar set fit better mirrored."""
MIN_CORRECTION_GAIN = 3.0
"""A set is rejected if mirroring, reversing or a swap reduces its RMS by this factor."""
MAX_RMS_FRACTION = 0.15
"""The maximum RMS as a fraction of the set's RMS radius."""
SWAP_CANDIDATE_COUNT = 8


@dataclass(frozen=True, eq=False)
class LandmarkRegistration:
    source_to_target: Floats
    residuals_mm: Floats
    """(K,) each landmark's distance from its target after the fit."""
    rms_mm: float
    leave_one_out_mm: float | None
    """The RMS error at a landmark that is excluded from the fit; None for three landmarks."""


def register_landmarks(source: Floats, target: Floats) -> LandmarkRegistration:
    """Fit a rigid transform to paired landmarks.

    Args:
        source: (K, 3) the measured points in the tracker's millimeters, with K from 3 to 500.
        target: (K, 3) the same landmarks on the CT, in the same order, in millimeters RAS.

    Raises:
        KSTMixerError: If the points are repeated, collinear, scaled, mirrored or out of order.
    """
    _check_counts(source, target)
    _check_layout(target, "on the CT")
    _check_scale(source, target)
    _check_layout(source, "as measured")
    residuals = compute_fit_residuals(source, target)
    rms = compute_rms(residuals)
    if rms > NOISE_RMS_MM:
        _check_common_mistakes(source, target, residuals)
        _check_residuals(target, residuals)
    return LandmarkRegistration(
        fit_rigid_transform(source, target),
        residuals,
        rms,
        _compute_leave_one_out_error(source, target),
    )


def _check_counts(source: Floats, target: Floats) -> None:
    if len(source) != len(target):
        raise KSTMixerError(
            f"{len(source)} landmarks were measured and {len(target)} are on the CT. "
            "Measure each landmark once."
        )
    if not MIN_LANDMARKS <= len(source) <= MAX_LANDMARKS:
        raise KSTMixerError(
            f"A registration needs {MIN_LANDMARKS} to {MAX_LANDMARKS} landmarks, not "
            f"{len(source)}. Use four or more, spread around the colon."
        )
    missing = np.flatnonzero(~np.isfinite(source + target).all(axis=1))
    if len(missing):
        raise KSTMixerError(f"Landmark {missing[0] + 1} has no position. Measure it again.")


def _compute_size(points: Floats) -> float:
    """Return the RMS distance of `points` (K, 3) from their centroid."""
    return float(compute_norms(compute_principal_deviations(points)))


def _check_scale(source: Floats, target: Floats) -> None:
    ratio = _compute_size(source) / _compute_size(target)
    if not 1 / MAX_SIZE_RATIO < ratio < MAX_SIZE_RATIO:
        raise KSTMixerError(
            f"The measured landmarks span {ratio:.2g} times as far as those on the CT. Check that "
            "they are in millimeters, not meters, and that each is at a distinct position."
        )


def _check_layout(points: Floats, description: str) -> None:
    duplicates = np.argwhere(
        np.triu(compute_norms(points[:, None] - points) < MIN_SEPARATION_MM, k=1)
    )
    if len(duplicates):
        first, second = duplicates[0] + 1
        raise KSTMixerError(
            f"Landmarks {first} and {second} {description} are the same point repeated. "
            "Give each a distinct position."
        )
    if _is_collinear(points):
        raise KSTMixerError(
            f"The landmarks {description} are nearly collinear, which leaves the rotation about "
            "their line unknown. Add one well away from that line."
        )


def _is_collinear(points: Floats) -> bool:
    along, *across = compute_principal_deviations(points)
    return bool(np.hypot(*across) < max(MIN_OFF_LINE_MM, MIN_OFF_LINE_FRACTION * along))


def _check_common_mistakes(source: Floats, target: Floats, residuals: Floats) -> None:
    """Raise KSTMixerError if `source` fits much better mirrored, reversed or with one swap."""
    corrections = {
        "The measured landmarks are a mirror image of those on the CT. Check their order, and "
        "that no axis is reversed, as left for right.": source * [-1, 1, 1],
        "The landmarks were measured in reverse order. Measure them in the CT's order.": (
            source[::-1]
        ),
    }
    for first, second in combinations(np.sort(np.argsort(residuals)[-SWAP_CANDIDATE_COUNT:]), 2):
        swapped = source.copy()
        swapped[[first, second]] = source[[second, first]]
        corrections[
            f"Landmarks {first + 1} and {second + 1} seem to be swapped. "
            "Measure them in the CT's order."
        ] = swapped
    rms = {
        message: compute_rms(compute_fit_residuals(corrected, target))
        for message, corrected in corrections.items()
    }
    best_message = min(rms, key=rms.__getitem__)
    if MIN_CORRECTION_GAIN * rms[best_message] < compute_rms(residuals):
        raise KSTMixerError(best_message)


def _check_residuals(target: Floats, residuals: Floats) -> None:
    rms = compute_rms(residuals)
    if rms > MAX_RMS_FRACTION * _compute_size(target):
        raise KSTMixerError(
            f"The measured landmarks do not match those on the CT: the RMS error is {rms:.0f} mm, "
            f"and landmark {residuals.argmax() + 1} is the worst. Check their order and positions."
        )


def _compute_leave_one_out_error(source: Floats, target: Floats) -> float | None:
    if len(source) == MIN_LANDMARKS:
        return None
    errors = [
        compute_norms(
            transform_points(fit_rigid_transform(source[is_used], target[is_used]), source[index])
            - target[index]
        )
        for index, is_used in enumerate(~np.eye(len(source), dtype=bool))
        if not _is_collinear(target[is_used])
    ]
    return compute_rms(np.array(errors)) if errors else None
