"""The colon's wall as a triangle mesh that deforms with the centerline."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import (
    vtkFlyingEdges3D,
    vtkQuadricDecimation,
    vtkTriangleMeshPointNormals,
)

from KSTMixerLib.anatomy.lumen import AirMask, compute_air_mask
from KSTMixerLib.anatomy.lumen_labeling import UNLABELED, label_lumen_cells
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon

TUBE_SIDES = 20
MAX_VERTICES = 12_000
_MAX_TRIANGLE_ARC_SPAN_MM = 80.0
_DOME_ANGLES = np.radians([22.5, 45.0, 67.5, 89.0])
_BLUR_CELLS = 0.8
_OVERSAMPLING = 2.5
"""The isosurface's vertex count over the final one. It is low because decimation is slow."""


@dataclass(frozen=True, eq=False)
class ColonSurface:
    vertices: Floats
    """(V, 3), millimeters RAS."""
    triangles: Ints
    """(F, 3), counterclockwise as seen from outside."""
    arcs_mm: Floats
    """(V,) the arc length of the centerline point that each vertex moves with."""


def make_tube_surface(colon: Colon) -> ColonSurface:
    """Return a tube with the colon's radii, open at the anus and domed at the cecum."""
    rings = np.append(np.arange(len(colon.centerline)), np.full(len(_DOME_ANGLES), -1))
    elevation = np.append(np.zeros(len(colon.centerline)), _DOME_ANGLES)[:, None, None]
    tangents = curves.compute_tangents(colon.centerline)[rings, None]
    outward = curves.compute_radial_directions(colon.centerline, TUBE_SIDES)[rings]
    offsets = colon.radii_mm[rings, None, None] * (
        np.cos(elevation) * outward + np.sin(elevation) * tangents
    )
    vertices = colon.centerline[rings, None] + offsets

    return ColonSurface(
        vertices.reshape(-1, 3),
        curves.triangulate_tube(len(rings), TUBE_SIDES),
        np.repeat(colon.arcs_mm[rings], TUBE_SIDES),
    )


def extract_lumen_surface(volume: Volume | AirMask, colon: Colon) -> ColonSurface:
    """Return the lumen's wall around a centerline, as a mesh of at most 12,000 vertices.

    Args:
        volume: The CT or mask that `colon` was traced in, or its `compute_air_mask`.
        colon: The rest shape, in millimeters RAS.

    Raises:
        KSTMixerError: If most of the centerline lies outside the volume's lumen.
    """
    air_mask = compute_air_mask(volume, colon.centerline[::5])
    labels = label_lumen_cells(air_mask.grid, colon)
    lumen = labels != UNLABELED
    grid = air_mask.grid
    vertices, triangles = _extract_mask_mesh(
        Volume(lumen, grid.ijk_to_ras), air_mask.radius_bias_mm, MAX_VERTICES
    )

    boundary = np.argwhere(lumen & ~ndimage.binary_erosion(lumen))
    nearest = KDTree(grid.convert_indices_to_ras(boundary)).query(vertices)[1]
    indices = labels[tuple(boundary[nearest].T)]
    axial_offsets = np.vecdot(
        vertices - colon.centerline[indices], curves.compute_tangents(colon.centerline)[indices]
    )
    step = colon.arcs_mm[1]
    arcs = np.clip(colon.arcs_mm[indices] + axial_offsets.clip(-step, step), 0, colon.length_mm)
    # A triangle that joins two touching loops would stretch when they separate.
    return ColonSurface(
        vertices, triangles[np.ptp(arcs[triangles], axis=1) < _MAX_TRIANGLE_ARC_SPAN_MM], arcs
    )


def _extract_mask_mesh(mask: Volume, grow_mm: float, max_vertices: int) -> tuple[Floats, Ints]:
    """Return RAS vertices (V, 3), offset outward by `grow_mm`, and outward triangles (F, 3)."""
    field = _compute_occupancy(mask, _OVERSAMPLING * max_vertices)
    image = vtkImageData()
    image.SetDimensions(*field.voxels.shape[::-1])
    image.SetSpacing(*field.spacing_mm[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(field.voxels.ravel()))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 0.5)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    decimation = vtkQuadricDecimation()
    decimation.SetInputConnection(contour.GetOutputPort())
    vertex_count = max(contour.GetOutput().GetNumberOfPoints(), 1)
    decimation.SetTargetReduction(max(1 - 0.98 * max_vertices / vertex_count, 0))
    normals = vtkTriangleMeshPointNormals()
    normals.SetInputConnection(decimation.GetOutputPort())
    normals.Update()

    mesh = normals.GetOutput()
    outward = vtk_to_numpy(mesh.GetPointData().GetNormals())
    grid_points = vtk_to_numpy(mesh.GetPoints().GetData()) + grow_mm * outward
    triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    handedness = int(np.sign(np.linalg.det(field.ijk_to_ras)))
    vertices = field.convert_indices_to_ras(grid_points[:, ::-1] / field.spacing_mm)
    return vertices, triangles[:, ::handedness].copy()


def _compute_occupancy(mask: Volume, vertex_count: float) -> Volume:
    """Return the blurred `mask` on a grid whose isosurface has about `vertex_count` vertices."""
    (box,) = ndimage.find_objects(mask.voxels.view(np.uint8))
    margin = 4
    cells = np.pad(mask.voxels[box], margin)
    blurred = ndimage.gaussian_filter(cells.astype(np.float32), _BLUR_CELLS, truncate=2.5)
    face_count = sum(np.count_nonzero(np.diff(cells, axis=axis)) for axis in range(3))
    step = max(np.sqrt(face_count / vertex_count), 1.0)
    shape = np.ceil(np.array(cells.shape) / step).astype(int)
    coarse = ndimage.affine_transform(blurred, np.full(3, step), output_shape=shape, order=1)
    return mask.replace_grid(coarse, np.array([side.start - margin for side in box]), step)
