"""Numbering of the detections in one key frame, by the rest markers or by their layout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree
from scipy.spatial.distance import cdist

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.rigid_fit import fit_rigid_transform
from KSTMixerLib.geometry.transforms import transform_points

MAX_CANDIDATE_FRAMES = 16
MAX_RESIDUAL_MM = 24.0
MAX_RMS_MM = 14.0
MIN_MARGIN_MM = 2.0
MIRROR_MARGIN_MM = 6.0
MIN_DETOUR_RATIO = 1.1
MIN_MARKERS = 4
TRIANGLE_COUNT = 8
STARTS_PER_TRIANGLE = 10
MAX_MATCH_DISTANCE_MM = 40.0


@dataclass(frozen=True, eq=False)
class KeyFrame:
    index: int
    detections: Ints
    """(M,) each marker's detection index in that frame, cecum first; -1 for a hidden one."""
    positions: Floats
    """(M, 3) each marker's measured position, or its expected one if it is hidden."""


@dataclass(frozen=True, eq=False)
class RestMatch:
    detections: Ints
    """(M,) each marker's detection index; -1 if none is within `MAX_MATCH_DISTANCE_MM`."""
    positions: Floats
    """(M, 3) each marker's detection or, without one, its transformed rest position."""
    rms_mm: float
    """The RMS distance of the matched markers."""
    residual_mm: float
    """The RMS of all markers, with `MAX_MATCH_DISTANCE_MM` for unmatched ones."""


def order_by_rest_shape(detections: Sequence[Floats], rest: Floats) -> KeyFrame:
    """Return the key frame whose `detections` (K, 3) best match the `rest` markers (M, 3)."""
    usable = _select_spaced_indices(
        [index for index, points in enumerate(detections) if len(points) >= MIN_MARKERS]
    )
    if not usable:
        raise _make_mismatch_error(detections, rest)
    matches = {index: match_rest_shape(detections[index], rest) for index in usable}
    index = min(
        usable,
        key=lambda candidate: (
            not _is_acceptable(matches[candidate][0]),
            matches[candidate][0].residual_mm,
        ),
    )
    best, *alternatives = matches[index]
    mirrored = match_rest_shape(detections[index], rest * [-1, 1, 1])[0]
    if _is_acceptable(mirrored) and mirrored.residual_mm < best.residual_mm - MIRROR_MARGIN_MM:
        raise KSTMixerError(
            "The markers are a mirror image of the colon's. Export the images unmirrored."
        )
    if not _is_acceptable(best):
        raise _make_mismatch_error(detections, rest)
    for alternative in alternatives:
        is_matched = (best.detections >= 0) & (alternative.detections >= 0)
        differs = is_matched & (best.detections != alternative.detections)
        if differs.any() and alternative.residual_mm < best.residual_mm + MIN_MARGIN_MM:
            raise KSTMixerError(
                f"Marker {differs.argmax() + 1} could be either of two detections. Click the "
                "markers on a current CT of the phantom, and remove objects of their color."
            )
    return KeyFrame(index, best.detections, best.positions)


def order_by_layout(detections: Sequence[Floats], count: int) -> KeyFrame:
    """Return a key frame numbered along its nearest-neighbor chain, clockwise in the image."""
    counts = np.array([len(points) for points in detections])
    if (typical_count := int(np.percentile(counts, 95, method="higher"))) != count:
        raise KSTMixerError(
            f"The images show {typical_count} detections, not {count} markers. Check their color "
            "and count, or give the colon with --centerline, which excludes clutter."
        )
    candidates = _select_spaced_indices(np.flatnonzero(counts == count).tolist())
    chains = [(*_build_chain(detections[index]), index) for index in candidates]
    detour, order, index = max(chains, key=lambda chain: chain[0])
    if detour < MIN_DETOUR_RATIO:
        raise KSTMixerError(
            "The markers' order is ambiguous in this layout. Give the colon with --centerline."
        )
    right, down = detections[index][order, :2].T
    if right @ np.roll(down, -1) < down @ np.roll(right, -1):
        order = order[::-1]
    return KeyFrame(index, order, detections[index][order])


