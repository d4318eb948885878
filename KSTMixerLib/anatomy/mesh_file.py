"""Reads VTK polygon data from the model formats that Slicer writes."""

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkObject
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkPolyDataReader
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_file
from KSTMixerLib.geometry.transforms import LPS_SIGNS

MAX_BYTES = 1_000_000_000
_HEADER_BYTES = 512
_READERS = {
    ".stl": vtkSTLReader,
    ".vtp": vtkXMLPolyDataReader,
    ".vtk": vtkPolyDataReader,
    ".ply": vtkPLYReader,
    ".obj": vtkOBJReader,
}


def read_poly_data(path: Path) -> vtkPolyData:
    """Return the model in RAS. As in Slicer, a file is in LPS unless it states SPACE=RAS."""
    require_file(path, "model", MAX_BYTES)
    with path.open("rb") as file:
        is_ras = b"SPACE=RAS" in file.read(_HEADER_BYTES)
    reader = _READERS[path.suffix.lower()]()
    reader.SetFileName(str(path))
    displays_warnings = vtkObject.GetGlobalWarningDisplay()
    vtkObject.GlobalWarningDisplayOff()
    try:
        reader.Update()
    finally:
        vtkObject.SetGlobalWarningDisplay(displays_warnings)
    poly_data = reader.GetOutput()
    if not poly_data.GetNumberOfPoints() or not np.isfinite(get_points(poly_data)).all():
        raise KSTMixerError(
            f"{path} has no readable {path.suffix} polygon data. Export the model again."
        )
    space = poly_data.GetFieldData().GetAbstractArray("SPACE")
    if not (is_ras or (space and space.GetVariantValue(0).ToString() == "RAS")):
        get_points(poly_data)[:] *= LPS_SIGNS
        poly_data.GetPoints().Modified()
    return poly_data


def get_points(poly_data: vtkPolyData) -> Floats:
    """Return a writable view (V, 3) of the points."""
    return vtk_to_numpy(poly_data.GetPoints().GetData())


def read_polyline(path: Path) -> tuple[Floats, Floats | None]:
    """Return the RAS points (P, 3) of an unbranched polyline, and its radii (P,) if it has any."""
    poly_data = read_poly_data(path)
    lines = poly_data.GetLines()
    if not lines.GetNumberOfCells():
        raise KSTMixerError(
            f"{path} contains no polyline. For a surface of the lumen, run 'kstmixer centerline'."
        )
    indices = vtk_to_numpy(lines.GetConnectivityArray())
    points = get_points(poly_data)[indices].astype(float)
    cell_starts = vtk_to_numpy(lines.GetOffsetsArray())[1:-1]
    if not np.allclose(points[cell_starts], points[cell_starts - 1], rtol=0, atol=0.01):
        raise KSTMixerError(
            f"{path} contains {lines.GetNumberOfCells()} lines that do not join end to start. Save "
            "one unbranched centerline from the anus to the cecum."
        )
    point_data = poly_data.GetPointData()
    radii = point_data.GetArray("Radius") or point_data.GetArray("MaximumInscribedSphereRadius")
    return points, vtk_to_numpy(radii)[indices].astype(float).ravel() if radii else None
