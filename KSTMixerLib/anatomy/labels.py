"""Distinguishes a CT from a label map, and selects the labels or segments that form the colon."""

import heapq
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from KSTMixerLib.anatomy.errors import LocatedError
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms

CLICK_TOLERANCE_MM = 10.0
MAX_LABELS = 200
_SAMPLE = np.s_[::4, ::4, ::4]
type Box = tuple[slice, ...]
# A segment that contains both ends is an enclosing structure, such as the body, if it is this many
# times larger than a chain of other segments between them.
_ENCLOSING_SIZE_RATIO = 2


@dataclass(frozen=True, eq=False)
class Segment:
    layer: np.ndarray
    layer_index: int
    label: int
    box: Box

    @cached_property
    def voxel_count(self) -> int:
        return int(np.count_nonzero(self.get_mask(self.box)))

    def get_mask(self, box: Box) -> Bools:
        return self.layer[box] == self.label

    def is_connected_to(self, other: "Segment", margin: int) -> bool:
        """Return whether the segments overlap or, if `margin` is 1, share a voxel face."""
        box = tuple(
            slice(max(first.start, second.start, 1) - 1, min(first.stop, second.stop) + 1)
            for first, second in zip(self.box, other.box, strict=True)
        )
        mask = self.get_mask(box)
        if margin and mask.size:
            mask = ndimage.binary_dilation(mask)
        return bool((mask & other.get_mask(box)).any())


def is_ct(volume: Volume) -> bool:
    """Return whether `volume` has voxels below -500, as air has in Hounsfield units."""
    return bool((volume.voxels[_SAMPLE] < -500).any())


def extract_colon_mask(
    layers: Sequence[Volume],
    points: Floats,
    labels: Sequence[int] = (),
    join_touching: bool = False,
) -> Volume:
    """Return the boolean mask of `labels`, or else of the segment at the RAS `points` (N, 3).

    Of overlapping segments, such as a body and its colon, the smallest chain from the first point
    to the last is selected. Segments that only touch are joined if `labels` names them, or if
    `join_touching` is set and the chain contains every segment.
    """
    if len(layers) == 1 and layers[0].voxels.dtype == bool:
        return layers[0]
    layers = [_convert_to_labels(layer) for layer in layers]
    point_labels = np.array(
        [[_find_label_near(layer, point) for point in points] for layer in layers]
    )
    voxels = np.zeros(layers[0].voxels.shape, bool)
    is_split = len(points) == 2 and point_labels.all() and point_labels[0, 0] != point_labels[0, 1]
    if len(layers) > 1 or (is_split and not labels):
        for segment in _select_segments(layers, point_labels, labels, join_touching, points[-1]):
            voxels[segment.box] |= segment.get_mask(segment.box)
    else:
        for plane, label in itertools.product(
            range(len(voxels)), labels or _find_most_common_label(point_labels)
        ):
            voxels[plane] |= layers[0].voxels[plane] == label  # By plane, to save memory.
    if labels and not voxels.any():
        raise KSTMixerError(f"No voxel has the label {labels[0]}. Check the colon's label value.")
    return replace(layers[0], voxels=voxels)


def _select_segments(
    layers: Sequence[Volume],
    point_labels: Ints,
    labels: Sequence[int],
    join_touching: bool,
    cecum: Floats,
) -> list[Segment]:
    """Return the colon's segments. `point_labels` (layers, points) is 0 where there is none."""
    segments = list_segments([layer.voxels for layer in layers])
    segments = [segment for segment in segments if not labels or segment.label in labels]
    at_anus, at_cecum = (
        sorted(
            (
                segment
                for segment in segments
                if point_labels[segment.layer_index, end] == segment.label
            ),
            key=lambda segment: segment.voxel_count,
        )
        for end in (0, -1)
    )
    chain = find_segment_chain(segments, at_anus, at_cecum)
    if labels:
        for segment in sorted(segments, key=lambda segment: segment.voxel_count):
            if all(segment.label != selected.label for selected in chain):
                chain.append(segment)
        return chain
    if not (at_anus and at_cecum):  # The tracer reports which point is outside the lumen.
        return at_anus[:1] + at_cecum[:1]
    overlaps = all(a.is_connected_to(b, margin=0) for a, b in itertools.pairwise(chain))
    if chain and (overlaps or (join_touching and len(chain) == len(segments))):
        return chain
    raise LocatedError(
        f"The anus is on label {at_anus[0].label} and the cecum on label {at_cecum[0].label} of "
        "different segments. Move the points onto the colon, or select each of its segments: with "
        "--label, or in the panel by hiding all other segments of the segmentation.",
        cecum,
    )


