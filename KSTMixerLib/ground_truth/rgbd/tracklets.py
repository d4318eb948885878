"""Linking of detections across consecutive frames, where the association is unambiguous."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from KSTMixerLib.base.arrays import Floats, Ints

MAX_STEP_MM = 15.0
MAX_STEP_RATIO = 3.5
"""A time step above this multiple of the median ends every tracklet."""
MIN_ALTERNATIVE_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class Tracklets:
    indices_by_frame: list[Ints]
    """For each frame, the tracklet index of each detection."""
    first_frames: Ints
    """(n,) each tracklet's first frame."""
    last_frames: Ints
    points: list[Floats]
    """For each tracklet, its positions (L, 3) from its first frame to its last."""


def link_tracklets(times_s: Floats, detections: Sequence[Floats]) -> Tracklets:
    indices_by_frame: list[Ints] = []
    first_frames: list[int] = []
    steps_s = np.diff(times_s, prepend=-np.inf)
    is_consecutive = steps_s < MAX_STEP_RATIO * np.median(steps_s)
    for index, frame_points in enumerate(detections):
        indices = np.full(len(frame_points), -1)
        if is_consecutive[index]:
            current, previous = _find_unambiguous_pairs(frame_points, detections[index - 1])
            indices[current] = indices_by_frame[-1][previous]
        new = np.flatnonzero(indices < 0)
        indices[new] = len(first_frames) + np.arange(len(new))
        first_frames += [index] * len(new)
        indices_by_frame.append(indices)
    tracklet_indices = np.concatenate(indices_by_frame)
    lengths = np.bincount(tracklet_indices)
    sorted_points = np.concatenate(detections)[np.argsort(tracklet_indices, kind="stable")]
    points = np.split(sorted_points, np.cumsum(lengths)[:-1])
    return Tracklets(indices_by_frame, np.array(first_frames), first_frames + lengths - 1, points)


def _find_unambiguous_pairs(current: Floats, previous: Floats) -> tuple[Ints, ...]:
    """Return the index pairs within `MAX_STEP_MM` that are much closer than any alternative."""
    steps = cdist(current, previous)
    is_unambiguous = steps <= MAX_STEP_MM
    for axis in (0, 1):
        if steps.shape[axis] > 1:
            second_nearest = np.partition(steps, 1, axis=axis).take([1], axis=axis)
            is_unambiguous &= MIN_ALTERNATIVE_RATIO * steps < second_nearest
    return np.nonzero(is_unambiguous)
