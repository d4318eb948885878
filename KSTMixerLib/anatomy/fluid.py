"""Detection of fluid pools, which are part of the lumen although they are not air.

Contrast-tagged fluid is found by its density and its flat surface. Untagged or weakly tagged fluid
is about as dense as the wall, and is found from its level: a planar air boundary that spans the
lumen. In a circular cross-section, a level of half-width w under air of height h has fluid of depth
w ** 2 / h below it. Where the fluid's HU differs from the wall's, region growing replaces that
estimate.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from KSTMixerLib.anatomy.ridge import MAX_RADIUS_MM
from KSTMixerLib.base.arrays import Bools, Floats, Ints

TAGGED_HU = 200
MIN_POOL_MM3 = 300.0
MAX_VOLUME_PER_SURFACE_MM = 400.0
FLUID_RANGE_HU = (-40, 300)
MIN_LEVEL_AREA_MM2 = 100.0
_MIN_ASYMMETRY = 0.8
_DIRECTIONS = [(axis, step) for axis in range(3) for step in (1, -1)]
_BOUNDARY_HU = -500
_PARTIAL_VOLUME_HU = -150
_FLATNESS_TOLERANCE_MM = 0.4
_MIN_FLAT_FRACTION = 0.7
_MIN_HALF_WIDTH_MM = 4.0
_SOLID_DEPTH_FRACTION = 0.8
_MIN_TOLERANCE_HU = 10.0
_MAX_WALL_CONTRAST_HU = 80.0
_MAX_GROWTH_RATIO = 2.5
_MAX_GROWTH_INSTABILITY = 1.25
_CROP_MARGIN_CELLS = 4
_BLUR_CELLS = 2
"""The air boundary lies within this many cells below a level's plane."""


@dataclass(frozen=True, eq=False)
class _Level:
    """A fluid level in arrays whose first axis points up."""

    plane_index: int
    """A plane of air cells just above the fluid."""
    mask: Bools
    """(J, I) the cells of that plane that cover the fluid."""
    fluid_hu: float
    centers: Ints
    """(N, 2) cells on the medial axis of `mask`."""
    depths_mm: Floats
    """(N,) estimated depth of the lumen below each center."""
    radii_mm: Floats
    """(N,) estimated radius of the lumen at each center."""


def find_tagged_pools(air: Bools, dense: Bools, spacing_mm: Floats) -> Bools:
    """Return the cells of tagged pools in `dense`, with the partial-volume layer toward `air`.

    A pool meets air across one flat surface. Bone does not meet the colon's air, and a phantom's
    dense wall meets it on every side.
    """
    pools = np.zeros_like(air)
    components, _ = ndimage.label(dense)
    boxes = ndimage.find_objects(components)
    cell_counts = np.bincount(components[dense])
    for label in np.flatnonzero(cell_counts * spacing_mm.prod() >= MIN_POOL_MM3):
        starts, stops = np.array([(side.start, side.stop) for side in boxes[label - 1]]).T
        if (starts == 0).any() or (stops == air.shape).any():
            continue  # A component at the volume's edge, such as the CT table, is not a pool.
        margin = _BLUR_CELLS + 1
        box = tuple(map(slice, np.maximum(starts - margin, 0), stops + margin))
        component = components[box] == label
        if direction := _find_surface_direction(component, air[box], spacing_mm):
            axis, step = direction
            pools[box] |= component | _dilate_along_axis(
                component, axis, step
            ) & _dilate_along_axis(air[box], axis, -step)
    return pools


def _find_surface_direction(
    component: Bools, air: Bools, spacing_mm: Floats
) -> tuple[int, int] | None:
    """Return the (axis, step) from `component` toward the air, or None if it is not a pool."""
    cell_mm3 = spacing_mm.prod()
    areas = np.array(
        [
            np.count_nonzero(component & _dilate_along_axis(air, axis, -step))
            * cell_mm3
            / spacing_mm[axis]
            for axis, step in _DIRECTIONS
        ]
    )
    asymmetry_mm2 = np.abs(areas[::2] - areas[1::2]).sum()
    min_area_mm2 = max(
        MIN_LEVEL_AREA_MM2,
        _MIN_ASYMMETRY * areas.sum(),
        np.count_nonzero(component) * cell_mm3 / MAX_VOLUME_PER_SURFACE_MM,
    )
    return _DIRECTIONS[areas.argmax()] if asymmetry_mm2 >= min_area_mm2 else None


