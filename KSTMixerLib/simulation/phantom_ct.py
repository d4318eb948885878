"""A synthetic CT of any colon: a torso, a wall with haustral folds, an air lumen and polyps."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms, make_rigid_transform

AIR_HU, FAT_HU, TISSUE_HU, NOISE_HU = -1000, -100, 50, 14
VOXEL_MM = 1.5
MAX_VOXELS = 12_000_000
WALL_MM = 3.0
POLYP_RADIUS_MM = 6.0
HAUSTRUM_MM = 24.0
_MAX_RADIUS_FACTOR = 1.1
_MARGINS_MM = np.array([50.0, 50.0, 15.0])
_MIN_LOOP_LENGTH_MM = 80.0


def make_synthetic_ct(colon: Colon, polyps: Iterable[Floats] = ()) -> Volume:
    """Return a volume in Hounsfield units, aligned with the RAS axes. `polyps` are RAS centers."""
    volume = _make_torso(colon)
    voxel_mm = volume.spacing_mm[0]
    labels = _label_voxels(volume, colon)
    flat_indices = np.flatnonzero(labels >= 0)
    points = volume.convert_flat_indices_to_ras(flat_indices)
    wall_distances = _compute_wall_distances(points, labels.flat[flat_indices], colon)
    tissue_fractions = np.clip(0.5 + (wall_distances + WALL_MM) / voxel_mm, 0, 1)
    for polyp in polyps:
        wall_distances = np.minimum(wall_distances, compute_norms(points - polyp) - POLYP_RADIUS_MM)
    is_boundary = _find_loop_boundaries(labels, flat_indices, colon)
    wall_distances[is_boundary] = np.minimum(wall_distances[is_boundary], -voxel_mm)

    air_fractions = np.clip(0.5 + wall_distances / voxel_mm, 0, 1)
    voxels = volume.voxels.reshape(-1)
    voxels[flat_indices] += (tissue_fractions * (TISSUE_HU - voxels[flat_indices])).astype(np.int16)
    voxels[flat_indices] += (air_fractions * (AIR_HU - TISSUE_HU)).astype(np.int16)
    voxels += np.random.default_rng(0).integers(-NOISE_HU, NOISE_HU + 1, voxels.size, np.int16)
    return volume


def _make_torso(colon: Colon) -> Volume:
    """Return layers of skin, fat and muscle around `colon`, identical in every axial slice."""
    margins = _MARGINS_MM + _MAX_RADIUS_FACTOR * colon.radii_mm.max()
    low = colon.centerline.min(axis=0) - margins
    size = colon.centerline.max(axis=0) + margins - low
    voxel_mm = max(VOXEL_MM, np.cbrt(size.prod() / MAX_VOXELS))
    columns, rows, slices = np.ceil(size / voxel_mm).astype(int)
    x, y = np.linspace(-1, 1, columns), np.linspace(-1, 1, rows)[:, None]
    normalized_radii = (np.abs(x) ** 3.5 + np.abs(y) ** 3.5) ** (1 / 3.5)
    layers = {0.845: FAT_HU, 0.86: TISSUE_HU, 0.9: TISSUE_HU, 0.915: FAT_HU, 0.965: FAT_HU}
    layers |= {0.975: TISSUE_HU, 0.99: AIR_HU}
    section = np.interp(normalized_radii, list(layers), list(layers.values())).astype(np.int16)
    return Volume(np.tile(section, (slices, 1, 1)), make_rigid_transform(voxel_mm * np.eye(3), low))


def _label_voxels(volume: Volume, colon: Colon) -> NDArray[np.int16]:
    """Return each voxel's nearest centerline index, or -1 outside the lumen and its wall."""
    voxel_mm = volume.spacing_mm[0]
    search_radii = (_MAX_RADIUS_FACTOR * colon.radii_mm + WALL_MM) / voxel_mm + 1
    labels = np.full(volume.voxels.shape, -1, np.int16)
    min_squared_distances = np.full(volume.voxels.shape, np.inf, np.float32)
    for index, center in enumerate(volume.convert_ras_to_indices(colon.centerline)):
        radius = search_radii[index]
        box = tuple(
            map(
                slice, *np.clip([center - radius, center + radius + 1], 0, labels.shape).astype(int)
            )
        )
        k, j, i = (
            ((axis - coordinate) ** 2).astype(np.float32)
            for axis, coordinate in zip(np.ogrid[box], center, strict=True)
        )
        squared_distances = k + j + i
        is_nearer = squared_distances < np.minimum(
            min_squared_distances[box], np.float32(radius**2)
        )
        np.copyto(min_squared_distances[box], squared_distances, where=is_nearer)
        np.copyto(labels[box], index, where=is_nearer)
    return labels


def _compute_wall_distances(points: Floats, labels: Ints, colon: Colon) -> Floats:
    """Return the radial distances (N,) from `points` to the wall in mm; negative outside."""
    offsets = points - colon.centerline[labels]
    arcs = colon.arcs_mm[labels] + np.vecdot(
        offsets, curves.compute_tangents(colon.centerline)[labels]
    )
    arcs = np.clip(arcs, 0, colon.length_mm)
    axial_offsets = arcs - colon.arcs_mm[labels]
    radial_distances = np.sqrt(np.maximum(np.vecdot(offsets, offsets) - axial_offsets**2, 0))

    table_arcs = curves.compute_even_arcs(colon.length_mm, 0.25)
    phases = np.pi * table_arcs / HAUSTRUM_MM + 0.5 * np.sin(table_arcs / 47.0)
    haustra = np.abs(np.sin(phases)) ** 0.5
    fade_in = np.clip((table_arcs - colon.segment_ends_mm[0]) / HAUSTRUM_MM + 1, 0, 1)
    fade_out = np.clip((colon.length_mm - table_arcs) / HAUSTRUM_MM, 0, 1)
    rows = np.rint(arcs / table_arcs[1]).astype(int)
    radius_changes = (fade_in * fade_out * (_MAX_RADIUS_FACTOR - 1 - 0.36 * (1 - haustra)))[rows]
    # Three flat bands, the taeniae, run between the rows of haustra: 4c^3 - 3c is cos(3 angle).
    cosines = np.vecdot(offsets, curves.compute_transport_normals(colon.centerline)[labels])
    cosines = np.clip(cosines / np.maximum(radial_distances, 1e-6), -1, 1)
    band_weights = np.maximum(cosines * (4 * cosines**2 - 3), 0) ** 2
    radius_changes += band_weights * (-0.07 * (fade_in * fade_out)[rows] - 0.8 * radius_changes)
    radii = np.interp(table_arcs, colon.arcs_mm, colon.radii_mm)[rows]
    return radii * (1 + radius_changes) - radial_distances


def _find_loop_boundaries(
    labels: NDArray[np.int16], flat_indices: Ints, colon: Colon
) -> NDArray[np.bool_]:
    """Return which voxels at `flat_indices` border another loop, and so must be wall."""
    flat_labels, is_boundary = labels.reshape(-1), np.zeros(len(flat_indices), bool)
    center_labels = flat_labels[flat_indices]
    for stride in np.array(labels.strides) // labels.itemsize:
        for step in (-stride, stride):
            neighbor_labels = flat_labels.take(flat_indices + step, mode="clip")
            is_boundary |= (neighbor_labels >= 0) & (
                np.abs(neighbor_labels - center_labels) * colon.arcs_mm[1] > _MIN_LOOP_LENGTH_MM
            )
    return is_boundary
