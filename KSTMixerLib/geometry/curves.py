"""Operations on polylines (P, 3). An arc is an arc length from the first point."""

import itertools

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry.transforms import compute_norms, compute_perpendicular, normalize_vectors


def compute_arc_lengths(points: Floats) -> Floats:
    """Return the arc length (P,) at each of `points`."""
    return np.concatenate([[0.0], np.cumsum(compute_norms(np.diff(points, axis=0)))])


def interpolate_points(
    points: Floats, arcs: Floats | float, point_arcs: Floats | None = None
) -> Floats:
    """Return the points (..., 3) at `arcs`, clamped to the polyline's ends.

    `point_arcs` (P,) replaces the polyline's own arc lengths, as for a deformed copy of a curve.
    """
    known = compute_arc_lengths(points) if point_arcs is None else point_arcs
    return np.stack([np.interp(arcs, known, axis) for axis in points.T], axis=-1)


def compute_even_arcs(length: float, max_step: float) -> Floats:
    """Return evenly spaced arc lengths from 0 to `length`, at most `max_step` apart."""
    return np.linspace(0.0, length, max(int(np.ceil(length / max_step)), 1) + 1)


def resample_polyline(points: Floats, max_step: float) -> Floats:
    """Return evenly spaced points along `points`, at most `max_step` apart."""
    return interpolate_points(points, compute_even_arcs(compute_arc_lengths(points)[-1], max_step))


def interpolate_smooth_curve(points: Floats, max_step: float) -> Floats:
    """Return a PCHIP curve through `points`, which does not overshoot, sampled at `max_step`."""
    knots, distinct = np.unique(compute_arc_lengths(points), return_index=True)
    curve = PchipInterpolator(knots, points[distinct])
    return resample_polyline(curve(compute_even_arcs(knots[-1], max_step / 4)), max_step)


def compute_tangents(points: Floats) -> Floats:
    """Return the unit tangents (P, 3) by central differences."""
    # `np.gradient` is equivalent, but its call overhead matters in every frame.
    padded = np.concatenate([points[:1], points, points[-1:]])
    return normalize_vectors(padded[2:] - padded[:-2])


def compute_transport_normals(points: Floats, side: Floats | float = 0.0) -> Floats:
    """Return the parallel-transport unit normals (P, 3); the first points toward `side` (3,)."""
    directions = compute_tangents(points)
    normals = np.empty_like(directions)
    normal = side + 1e-3 * compute_perpendicular(directions[0])
    for index, direction in enumerate(directions):
        normal = normals[index] = normalize_vectors(normal - (normal @ direction) * direction)
    return normals


def compute_radial_directions(points: Floats, count: int) -> Floats:
    """Return `count` unit normals (P, count, 3) at each point, counterclockwise."""
    normals = compute_transport_normals(points)[:, None]
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return np.cos(angles) * normals + np.sin(angles) * np.cross(
        compute_tangents(points)[:, None], normals
    )


def triangulate_tube(ring_count: int, side_count: int) -> Ints:
    """Return the outward triangles (F, 3) of an open tube of counterclockwise vertex rings."""
    first = np.arange((ring_count - 1) * side_count).reshape(-1, side_count)
    second = np.roll(first, -1, axis=1)
    corners = [first, second, first + side_count, second, second + side_count, first + side_count]
    return np.stack(corners, axis=-1).reshape(-1, 3)


def project_onto_edges(points: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """Project `queries` (..., 3) onto each edge of the polylines `points` (..., P, 3).

    Returns the fraction along each edge and the distance to it, both (..., P - 1).
    """
    edges = points[..., 1:, :] - points[..., :-1, :]
    offsets = queries[..., None, :] - points[..., :-1, :]
    along = np.vecdot(offsets, edges) / np.maximum(np.vecdot(edges, edges), 1e-12)
    fractions = np.minimum(np.maximum(along, 0.0), 1.0)
    return fractions, compute_norms(offsets - fractions[..., None] * edges)


def project_points(points: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """Return the arc length of the point nearest each query (..., 3), and the distance to it."""
    fractions, distances = project_onto_edges(points, queries)
    edge = distances.argmin(axis=-1)
    fraction = np.take_along_axis(fractions, edge[..., None], axis=-1)[..., 0]
    arcs = compute_arc_lengths(points)
    return arcs[edge] + fraction * np.diff(arcs)[edge], distances.min(axis=-1)


def project_ordered_points(points: Floats, queries: Floats) -> Floats:
    """Return the arc lengths (Q,) of `queries` (Q, 3), which follow the polyline's order.

    The order constraint prevents a projection onto a nearer, adjacent loop.
    """
    fractions, distances = project_onto_edges(points, queries)
    edges = find_monotonic_alignment(distances**2)
    arcs = compute_arc_lengths(points)
    return arcs[edges] + fractions[np.arange(len(edges)), edges] * np.diff(arcs)[edges]


def find_monotonic_alignment(costs: Floats, max_step: int | None = None) -> Ints:
    """Return the nondecreasing column indices (R,) of minimum total cost in `costs` (R, C).

    `max_step` limits the increase from one row to the next.
    """
    totals = costs.copy()
    for previous, row in itertools.pairwise(totals):
        if max_step is None:
            row += np.minimum.accumulate(previous)
        else:
            row += minimum_filter1d(previous, max_step + 1, mode="nearest", origin=max_step // 2)
    columns = [int(totals[-1].argmin())]
    for row in totals[-2::-1]:
        first = 0 if max_step is None else max(columns[-1] - max_step, 0)
        columns.append(first + int(row[first : columns[-1] + 1].argmin()))
    return np.array(columns[::-1])


def smooth_points(points: Floats, width: float) -> Floats:
    """Return `points` (P, 3) smoothed by a Gaussian of `width` points, with the ends kept."""
    padding = int(4 * width) + 1
    padded = np.pad(points, ((padding, padding), (0, 0)), "reflect", reflect_type="odd")
    return gaussian_filter1d(padded, width, axis=0)[padding:-padding]


def interpolate_rows(table: Floats, indices: Floats) -> Floats:
    """Return the rows of `table` (G, ...) at fractional `indices` between 0 and G - 1."""
    rows = np.minimum(indices.astype(int), len(table) - 2)
    fractions = (indices - rows).reshape(indices.shape + (1,) * (table.ndim - 1))
    lower = table.take(rows, axis=0)  # Several times faster than indexing, for a few rows.
    return lower + fractions * (table.take(rows + 1, axis=0) - lower)