def _dilate_along_axis(cells: Bools, axis: int, step: int) -> Bools:
    """Return the union of `cells` shifted by 1 to `_BLUR_CELLS` times `step` along `axis`."""
    dilated = np.zeros_like(cells)
    source, target = (np.moveaxis(array, axis, 0)[::step] for array in (cells, dilated))
    for distance in range(1, _BLUR_CELLS + 1):
        target[distance:] |= source[:-distance]
    return dilated


def find_untagged_pools(hounsfield: np.ndarray, air: Bools, spacing_mm: Floats) -> Bools:
    """Return the cells under fluid levels. Gravity may point along any array axis."""
    pools = np.zeros_like(air)
    solid, fluid = hounsfield > _BOUNDARY_HU, hounsfield >= FLUID_RANGE_HU[0]
    for axis in range(3):
        spacing = np.array([spacing_mm[axis], *np.delete(spacing_mm, axis)])
        for step in (1, -1):
            upright_hu, upright_air, upright_pools = (
                np.moveaxis(array, axis, 0)[::step] for array in (hounsfield, air, pools)
            )
            floors = _find_floors(
                upright_air, *(np.moveaxis(array, axis, 0)[::step] for array in (solid, fluid))
            )
            for level in _find_levels(upright_hu, upright_air, *floors, spacing):
                # A level is detected in each plane within _BLUR_CELLS of it; the lowest is filled.
                if upright_pools[level.plane_index - _BLUR_CELLS][level.mask].mean() < 0.7:
                    _fill_pool(upright_pools, level, upright_hu, upright_air, spacing)
    return pools


def _find_floors(air: Bools, solid: Bools, fluid: Bools) -> tuple[Bools, Ints]:
    """Return the air cells just above solid, and the indices (N, 3) of candidates among them.

    A candidate lies over fluid, under a wall, and between four other such air cells.
    """
    floors = np.zeros_like(air)
    np.logical_and(air[_BLUR_CELLS:], solid[:-_BLUR_CELLS], out=floors[_BLUR_CELLS:])
    upper = floors[_BLUR_CELLS + 1 :]
    is_candidate = upper[:, 1:-1, 1:-1] & fluid[: -_BLUR_CELLS - 1, 1:-1, 1:-1]
    for rows, columns in np.s_[:-2, 1:-1], np.s_[2:, 1:-1], np.s_[1:-1, :-2], np.s_[1:-1, 2:]:
        is_candidate &= upper[:, rows, columns]
    # Searching in memory order is several times faster than np.argwhere on a transposed array.
    order = np.argsort(is_candidate.strides)[::-1]
    ordered = is_candidate.transpose(order)
    indices = np.transpose(np.unravel_index(np.flatnonzero(ordered), ordered.shape))
    indices = indices[:, np.argsort(order)]
    indices += np.array([_BLUR_CELLS + 1, 1, 1])
    is_above = np.arange(len(air))[:, None] > indices[:, 0]
    return floors, indices[(is_above & ~air[:, indices[:, 1], indices[:, 2]]).any(axis=0)]