def _convert_to_labels(volume: Volume) -> Volume:
    sample = volume.voxels[_SAMPLE]
    if sample.dtype.kind == "f" and sample.min() >= 0 and sample.max() <= 1:
        return replace(volume, voxels=volume.voxels > 0.5)
    if len(np.unique(sample)) > MAX_LABELS:
        raise KSTMixerError(
            "The volume is neither a label map nor a CT with air at -1000 HU. Choose a CT in "
            "Hounsfield units, or segment the lumen."
        )
    return volume


def _find_most_common_label(point_labels: np.ndarray) -> list[int]:
    values, counts = np.unique(point_labels[point_labels != 0], return_counts=True)
    return [values[counts.argmax()]] if len(values) else []


def _find_label_near(volume: Volume, point: Floats) -> int:
    index = find_nearest_nonzero_voxel(volume, point)
    return 0 if index is None else int(volume.voxels[index])


def find_nearest_nonzero_voxel(volume: Volume, point: Floats) -> tuple[int, ...] | None:
    """Return the index of the nonzero voxel nearest the RAS `point`, or None beyond 10 mm."""
    center, radius = volume.convert_ras_to_indices(point), CLICK_TOLERANCE_MM / volume.spacing_mm
    low, high = np.clip([center - radius, center + radius + 1], 0, volume.voxels.shape).astype(int)
    indices = low + np.argwhere(volume.voxels[tuple(map(slice, low, high))])
    distances = compute_norms(volume.convert_indices_to_ras(indices) - point)
    if not (distances <= CLICK_TOLERANCE_MM).any():
        return None
    return tuple(indices[distances.argmin()])


def list_segments(layers: Sequence[np.ndarray]) -> list[Segment]:
    """Return one segment for each positive label of each layer."""
    return [
        Segment(layer, layer_index, label, box)
        for layer_index, layer in enumerate(layers)
        for label, box in enumerate(ndimage.find_objects(_cast_to_integer(layer)), 1)
        if box is not None
    ]


def find_segment_chain(
    segments: Sequence[Segment], at_anus: Sequence[Segment], at_cecum: Sequence[Segment]
) -> list[Segment]:
    """Return the connected chain from `at_anus` to `at_cecum` with the fewest voxels, or []."""
    at_both = [segment for segment in at_anus if segment in at_cecum]
    smallest = sorted(at_both, key=lambda segment: segment.voxel_count)[:1]
    max_voxel_count = smallest[0].voxel_count / _ENCLOSING_SIZE_RATIO if smallest else np.inf
    queue = [(segment.voxel_count, [segments.index(segment)]) for segment in at_anus]
    heapq.heapify(queue)
    visited = set(at_anus)
    while queue and queue[0][0] < max_voxel_count:
        voxel_count, chain = heapq.heappop(queue)
        last = segments[chain[-1]]
        if last in at_cecum:
            return [segments[index] for index in chain]
        for index, segment in enumerate(segments):
            if segment not in visited and last.is_connected_to(segment, margin=1):
                visited.add(segment)
                heapq.heappush(queue, (voxel_count + segment.voxel_count, [*chain, index]))
    return smallest


def _cast_to_integer(layer: np.ndarray) -> np.ndarray:
    return layer if layer.dtype.kind in "iu" else layer.astype(np.uint16)
