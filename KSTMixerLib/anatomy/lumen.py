"""The air mask of a CT or a label map, pooled into cells of about 2 mm."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from KSTMixerLib.anatomy import fluid
from KSTMixerLib.anatomy.labels import extract_colon_mask, is_ct
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import normalize_vectors

# Well below halfway to tissue, so that a wall thinner than a voxel still counts as a wall.
MAX_AIR_HU = -700
CELL_MM = 2.0
MAX_CELLS = 16_000_000
VOXEL_LIMITS_MM = (0.05, 10.0)
_MAX_NOISE_CELLS = 4
_MAX_RAY_LENGTH_MM = 120.0
_MAX_UNBLOCKED_FRACTION = 0.2
_RANDOM_DIRECTIONS = normalize_vectors(np.random.default_rng(0).normal(size=(32, 3)))
_RAY_DIRECTIONS = np.vstack([_RANDOM_DIRECTIONS, -_RANDOM_DIRECTIONS])


@dataclass(frozen=True, eq=False)
class AirMask:
    """The lumen, and in a CT all other air too."""

    grid: Volume
    """True in air cells. It is padded with one layer of False."""
    from_ct: bool
    radius_bias_mm: float
    """The mean reduction of a radius by pooling."""

    @cached_property
    def _eroded_mask(self) -> "AirMask":
        """The mask with walls one cell thicker, so that no ray passes through a thin wall."""
        cells = self.grid.voxels
        cells = cells[1:] & cells[:-1]
        cells = cells[:, 1:] & cells[:, :-1]
        cells = cells[:, :, 1:] & cells[:, :, :-1]
        return replace(self, grid=self.grid.replace_grid(cells, np.full(3, 0.5)))

    def is_in_room_air(self, points: Floats) -> Bools:
        """Return whether over 20% of the rays from each of `points` (N, 3) hit no wall."""
        if not self.from_ct:
            return np.zeros(len(points), bool)
        lengths = self._eroded_mask.compute_ray_lengths(
            points[:, None], _RAY_DIRECTIONS, _MAX_RAY_LENGTH_MM
        )
        return np.isinf(lengths).mean(axis=1) > _MAX_UNBLOCKED_FRACTION

    def compute_ray_lengths(
        self, origins: Floats, directions: Floats, max_length_mm: float
    ) -> Floats:
        """Return the distances (...,) to a wall along unit `directions`; inf beyond
        `max_length_mm`.
        """
        starts = self.grid.convert_ras_to_indices(origins)
        steps = self.grid.convert_ras_to_indices(origins + directions) - starts
        lengths = np.full(steps.shape[:-1], np.inf)
        starts = np.broadcast_to(starts, steps.shape).reshape(-1, 3)
        steps, rays = steps.reshape(-1, 3), np.arange(lengths.size)
        last = np.array(self.grid.voxels.shape) - 1
        step_mm = self.grid.spacing_mm.min() / 2
        for traveled in np.arange(0, max_length_mm, step_mm):
            positions = starts[rays] + (traveled + step_mm / 2) * steps[rays]
            cells = np.rint(positions).astype(int).clip(0, last)
            stopped = ~self.grid.voxels[tuple(cells.T)]
            hits, rays = rays[stopped], rays[~stopped]
            if self.from_ct:  # The padding is a wall for a mask, but not for a CT's room air.
                hits = hits[(cells[stopped] % last).all(axis=-1)]
            lengths.flat[hits] = traveled
        return lengths + self.radius_bias_mm


def compute_air_mask(volume: Volume | AirMask, points_in_colon: Floats) -> AirMask:
    """Return the air mask of a CT, or of the label at the RAS `points_in_colon` (N, 3).

    A cell is air only if all its voxels are, which preserves thin walls. An `AirMask` is returned
    unchanged, so that the centerline and the surface can share one.
    """
    if isinstance(volume, AirMask):
        return volume
    factors = _choose_pooling_factors(volume)
    from_ct = is_ct(volume)
    if from_ct:
        slabs = np.split(volume.voxels, range(0, len(volume.voxels), factors[0])[1:])
        cells = np.concatenate([_pool_voxels(slab < MAX_AIR_HU, factors) for slab in slabs])
        cells = _add_fluid_pools(cells, volume, factors)
    else:
        cells = _pool_voxels(extract_colon_mask([volume], points_in_colon).voxels, factors)
    grid = volume.replace_grid(
        np.pad(_remove_noise(cells), 1), (factors - 1) / 2 - factors, factors
    )
    return AirMask(grid, from_ct, radius_bias_mm=((factors - 1) * volume.spacing_mm).sum() / 4)


def _choose_pooling_factors(volume: Volume) -> Ints:
    spacing, (finest, coarsest) = volume.spacing_mm, VOXEL_LIMITS_MM
    if not finest <= spacing.min() <= spacing.max() <= coarsest:
        raise KSTMixerError(
            f"The voxels measure {spacing.min():.3g} to {spacing.max():.3g} mm, and must measure "
            f"{finest:g} to {coarsest:g} mm. Check the volume's spacing."
        )
    shape, cell_mm = np.array(volume.voxels.shape), CELL_MM
    while True:
        factors = np.clip(np.floor(cell_mm / spacing + 0.35), 1, shape).astype(int)
        if (shape // factors).prod() <= MAX_CELLS:
            return factors
        cell_mm *= 1.1


def _pool_voxels(voxels: Bools, factors: Ints) -> Bools:
    for axis, factor in enumerate(factors):
        rows = np.moveaxis(voxels, axis, 0)
        end = len(rows) // factor * factor
        pooled = rows[:end:factor].copy(order="K")
        for first in range(1, factor):
            pooled &= rows[first:end:factor]
        voxels = np.moveaxis(pooled, 0, axis)
    return voxels


def _add_fluid_pools(air: Bools, ct: Volume, factors: Ints) -> Bools:
    """Return `air` with the fluid pools. Sampling each cell's center keeps their surfaces sharp."""
    center_voxels = ct.voxels[tuple(map(slice, factors // 2, factors * air.shape, factors))]
    dense, center_air = center_voxels > fluid.TAGGED_HU, center_voxels < MAX_AIR_HU
    pools = fluid.find_untagged_pools(center_voxels, center_air, ct.spacing_mm * factors)
    if dense.any():
        pools |= fluid.find_tagged_pools(center_air, dense, ct.spacing_mm * factors)
    if not pools.any():
        return air
    return air | pools | (center_air & ndimage.binary_dilation(pools))


def _remove_noise(cells: Bools) -> Bools:
    """Set wall components of at most `_MAX_NOISE_CELLS` cells to air, in place."""
    walls = ~cells
    components = ndimage.label(walls, np.ones((3, 3, 3)))[0][walls]
    cells[walls] = (np.bincount(components) <= _MAX_NOISE_CELLS)[components]
    return cells


def compute_air_fraction(volume: Volume, points: Floats) -> float:
    """Return the fraction of RAS `points` (N, 3) in a CT's air or on a mask's nonzero voxels."""
    indices = np.rint(volume.convert_ras_to_indices(points)).astype(int)
    valid_indices = indices[((indices >= 0) & (indices < volume.voxels.shape)).all(axis=1)]
    values = volume.voxels[tuple(valid_indices.T)]
    return np.count_nonzero(values < MAX_AIR_HU if is_ct(volume) else values) / len(points)