def _find_levels(
    hounsfield: np.ndarray, air: Bools, floors: Bools, candidates: Ints, spacing: Floats
) -> Iterator[_Level]:
    min_cell_count = MIN_LEVEL_AREA_MM2 / spacing[1:].prod()
    for plane_index in np.flatnonzero(np.bincount(candidates[:, 0]) >= min_cell_count / 2).tolist():
        components, _ = ndimage.label(floors[plane_index])
        rows, columns = candidates[candidates[:, 0] == plane_index, 1:].T
        interior_counts = np.bincount(components[rows, columns])
        boxes = ndimage.find_objects(components)
        for label in np.flatnonzero(interior_counts >= min_cell_count / 2):
            starts, stops = np.array([(side.start, side.stop) for side in boxes[label - 1]]).T
            starts = np.maximum(starts - _CROP_MARGIN_CELLS, 0)
            box = tuple(map(slice, starts, stops + _CROP_MARGIN_CELLS))
            mask = components[box] == label
            columns = hounsfield[plane_index - _BLUR_CELLS - 1 : plane_index + 1, *box]
            fluid_hu = _measure_fluid_hu(columns, mask, spacing[0])
            if fluid_hu is None:
                continue
            centers, depths, radii = _fit_circles(air[plane_index:, *box], mask, spacing)
            if not len(depths) or np.median(depths) < (_BLUR_CELLS + 0.5) * spacing[0]:
                continue
            # A flat wall between two loops resembles a level, but has air where the fluid would be.
            planes = plane_index - np.ceil(_SOLID_DEPTH_FRACTION * depths / spacing[0]).astype(int)
            centers = centers + starts
            if air[planes.clip(0), *centers.T].mean() < 0.5:
                yield _Level(plane_index, components == label, fluid_hu, centers, depths, radii)


def _measure_fluid_hu(columns: np.ndarray, mask: Bools, cell_mm: float) -> float | None:
    """Return the HU of `columns[0]` under `mask`, or None unless it is fluid with a flat top."""
    interior = ndimage.binary_erosion(mask)
    fluid_hu = float(np.median(columns[0][interior]))
    if not FLUID_RANGE_HU[0] <= fluid_hu <= FLUID_RANGE_HU[1]:
        return None
    # The sum of the cells' fluid fractions locates the boundary to a fraction of a cell.
    heights = (columns[1:] + 1000.0).sum(axis=0) / (fluid_hu + 1000) * cell_mm
    heights = ndimage.uniform_filter(heights, 2)[interior]
    is_flat = np.abs(heights - np.median(heights)) < _FLATNESS_TOLERANCE_MM
    return fluid_hu if is_flat.mean() >= _MIN_FLAT_FRACTION else None


def _fit_circles(air: Bools, mask: Bools, spacing: Floats) -> tuple[Ints, Floats, Floats]:
    """Return centers, depths and radii of the lumen's cross-sections. `air[0]` contains `mask`."""
    cell_mm = spacing[1:].mean()

    def compute_half_widths(cells: Bools) -> Floats:
        return ndimage.distance_transform_edt(cells, spacing[1:]) - cell_mm / 2

    half_widths = compute_half_widths(air[0])
    is_center = (
        mask
        & (half_widths >= _MIN_HALF_WIDTH_MM)
        & (half_widths >= ndimage.maximum_filter(half_widths, 3) - cell_mm / 3)
    )
    # A level reaches the wall on both sides, unlike the top of a phantom in room air.
    spans_lumen = is_center & (compute_half_widths(mask) >= half_widths - cell_mm)
    is_center &= half_widths <= half_widths[spans_lumen].max(initial=0)
    centers, half_widths = np.argwhere(is_center), half_widths[is_center]
    air_counts = air[:, is_center].argmin(axis=0)  # 0 if the air reaches the volume's edge.
    air_heights = np.maximum(air_counts - 0.5, 1e-3) * spacing[0]
    depths = half_widths**2 / air_heights
    radii = (air_heights + depths) / 2
    is_valid = radii <= MAX_RADIUS_MM
    # The air narrows toward its top. Otherwise the top is the level and gravity is reversed.
    for air_count in np.unique(air_counts[is_valid]):
        top_half_widths = compute_half_widths(air[air_count - 1])[is_center]
        is_valid &= (air_counts != air_count) | (top_half_widths < half_widths)
    return centers[is_valid], depths[is_valid], radii[is_valid]


