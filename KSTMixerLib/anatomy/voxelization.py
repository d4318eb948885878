"""Converts a closed surface of the lumen to a mask."""

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkCleanPolyData, vtkFeatureEdges, vtkTriangleFilter
from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import make_rigid_transform

VOXEL_MM = 1.0
MAX_VOXELS = 100_000_000
EXTENT_LIMITS_MM = (50.0, 3000.0)


def voxelize_surface(surface: vtkPolyData | None, name: str) -> Volume:
    """Return a uint8 mask of the interior of `surface`. `name` identifies it in error messages."""
    if not surface or not surface.GetNumberOfPolys() + surface.GetNumberOfStrips():
        raise KSTMixerError(f"{name} has no polygons. Choose a closed surface of the lumen.")
    lower, upper = np.reshape(surface.GetBounds(), (3, 2)).T
    extent = upper - lower
    if not EXTENT_LIMITS_MM[0] <= extent.max() <= EXTENT_LIMITS_MM[1]:
        raise KSTMixerError(
            f"{name} measures {extent.max():.3g} mm, and must measure {EXTENT_LIMITS_MM[0]:g} to "
            f"{EXTENT_LIMITS_MM[1]:g} mm. Export it in millimeters."
        )
    triangles = _triangulate_closed_surface(surface, name)
    voxel_mm = max(VOXEL_MM, float(np.cbrt(extent.prod() / MAX_VOXELS)))
    # The fractional margin keeps sample planes off the vertices of axis-aligned meshes.
    origin = lower - 2.37 * voxel_mm
    size = np.ceil(extent / voxel_mm).astype(int) + 6
    stencil = vtkPolyDataToImageStencil()
    stencil.SetInputData(triangles)
    stencil.SetOutputOrigin(*origin)
    stencil.SetOutputSpacing(voxel_mm, voxel_mm, voxel_mm)
    stencil.SetOutputWholeExtent(0, size[0] - 1, 0, size[1] - 1, 0, size[2] - 1)
    image = vtkImageStencilToImage()
    image.SetInputConnection(stencil.GetOutputPort())
    image.SetInsideValue(1)
    image.SetOutsideValue(0)
    image.SetOutputScalarTypeToUnsignedChar()
    image.Update()
    voxels = vtk_to_numpy(image.GetOutput().GetPointData().GetScalars()).reshape(size[::-1])
    return Volume(voxels, make_rigid_transform(voxel_mm * np.eye(3), origin))


def _triangulate_closed_surface(surface: vtkPolyData, name: str) -> vtkPolyData:
    """Merge coincident points and triangulate. Raises if an edge belongs to one triangle only."""
    merged = vtkCleanPolyData()
    merged.SetInputData(surface)
    triangles = vtkTriangleFilter()
    triangles.SetInputConnection(merged.GetOutputPort())
    triangles.PassLinesOff()
    triangles.PassVertsOff()
    edges = vtkFeatureEdges()
    edges.SetInputConnection(triangles.GetOutputPort())
    edges.ExtractAllEdgeTypesOff()
    edges.BoundaryEdgesOn()
    edges.Update()
    if edge_count := edges.GetOutput().GetNumberOfCells():
        position = ", ".join(f"{value:.0f}" for value in edges.GetOutput().GetPoint(0))
        raise KSTMixerError(
            f"{name} is not a closed surface: it has {edge_count} boundary edges, one at RAS "
            f"{position}. Cap its openings, for example with Fill holes in Surface Toolbox."
        )
    return triangles.GetOutput()
