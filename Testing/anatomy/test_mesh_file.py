"""Surfaces and centerlines in the files that Slicer writes."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkFiltersSources import vtkCylinderSource, vtkLineSource

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.anatomy.volume_file import read_layers
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from Testing.anatomy.shapes import make_omega_curve

LINE = make_omega_curve()[::3] + np.array([30, 40, 0])
COORDINATE_SYSTEMS = ["CoordinateSystemRAS", "CoordinateSystemLPS"]


def save_node(scene, node, storage_class, path, system="CoordinateSystemLPS"):
    storage = scene.AddNewNodeByClass(storage_class)
    storage.SetFileName(str(path))
    storage.SetCoordinateSystem(getattr(storage, system))
    assert storage.WriteData(node)
    return path


def save_model(scene, source, path, *system):
    source.Update()
    node = scene.AddNewNodeByClass("vtkMRMLModelNode")
    node.SetAndObservePolyData(source.GetOutput())
    return save_node(scene, node, "vtkMRMLModelStorageNode", path, *system)


def make_cylinder(**options):
    return vtkCylinderSource(center=(30, 40, 50), radius=10, height=80, resolution=48, **options)


@pytest.mark.parametrize("system", COORDINATE_SYSTEMS)
@pytest.mark.parametrize("suffix", ["stl", "vtp", "vtk", "ply"])
def test_a_closed_surface_is_voxelized_in_ras(scene, tmp_path, suffix, system):
    (mask,) = read_layers(save_model(scene, make_cylinder(), tmp_path / f"lumen.{suffix}", system))
    points = mask.convert_indices_to_ras(np.argwhere(mask.voxels))
    np.testing.assert_allclose(points.mean(axis=0), [30, 40, 50], atol=0.3)
    assert len(points) == pytest.approx(np.pi * 10**2 * 80, rel=0.03)


def test_an_open_surface_is_rejected(scene, tmp_path):
    with pytest.raises(KSTMixerError, match="not a closed surface"):
        read_layers(save_model(scene, make_cylinder(capping=False), tmp_path / "lumen.stl"))


def test_a_surface_is_rejected_as_a_centerline(scene, tmp_path):
    with pytest.raises(KSTMixerError, match="no polyline"):
        read_colon(save_model(scene, make_cylinder(), tmp_path / "lumen.vtp"))


def assert_follows_line(colon):
    np.testing.assert_allclose(colon.centerline[[0, -1]], LINE[[0, -1]], atol=0.01)
    assert curves.project_points(LINE, colon.centerline)[1].max() < 0.1


@pytest.mark.parametrize("system", COORDINATE_SYSTEMS)
def test_a_vtp_polyline_is_read_with_its_radius(scene, tmp_path, system):
    source = vtkLineSource(points=vtkPoints(data=numpy_to_vtk(LINE, deep=True)))
    source.Update()
    radii = numpy_to_vtk(np.full(len(LINE), 11.0), deep=True)
    radii.SetName("Radius")
    source.GetOutput().GetPointData().AddArray(radii)
    colon = read_colon(save_model(scene, source, tmp_path / "line.vtp", system))
    assert_follows_line(colon)
    np.testing.assert_allclose(colon.radii_mm, 11)


@pytest.mark.parametrize("system", COORDINATE_SYSTEMS)
def test_an_fcsv_curve_is_read_without_its_undefined_points(scene, tmp_path, system):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    for point in [*LINE, (0, 0, 0)]:
        node.AddControlPoint(*point, 'label, with "quotes"')
    node.UnsetNthControlPointPosition(len(LINE))
    path = tmp_path / "line.fcsv"
    save_node(scene, node, "vtkMRMLMarkupsFiducialStorageNode", path, system)
    assert_follows_line(read_colon(path))