def _fill_pool(
    pools: Bools, level: _Level, hounsfield: np.ndarray, air: Bools, spacing: Floats
) -> None:
    """Set the cells of `pools` that lie in the lumen below `level`."""
    margins = np.ceil((2 * level.radii_mm.max() + 10) / spacing).astype(int)
    indices = np.argwhere(level.mask)
    lower = np.maximum([level.plane_index, *indices.min(axis=0)] - margins, 0)
    upper = [level.plane_index + 1, *(indices.max(axis=0) + margins[1:])]
    box = tuple(map(slice, lower, upper))
    values, mask = hounsfield[box].astype(np.float32), level.mask[box[1:]]

    pool = _rasterize_spheres(level, lower, values.shape, spacing)
    grown = _grow_region(values, mask, level.fluid_hu)
    if pool.sum() / _MAX_GROWTH_RATIO < grown.sum() < pool.sum() * _MAX_GROWTH_RATIO:
        pool = grown
    else:  # Exclude fat and bone.
        smoothed = ndimage.median_filter(values, (1, 3, 3))
        pool &= np.abs(smoothed - level.fluid_hu) < _MAX_WALL_CONTRAST_HU
    pool[-_BLUR_CELLS - 2 :] |= mask & pool[-_BLUR_CELLS - 3 :].any(axis=0)
    # Close the partial-volume gap to the lumen's air. Keep a wall toward all other air, since a
    # phantom's wall can be as dense as the fluid.
    air = air[box]
    near_level = ndimage.binary_dilation(mask, iterations=_BLUR_CELLS + 1, mask=air[-1])
    columns = np.logical_and.accumulate((air & near_level)[::-1])[::-1]
    lumen_air = ndimage.binary_dilation(columns, iterations=4, mask=air)
    gaps = ndimage.binary_closing(pool | lumen_air, iterations=_BLUR_CELLS)
    gaps |= (values < _PARTIAL_VOLUME_HU) & ndimage.maximum_filter(lumen_air, 3)
    pool |= gaps & ndimage.binary_dilation(pool, iterations=_BLUR_CELLS + 1)
    pools[box] |= pool & ~ndimage.maximum_filter(air & ~lumen_air, 3)


def _rasterize_spheres(
    level: _Level, lower: Ints, shape: tuple[int, ...], spacing: Floats
) -> Bools:
    """Return the union of the level's spheres in the box that starts at index `lower`."""
    spheres = np.zeros(shape, bool)
    plane_indices = level.plane_index + (level.radii_mm - level.depths_mm) / spacing[0]
    centers = np.column_stack([plane_indices, level.centers]) - lower
    for center, radius in zip(centers, level.radii_mm, strict=True):
        bounds = np.clip([center - radius / spacing, center + radius / spacing + 1], 0, shape)
        box = tuple(map(slice, *bounds.astype(int)))
        offsets = zip(np.ogrid[box], center, spacing, strict=True)
        spheres[box] |= sum(((index - x) * mm) ** 2 for index, x, mm in offsets) <= radius**2
    return spheres


def _grow_region(values: Floats, mask: Bools, fluid_hu: float) -> Bools:
    """Return the region near `fluid_hu` that is connected to the cells under the top `mask`.

    It is empty if its size depends on the HU tolerance, which indicates a leak through the wall.
    """
    seed_plane = -_BLUR_CELLS - 2
    deviations = np.abs(ndimage.gaussian_filter(values[: seed_plane + 1], 0.6) - fluid_hu)
    tolerance = max(_MIN_TOLERANCE_HU, 4 * float(np.median(deviations[-1][mask])))
    deviations = np.pad(deviations, ((0, -seed_plane - 1), (0, 0), (0, 0)), "edge")

    def grow_core(tolerance_hu: float) -> Bools:
        components, _ = ndimage.label(ndimage.binary_erosion(deviations < tolerance_hu))
        seed_labels = components[seed_plane][mask]
        return np.isin(components, seed_labels[seed_labels > 0])

    core = grow_core(tolerance)
    if grow_core(1.5 * tolerance).sum() > _MAX_GROWTH_INSTABILITY * core.sum() or core[1].any():
        return np.zeros_like(core)
    is_similar = deviations < tolerance
    return ndimage.binary_dilation(core, iterations=2) & ndimage.binary_dilation(is_similar)
