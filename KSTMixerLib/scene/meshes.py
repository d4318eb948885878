"""Fixed-size meshes whose points are updated in place, so a frame allocates no VTK object."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkFloatArray, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals
from vtkmodules.vtkFiltersSources import vtkSphereSource

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import normalize_vectors

_LATTICE = np.mgrid[-1:2, -1:2, -1:2].reshape(3, -1).T
_AXES = normalize_vectors(_LATTICE[: len(_LATTICE) // 2].astype(float))
"""Thirteen unit vectors distributed over a hemisphere."""
_CROSS_WITH_AXES = np.cross(np.eye(3)[None], _AXES[:, None])


class Mesh:
    """Triangles (F, 3) on vertices (V, 3). `points` and `normals` are views of VTK's arrays."""

    def __init__(self, vertices: Floats, triangles: Ints) -> None:
        self.poly_data = vtkPolyData()
        self._arrays: list[vtkFloatArray] = []
        points, cells = vtkPoints(), vtkCellArray()
        points.SetData(self._add_array("Points", vertices))
        cells.SetData(3, numpy_to_vtkIdTypeArray(triangles.astype(np.int64).ravel(), deep=True))
        self.poly_data.SetPoints(points)
        self.poly_data.SetPolys(cells)
        normals = vtkTriangleMeshPointNormals()
        normals.SetInputData(self.poly_data)
        normals.Update()
        rest_normals = vtk_to_numpy(normals.GetOutput().GetPointData().GetNormals())
        self.poly_data.GetPointData().SetNormals(self._add_array("Normals", rest_normals))
        self.points, self.normals = map(vtk_to_numpy, self._arrays)

    def add_scalars(self, name: str) -> Floats:
        """Add the active point scalars `name`, and return a writable (V,) view of them."""
        array = self._add_array(name, np.zeros(len(self.points)))
        self.poly_data.GetPointData().SetScalars(array)
        return vtk_to_numpy(array)

    def mark_modified(self) -> None:
        for array in self._arrays:
            array.Modified()
        self.poly_data.Modified()

    def _add_array(self, name: str, values: Floats) -> vtkFloatArray:
        array = numpy_to_vtk(values.astype(np.float32), deep=True)
        array.SetName(name)
        self._arrays.append(array)
        return array


class Tube(Mesh):
    """A closed tube along a polyline of `ring_count` points."""

    def __init__(self, ring_count: int, radius_mm: float, side_count: int) -> None:
        super().__init__(
            np.zeros((ring_count * side_count, 3)), _triangulate_closed_tube(ring_count, side_count)
        )
        angles = np.linspace(0.0, 2 * np.pi, side_count, endpoint=False)
        circle = np.stack([np.cos(angles), np.sin(angles)])
        # A ring is linear in its two normals and its center, so one product gives all rings.
        self._to_normals = np.kron(circle, np.eye(3))
        self._to_points = np.vstack([radius_mm * self._to_normals, np.tile(np.eye(3), side_count)])

    def set_polyline(self, polyline: Floats) -> None:
        """Move the tube's axis to `polyline` (ring_count, 3)."""
        tangents = curves.compute_tangents(polyline)
        # Rings twist where a tangent nears the reference axis, so choose the least parallel one.
        axis = np.abs(_AXES @ tangents.T).max(axis=1).argmin()
        normals_x = normalize_vectors(tangents @ _CROSS_WITH_AXES[axis])
        normals_y = normalize_vectors(tangents * (tangents @ _AXES[axis])[:, None] - _AXES[axis])
        frames = np.concatenate([normals_x, normals_y, polyline], axis=1)
        self.normals[:] = (frames[:, :6] @ self._to_normals).reshape(-1, 3)
        self.points[:] = (frames @ self._to_points).reshape(-1, 3)
        self.mark_modified()


class Spheres(Mesh):
    def __init__(self, count: int, resolution: int = 12) -> None:
        source = vtkSphereSource()
        source.SetRadius(1.0)
        source.SetThetaResolution(resolution)
        source.SetPhiResolution(resolution * 2 // 3)
        source.Update()
        sphere = source.GetOutput()
        self._unit_sphere = vtk_to_numpy(sphere.GetPoints().GetData()).copy()
        triangles = vtk_to_numpy(sphere.GetPolys().GetConnectivityArray()).reshape(-1, 3)
        index_offsets = len(self._unit_sphere) * np.arange(count)[:, None, None]
        super().__init__(
            np.tile(self._unit_sphere, (count, 1)), np.vstack(triangles + index_offsets)
        )

    def set_centers(self, centers: Floats, radii_mm: Floats | float) -> None:
        """Move the spheres to `centers` (K, 3). A NaN center or radius gives radius 0."""
        scales = np.zeros(len(centers)) + radii_mm
        is_absent = ~np.isfinite(centers.sum(axis=1) + scales)
        if is_absent.any():
            scales[is_absent] = 0.0
            centers = np.nan_to_num(
                np.where(is_absent[:, None], centers[is_absent.argmin()], centers)
            )
        spheres = self.points.reshape(len(centers), -1, 3)
        spheres[:] = scales[:, None, None] * self._unit_sphere + centers[:, None]
        self.mark_modified()


def _triangulate_closed_tube(ring_count: int, side_count: int) -> Ints:
    """Return the triangles (F, 3) of a tube's wall and of a fan at each end."""
    fan = np.array([(0, corner, corner + 1) for corner in range(1, side_count - 1)])
    wall = curves.triangulate_tube(ring_count, side_count)
    return np.vstack([wall, fan[:, ::-1], fan + (ring_count - 1) * side_count])