def _is_acceptable(match: RestMatch) -> bool:
    return match.residual_mm <= MAX_RESIDUAL_MM and match.rms_mm <= MAX_RMS_MM


def _make_mismatch_error(detections: Sequence[Floats], rest: Floats) -> KSTMixerError:
    return KSTMixerError(
        f"The detections (up to {max(map(len, detections))} per image) do not match the colon's "
        f"{len(rest)} markers. Check that these are where the phantom's are, the markers' color, "
        "and that the run starts or ends with the scope out."
    )


def _select_spaced_indices(indices: list[int]) -> list[int]:
    fractional_indices = np.linspace(0, len(indices) - 1, min(len(indices), MAX_CANDIDATE_FRAMES))
    return [indices[round(fractional_index)] for fractional_index in fractional_indices]


def _build_chain(points: Floats) -> tuple[float, Ints]:
    """Return the minimum ratio of a shortcut to the longest link it skips, and the order."""
    distances = cdist(points, points)
    tree = minimum_spanning_tree(distances)
    end = np.bincount(np.concatenate(tree.nonzero()), minlength=len(points)).argmin()
    order = depth_first_order(tree, end, directed=False, return_predecessors=False)
    distances = distances[np.ix_(order, order)]
    links = distances.diagonal(1)
    detours = [
        distances[i, i + 2 :] / np.maximum.accumulate(links[i:])[1:] for i in range(len(links))
    ]
    return float(np.concatenate(detours).min(initial=np.inf)), order


def match_rest_shape(detections: Floats, rest: Floats) -> list[RestMatch]:
    """Return rigid matches of `rest` (M, 3) to 4 or more `detections` (K, 3), best first."""
    distances, rest_distances = cdist(detections, detections), cdist(rest, rest)
    np.fill_diagonal(distances, np.inf)
    matches = []
    for first in np.unique(np.linspace(0, len(rest), TRIANGLE_COUNT, endpoint=False).astype(int)):
        corners = (first + np.array([0, len(rest) // 4, len(rest) // 2])) % len(rest)
        for triangle in _find_similar_triangles(
            distances, rest_distances[corners, np.roll(corners, -1)]
        ):
            matches.append(
                _refine_match(
                    detections, rest, fit_rigid_transform(rest[corners], detections[triangle])
                )
            )
    return sorted(matches, key=lambda match: match.residual_mm)


def _find_similar_triangles(distances: Floats, sides: Floats) -> Ints:
    """Return the triples of detection indices whose side lengths best match `sides`."""
    ab, bc, ca = ((distances - side) ** 2 for side in sides)
    pairs = np.argsort(ab, axis=None)[: 8 * len(distances)]
    a, b = np.unravel_index(pairs, ab.shape)
    costs_by_triangle = ab[a, b][:, None] + bc[b] + ca[a]
    pair, c = np.unravel_index(
        np.argsort(costs_by_triangle, axis=None)[:STARTS_PER_TRIANGLE], costs_by_triangle.shape
    )
    return np.column_stack([a[pair], b[pair], c])


def _refine_match(detections: Floats, rest: Floats, pose: Floats) -> RestMatch:
    for _ in range(3):
        positions = transform_points(pose, rest)
        costs = np.minimum(cdist(positions, detections, "sqeuclidean"), MAX_MATCH_DISTANCE_MM**2)
        markers, matched = linear_sum_assignment(costs)
        is_near = costs[markers, matched] < MAX_MATCH_DISTANCE_MM**2
        markers, matched = markers[is_near], matched[is_near]
        if len(markers) < MIN_MARKERS:
            break
        pose = fit_rigid_transform(rest[markers], detections[matched])
    squares = costs[markers, matched].sum()
    residual_mm = np.sqrt(
        (squares + MAX_MATCH_DISTANCE_MM**2 * (len(rest) - len(markers))) / len(rest)
    )
    indices = np.full(len(rest), -1)
    indices[markers], positions[markers] = matched, detections[matched]
    return RestMatch(indices, positions, np.sqrt(squares / max(len(markers), 1)), residual_mm)
