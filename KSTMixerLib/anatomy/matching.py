"""Tests whether two centerlines are of the same colon, and estimates the rigid motion.

The sigmoid and the transverse colon move between scans. The fit therefore gives most weight to the
half of the colon with the smallest residuals.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.curves import find_monotonic_alignment
from KSTMixerLib.geometry.rigid_fit import compute_rms, fit_rigid_transform
from KSTMixerLib.geometry.transforms import compute_norms, make_rigid_transform, transform_points

MAX_LENGTH_RATIO = 1.3
MAX_SIZE_RATIO = 1.05
MAX_FIXED_SEGMENT_ERROR_MM = 12.0
MAX_RMS_MM = 30.0
CLICK_ERROR_MM = 8.0
_SAMPLE_COUNT = 100
_OVERSAMPLING = 6
_MAX_INDEX_STEP = 3 * _OVERSAMPLING
_END_TOLERANCE_MM = 30.0
_FIT_ITERATIONS = 25
_NOISE_MM = 0.5
_EXACT_FIT_MM = 2.0
_MIRROR = np.array([-1.0, 1.0, 1.0])
_REMEDY = "Load the CT that the model was trained for, or train a model for this colon."


@dataclass(frozen=True, eq=False)
class ColonMatch:
    trained_to_current: Floats
    """(4, 4), rigid; exactly the identity for a colon that has not been moved."""
    rms_mm: float
    """The RMS distance between the two centerlines under `trained_to_current`."""


@dataclass(frozen=True, eq=False)
class _Alignment:
    source_to_target: Floats
    distances_mm: Floats
    """From each source sample, anus first, to its match on the target."""
    anus_mm: float
    size_ratio: float
    """The median ratio of the target's pairwise distances to the source's."""

    @property
    def rms_mm(self) -> float:
        return compute_rms(self.distances_mm)

    @property
    def median_mm(self) -> float:
        return float(np.median(self.distances_mm))


def match_colons(trained: Colon, current: Colon) -> ColonMatch:
    """Return the rigid motion from `trained` to `current`.

    Raises KSTMixerError if `current` is another colon, a mirror image or reversed.
    """
    shorter, longer = sorted([trained.length_mm, current.length_mm])
    if longer > MAX_LENGTH_RATIO * shorter:
        raise KSTMixerError(
            f"The model is of another colon: its colon is {trained.length_mm:,.0f} mm long, and "
            f"this one {current.length_mm:,.0f} mm. {_REMEDY}"
        )
    source = trained.interpolate_centerline(np.linspace(0, trained.length_mm, _SAMPLE_COUNT))
    target = current.interpolate_centerline(
        np.linspace(0, current.length_mm, _OVERSAMPLING * (_SAMPLE_COUNT - 1) + 1)
    )
    fitted = _fit_alignment(source, target)
    wall_mm = 0.0 if trained.traced == current.traced else _get_traced_radius(trained, current)
    _check_orientation(fitted, source, target)
    _check_same_shape(fitted, wall_mm)
    unmoved = _evaluate_alignment(np.eye(4), source, target)[0]
    if _is_unmoved(unmoved, fitted, wall_mm):
        return ColonMatch(np.eye(4), unmoved.rms_mm)
    if wall_mm and fitted.anus_mm > CLICK_ERROR_MM:
        # The fit has moved outer-wall markers into the lumen, so the anus sets the translation.
        rotation = fitted.source_to_target[:3, :3]
        anchored = make_rigid_transform(rotation, current.anus - rotation @ trained.anus)
        fitted = _evaluate_alignment(anchored, source, target)[0]
    return ColonMatch(fitted.source_to_target, fitted.rms_mm)


def _check_same_shape(fitted: _Alignment, wall_mm: float) -> None:
    if fitted.median_mm > MAX_FIXED_SEGMENT_ERROR_MM + wall_mm / 2 or fitted.rms_mm > MAX_RMS_MM:
        raise KSTMixerError(
            f"The model is of another colon: at best the two centerlines lie {fitted.rms_mm:.0f} "
            f"mm apart, and half of their length more than {fitted.median_mm:.0f} mm. {_REMEDY}"
        )
    if not wall_mm and not 1 / MAX_SIZE_RATIO <= fitted.size_ratio <= MAX_SIZE_RATIO:
        raise KSTMixerError(
            f"The model is of another colon: this one has {fitted.size_ratio:.0%} of its size. "
            f"{_REMEDY}"
        )


def _check_orientation(fitted: _Alignment, source: Floats, target: Floats) -> None:
    """Raise KSTMixerError if `target` fits clearly better when mirrored or reversed.

    A colon is nearly a planar arch, so a wrong orientation can pass the distance limits.
    """
    if fitted.median_mm < _EXACT_FIT_MM:  # In a flat phantom, mobile segments can fit a mirror.
        return
    variants = {
        "This colon is a mirror image of the model's. Check the CT's orientation (LPS or RAS, and "
        "the order of its slices), or train a model for this colon.": target * _MIRROR,
        "This centerline runs from the cecum to the anus. Swap its two ends.": target[::-1],
    }
    alternatives = {
        message: _fit_alignment(source, alternative) for message, alternative in variants.items()
    }
    message = min(alternatives, key=lambda message: alternatives[message].rms_mm)
    alternative = alternatives[message]
    is_better = 1.15 * alternative.distances_mm.mean() + _NOISE_MM < fitted.distances_mm.mean()
    if is_better and alternative.median_mm <= MAX_FIXED_SEGMENT_ERROR_MM:
        raise KSTMixerError(message)


def _get_traced_radius(trained: Colon, current: Colon) -> float:
    return float(np.median((trained if trained.traced else current).radii_mm))


def _is_unmoved(unmoved: _Alignment, fitted: _Alignment, wall_mm: float) -> bool:
    """Return whether the fit reduces the median distance too little to indicate a motion.

    The anus is fixed, so the threshold is higher if the fit does not reduce the distance between
    the two anus points. A curve through outer-wall markers is offset by `wall_mm` from a traced
    one.
    """
    if unmoved.anus_mm > fitted.anus_mm + CLICK_ERROR_MM / 2:
        return unmoved.median_mm <= 1.5 * fitted.median_mm + _NOISE_MM
    offset_mm = 1.5 * wall_mm if fitted.anus_mm > CLICK_ERROR_MM else 0.0
    return unmoved.median_mm <= max(3 * fitted.median_mm, fitted.median_mm + offset_mm) + _NOISE_MM


def _fit_alignment(source: Floats, target: Floats) -> _Alignment:
    source_to_target = fit_rigid_transform(source, target[::_OVERSAMPLING])
    for _ in range(_FIT_ITERATIONS):
        alignment, matches = _evaluate_alignment(source_to_target, source, target)
        weights = 1 / (1 + (alignment.distances_mm / (alignment.median_mm + _NOISE_MM)) ** 2) ** 2
        source_to_target = fit_rigid_transform(source, matches, weights)
    return alignment


def _evaluate_alignment(
    source_to_target: Floats, source: Floats, target: Floats
) -> tuple[_Alignment, Floats]:
    moved = transform_points(source_to_target, source)
    matches = _find_matches(moved, target)
    anus_mm = float(compute_norms(moved[0] - target[0]))
    size_ratio = float(np.median(pdist(matches) / np.maximum(pdist(moved), _NOISE_MM)))
    distances = compute_norms(moved - matches)
    return _Alignment(source_to_target, distances, anus_mm, size_ratio), matches


def _find_matches(source: Floats, target: Floats) -> Floats:
    """Return the point of `target` for each of `source`, in order and with bounded stretch."""
    costs = cdist(source, target)
    end_count = int(_END_TOLERANCE_MM / compute_norms(np.diff(target, axis=0)).mean()) + 1
    costs[0, end_count:] = costs[-1, :-end_count] = np.inf
    return target[find_monotonic_alignment(costs, _MAX_INDEX_STEP)]
