"""Converts a colon's surface to and from vtkPolyData and .vtp model files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from KSTMixerLib.anatomy.surface import ColonSurface
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_suffix, write_text
from KSTMixerLib.geometry.transforms import LPS_SIGNS

SUFFIX = ".vtp"
_ARC_ARRAY_NAME = "DistanceFromAnus"


def convert_to_poly_data(surface: ColonSurface) -> vtkPolyData:
    """Return a copy of `surface` with its arc lengths as the point array DistanceFromAnus."""
    points, cells, poly_data = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(surface.vertices, deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(surface.triangles.astype(np.int64).ravel(), deep=True))
    arcs = numpy_to_vtk(surface.arcs_mm, deep=True)
    arcs.SetName(_ARC_ARRAY_NAME)
    poly_data.SetPoints(points)
    poly_data.SetPolys(cells)
    poly_data.GetPointData().AddArray(arcs)
    return poly_data


def convert_from_poly_data(poly_data: vtkPolyData | None) -> ColonSurface | None:
    """Return the surface, or None unless `poly_data` has triangles and DistanceFromAnus."""
    arcs = poly_data and poly_data.GetPointData().GetArray(_ARC_ARRAY_NAME)
    if not poly_data or not arcs or poly_data.GetPolys().IsHomogeneous() != 3:
        return None
    return ColonSurface(
        vtk_to_numpy(poly_data.GetPoints().GetData()).astype(float),
        vtk_to_numpy(poly_data.GetPolys().GetConnectivityArray()).reshape(-1, 3).astype(int),
        vtk_to_numpy(arcs).astype(float),
    )


def write_surface(surface: ColonSurface, path: str | Path) -> None:
    """Write `surface` atomically to a `.vtp` file that Slicer opens as a model."""
    path = Path(path)
    require_suffix(path, SUFFIX)
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(convert_to_poly_data(_convert_ras_lps(surface)))
    writer.SetDataModeToBinary()
    writer.WriteToOutputStringOn()
    writer.Write()
    write_text(path, writer.GetOutputString())


def read_surface(path: str | Path) -> ColonSurface:
    """Read a file from `write_surface`. Raises KSTMixerError for any other file."""
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    surface = convert_from_poly_data(reader.GetOutput())
    if surface is None:
        raise KSTMixerError(f"{path} is not a colon's surface. Find the centerline again.")
    return _convert_ras_lps(surface)


def _convert_ras_lps(surface: ColonSurface) -> ColonSurface:
    """Return `surface` converted between RAS and LPS, the coordinate system of model files."""
    return replace(surface, vertices=surface.vertices * LPS_SIGNS)
