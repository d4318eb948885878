"""The ridge of the air mask's distance transform, as a graph for shortest-path search.

Only a few percent of the air cells are ridge nodes, so the search is fast even in room air.
"""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph, csr_array

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.geometry.transforms import compute_norms

MAX_RADIUS_MM = 45.0
# Central differences give up to 0.7 beside a tube's axis that falls between four cells.
_MAX_RIDGE_SLOPE = 0.8
_NEIGHBORS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])


@dataclass(frozen=True, eq=False)
class Ridge:
    """An undirected graph of N ridge cells and E edges between 26-neighbors."""

    points: Floats
    """(N, 3) RAS."""
    clearances_mm: Floats
    """(N,) distance to the nearest wall cell."""
    edges: Ints
    """(2, E) node indices."""
    lengths_mm: Floats
    """(E,) edge lengths."""
    ends: Ints
    """(2,) the nodes of the anus and the cecum."""

    @classmethod
    def from_grid(cls, grid: Volume, ends: Ints) -> Self:
        """Return the ridge of the connected components that contain the cells `ends` (2, 3)."""
        grid, ends = _crop_to_components(grid, ends)
        shape = grid.voxels.shape
        clearances = _compute_clearances(grid)
        selected = (grid.voxels & _find_ridge_cells(clearances, grid.spacing_mm)).ravel()
        end_cells = np.ravel_multi_index(tuple(ends.T), shape)
        selected[end_cells] = True
        offsets = _NEIGHBORS @ [shape[1] * shape[2], shape[2], 1]
        steps_mm = compute_norms(_NEIGHBORS * grid.spacing_mm)
        _add_ascent_paths(selected, clearances.ravel(), offsets, steps_mm)

        cells = np.flatnonzero(selected)
        offsets, steps_mm = offsets[offsets > 0], steps_mm[offsets > 0]
        nodes, steps = np.nonzero(selected[cells[:, None] + offsets])
        return cls(
            grid.convert_flat_indices_to_ras(cells),
            clearances.flat[cells].astype(float),
            np.array([nodes, cells.searchsorted(cells[nodes] + offsets[steps])], np.int32),
            steps_mm[steps],
            cells.searchsorted(end_cells),
        )

    def disconnect_nodes(self, nodes: Ints) -> Self:
        """Return the graph without the edges of `nodes`. Node indices are unchanged."""
        is_retained = ~np.isin(self.edges, nodes, kind="table").any(axis=0)
        return replace(
            self, edges=self.edges[:, is_retained], lengths_mm=self.lengths_mm[is_retained]
        )

    def find_shortest_path(self, wall_penalty_exponent: float) -> Ints | None:
        """Return the nodes from the anus to the cecum, or None if they are not connected.

        An edge costs its length times clearance ** -wall_penalty_exponent.
        """
        costs = np.minimum(self.clearances_mm, MAX_RADIUS_MM) ** -wall_penalty_exponent
        anus, cecum = self.ends
        totals, previous = csgraph.dijkstra(
            self._make_graph(costs), directed=False, indices=anus, return_predecessors=True
        )
        if np.isinf(totals[cecum]):
            return None
        nodes = [cecum]
        while nodes[-1] != anus:
            nodes.append(previous[nodes[-1]])
        return np.array(nodes[::-1])

    def compute_source_distances(
        self, sources: Ints, limit_mm: float = np.inf
    ) -> tuple[Floats, Ints]:
        """Return each node's path distance to the nearest of `sources` (-1 if none), and that
        source.
        """
        distances, _, nearest = csgraph.dijkstra(
            self._make_graph(np.ones(len(self.points))),
            directed=False,
            indices=sources,
            return_predecessors=True,
            min_only=True,
            limit=limit_mm,
        )
        return np.where(np.isinf(distances), -1.0, distances), nearest

    def _make_graph(self, costs: Floats) -> csr_array:
        first, second = self.edges
        weights = self.lengths_mm * (costs[first] + costs[second]) / 2
        return csr_array((weights, (first, second)), shape=(len(costs), len(costs)))


def _crop_to_components(grid: Volume, ends: Ints) -> tuple[Volume, Ints]:
    components, _ = ndimage.label(grid.voxels, np.ones((3, 3, 3)))
    first, second = components[tuple(ends.T)]
    mask = (components == first) | (components == second)
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    corner = np.array([side.start - 1 for side in box])
    return grid.replace_grid(np.pad(mask[box], 1), corner), ends - corner


def _compute_clearances(grid: Volume) -> Floats:
    """Return the distance transform in mm, computed by slice in a sixth of SciPy's memory."""
    nearest = ndimage.distance_transform_edt(
        grid.voxels, grid.spacing_mm, return_distances=False, return_indices=True
    )
    clearances = np.empty(grid.voxels.shape, np.float32)
    indices = np.indices((1, *clearances.shape[1:]), np.float32)[:, 0]
    spacing = grid.spacing_mm.astype(np.float32)[:, None, None]
    for k in range(len(clearances)):
        indices[0] = k
        offsets = (nearest[:, k].astype(np.float32) - indices) * spacing
        clearances[k] = np.sqrt((offsets**2).sum(axis=0))
    return clearances


def _find_ridge_cells(clearances: Floats, spacing_mm: Floats) -> Bools:
    """Return the cells in which the gradient of `clearances` is below `_MAX_RIDGE_SLOPE`."""
    is_ridge = np.zeros(clearances.shape, bool)
    slice_spacing, *pixel_spacing = spacing_mm.tolist()
    for k in range(1, len(is_ridge) - 1):
        gradient_k = (clearances[k + 1] - clearances[k - 1]) / (2 * slice_spacing)
        gradient_j, gradient_i = np.gradient(clearances[k], *pixel_spacing)
        is_ridge[k] = gradient_k**2 + gradient_j**2 + gradient_i**2 < _MAX_RIDGE_SLOPE**2
    return is_ridge


def _add_ascent_paths(selected: Bools, clearances: Floats, offsets: Ints, lengths: Floats) -> None:
    """Select the steepest-ascent path from each selected cell, which joins ridges at a taper."""
    cells = np.flatnonzero(selected)
    while len(cells):
        increments = clearances[cells[:, None] + offsets] - clearances[cells, None]
        steepest = (increments / lengths.astype("f4")).argmax(axis=1)
        successors = (cells + offsets[steepest])[increments.max(axis=1) > 0]
        cells = np.unique(successors[~selected[successors]])
        selected[cells] = True
