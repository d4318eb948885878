"""Extraction of a colon's centerline and radii from a CT or a mask and two end points."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from KSTMixerLib.anatomy import path_checks
from KSTMixerLib.anatomy.labels import find_nearest_nonzero_voxel
from KSTMixerLib.anatomy.lumen import AirMask, compute_air_mask
from KSTMixerLib.anatomy.ridge import MAX_RADIUS_MM, Ridge
from KSTMixerLib.anatomy.segments import estimate_segment_ends
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import LENGTH_LIMITS_MM, Colon

# Exponents p of the edge cost wall_distance ** -p, tried in order. p = 4 gives the smoothest path;
# p = 10 avoids holes in the wall between adjacent loops.
WALL_PENALTY_EXPONENTS = (4.0, 10.0)
SMOOTHING_MM = 4.0
MIN_RADIUS_MM = 3.0
_RADIUS_RAY_COUNT = 16


def trace_colon(
    volume: Volume | AirMask,
    anus: ArrayLike,
    cecum: ArrayLike,
    progress: ProgressCallback = ignore_progress,
) -> Colon:
    """Return the colon whose centerline follows the lumen from `anus` to `cecum`.

    Args:
        volume: A CT in Hounsfield units, a label map or a boolean mask; see `read_layers`. The
            result of `compute_air_mask` is accepted too.
        anus: (3,) a point within 10 mm of the lumen at the anus, in millimeters RAS.
        cecum: (3,) the same at the cecum.
        progress: Called with the completed fraction and a description of the current step.

    Returns:
        The rest shape, with measured radii, evenly spaced markers and estimated segments.

    Raises:
        KSTMixerError: If the volume is neither a CT nor a mask, its spacing is not 0.05 to 10 mm,
            or the path is shorter than 50 mm. Also if a point is outside the lumen, or the lumen is
            collapsed, leaks or forks; the error's `position` (3,) then locates the cause.
    """
    progress(0.0, "Finding the lumen")
    end_points = np.array([anus, cecum], dtype=float)
    air_mask = compute_air_mask(volume, end_points)
    end_cells = np.array(
        [
            _find_end_cell(air_mask, "anus", end_points[0]),
            _find_end_cell(air_mask, "cecum", end_points[1]),
        ]
    )
    progress(0.3, "Measuring the distance to the wall")
    ridge = Ridge.from_grid(air_mask.grid, end_cells)
    progress(0.7, "Following the lumen")
    points = ridge.points[_find_valid_path(air_mask, ridge)]
    if curves.compute_arc_lengths(points)[-1] < LENGTH_LIMITS_MM[0]:
        raise KSTMixerError(
            f"The anus and cecum points are less than {LENGTH_LIMITS_MM[0]:.0f} mm apart. Put "
            "one at each end of the colon."
        )
    is_in_cell = (np.abs(air_mask.grid.convert_ras_to_indices(end_points) - end_cells) <= 0.5).all(
        axis=1
    )
    points[[0, -1]] = np.where(is_in_cell[:, None], end_points, points[[0, -1]])
    colon = Colon.from_centerline(_smooth_path(points))
    colon = replace(
        colon,
        radii_mm=_measure_radii(air_mask, colon.centerline),
        segment_ends_mm=estimate_segment_ends(colon.centerline),
    )
    progress(1.0, "Found the centerline")
    return colon


def _find_end_cell(air_mask: AirMask, name: str, point: Floats) -> tuple[int, ...]:
    cell = find_nearest_nonzero_voxel(air_mask.grid, point)
    if cell is None:
        raise path_checks.make_outside_lumen_error(name, point)
    return cell


def _find_valid_path(air_mask: AirMask, ridge: Ridge) -> Ints:
    """Return the first path that passes all checks, or raise the error of the default path."""
    default_path = ridge.find_shortest_path(WALL_PENALTY_EXPONENTS[0])
    if default_path is None:
        raise path_checks.make_disconnected_error(air_mask, ridge)
    error = path_checks.find_path_error(air_mask, ridge, default_path)
    if error is None:
        return default_path
    interior = path_checks.mask_external_air(air_mask, ridge)
    for path in map(interior.find_shortest_path, WALL_PENALTY_EXPONENTS):
        if path is not None and not path_checks.find_path_error(air_mask, interior, path):
            return path
    path_checks.check_anus_not_in_room_air(air_mask, ridge)
    raise error


def _smooth_path(points: Floats) -> Floats:
    """Return `points` smoothed with fixed ends. Adding the smoothed residual limits shrinkage."""
    dense = curves.resample_polyline(points, 1.0)
    smoothed = curves.smooth_points(dense, SMOOTHING_MM)
    return smoothed + curves.smooth_points(dense - smoothed, SMOOTHING_MM)


def _measure_radii(air_mask: AirMask, centerline: Floats) -> Floats:
    """Return the median radial distance to the wall (P,), which is robust to folds and holes."""
    directions = curves.compute_radial_directions(centerline, _RADIUS_RAY_COUNT)
    lengths = air_mask.compute_ray_lengths(centerline[:, None], directions, MAX_RADIUS_MM)
    radii = np.median(lengths, axis=1)
    valid_indices = np.flatnonzero(np.isfinite(radii))  # An end may be outside an open anus.
    if not len(valid_indices):
        raise path_checks.make_outside_lumen_error("anus", centerline[0])
    radii = np.interp(np.arange(len(radii)), valid_indices, radii[valid_indices])
    return np.maximum(ndimage.gaussian_filter1d(radii, 1.0, mode="nearest"), MIN_RADIUS_MM)
