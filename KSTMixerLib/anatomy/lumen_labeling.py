"""Labels each lumen cell with the index of its centerline point."""

import numpy as np
from scipy import ndimage

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms

UNLABELED = -1
_MAX_DISTANCE_RADII = 3.0
_OPEN_END_MM = 30.0
_BEYOND_CECUM_MM = 70.0
_NEIGHBOR_OFFSETS = np.arange(-2, 3)


def label_lumen_cells(grid: Volume, colon: Colon) -> Ints:
    """Return the centerline index of each cell of `grid`, or `UNLABELED` outside the colon.

    Labels grow outward from the centerline, so they never cross a wall to a nearer loop. They fill
    the eroded lumen first, so they do not pass through small holes.
    """
    labels = np.full(grid.voxels.shape, UNLABELED, np.int16)
    seeds = np.rint(grid.convert_ras_to_indices(colon.centerline)).astype(int)
    seeds = seeds.clip(0, np.array(labels.shape) - 1)
    in_lumen = grid.voxels[tuple(seeds.T)]
    if in_lumen.mean() < 0.5:
        raise KSTMixerError(
            "Most of the centerline lies outside this volume's lumen. Choose the volume that the "
            "centerline was made from."
        )
    labels[tuple(seeds[in_lumen].T)] = np.flatnonzero(in_lumen)
    max_distance_mm = max(_MAX_DISTANCE_RADII * float(colon.radii_mm.max()), _BEYOND_CECUM_MM)
    core = ndimage.binary_erosion(grid.voxels)
    _grow_labels(labels, core, int(max_distance_mm / grid.spacing_mm.min()), grid, colon)
    _grow_labels(labels, grid.voxels, 3, grid, colon)
    return labels


def _grow_labels(labels: Ints, allowed: Bools, step_count: int, grid: Volume, colon: Colon) -> None:
    strides = np.array(labels.strides) // labels.itemsize
    flat, is_unlabeled = labels.reshape(-1), (allowed & (labels == UNLABELED)).reshape(-1)
    front = np.flatnonzero(flat != UNLABELED)
    for _ in range(step_count):
        reached = []
        for offset in (*strides, *-strides):
            cells = front[is_unlabeled[front + offset]] + offset
            flat[cells], is_unlabeled[cells] = flat[cells - offset], False
            reached.append(cells)
        front = np.concatenate(reached)
        points = grid.convert_flat_indices_to_ras(front)
        nearby = (flat[front, None] + _NEIGHBOR_OFFSETS).clip(0, len(colon.centerline) - 1)
        offsets = points[:, None] - colon.centerline[nearby]
        flat[front] = nearby[np.arange(len(front)), np.vecdot(offsets, offsets).argmin(axis=1)]
        outside = _is_outside_colon(points, flat[front], colon)
        flat[front[outside]] = UNLABELED
        front = front[~outside]


def _is_outside_colon(points: Floats, labels: Ints, colon: Colon) -> Bools:
    """Return which `points` (N, 3) are in room air, behind the anus or far from the centerline."""
    offsets = points - colon.centerline[labels]
    behind_anus = (labels == 0) & (offsets @ curves.compute_tangents(colon.centerline[:3])[1] < 0)
    max_distances = colon.radii_mm * np.where(
        colon.arcs_mm < _OPEN_END_MM, 1.2, _MAX_DISTANCE_RADII
    )
    max_distances[-1] = _BEYOND_CECUM_MM
    return behind_anus | (compute_norms(offsets) > max_distances[labels])
