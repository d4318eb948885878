import json

import numpy as np
import pytest

from KSTMixerLib.anatomy.curve_file import read_colon, write_colon
from KSTMixerLib.anatomy.markers import assign_clicked_markers
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.simulation.phantom import make_demo_phantom

EVEN_COLON = make_demo_phantom().colon
CLICKED_COLON = assign_clicked_markers(EVEN_COLON, EVEN_COLON.markers[::2] + np.array([0, 15.0, 0]))
DRAWN_POINTS = np.array([[0, 0, 0], [10, -20, 90], [80, 30, 120], [90, 0, 300], [-100, 20, 280.0]])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my colon é.mrk.json"


def assert_colons_close(colon, other):
    for name, values in colon.to_json().items():
        np.testing.assert_allclose(getattr(other, name), values, atol=0.01, err_msg=name)


def write_drawn_curve(path, points, system="RAS", kind="Curve"):
    controls = [{"position": list(point)} for point in points]
    controls.append({"position": "", "positionStatus": "undefined"})
    markup = {"type": kind, "coordinateSystem": system, "controlPoints": controls}
    path.write_text(json.dumps({"markups": [markup]}))


def add_storage_node(scene, path):
    storage = scene.AddNewNodeByClass("vtkMRMLMarkupsJsonStorageNode")
    storage.SetFileName(str(path))
    return storage


def load_in_slicer(scene, path):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode")
    assert add_storage_node(scene, path).ReadData(node)
    return node


@pytest.mark.parametrize(
    "colon", [EVEN_COLON, CLICKED_COLON, Colon.from_markers(EVEN_COLON.anus, EVEN_COLON.markers)]
)
def test_a_colon_round_trips_through_a_string_path(path, colon):
    write_colon(colon, str(path))
    assert_colons_close(colon, read_colon(str(path)))


def test_slicer_loads_the_radius_and_saves_everything_again(scene, path):
    write_colon(CLICKED_COLON, path)
    node = load_in_slicer(scene, path)
    points = np.array(
        [node.GetNthControlPointPosition(n) for n in range(len(EVEN_COLON.centerline))]
    )
    radii = node.GetMeasurement("Radius").GetControlPointValues()
    np.testing.assert_allclose(points, EVEN_COLON.centerline, atol=1e-3)
    np.testing.assert_allclose(radii, EVEN_COLON.radii_mm, atol=1e-3)
    assert np.diff(curves.compute_arc_lengths(points)).max() <= 5
    saved = path.with_name("saved.mrk.json")
    assert add_storage_node(scene, saved).WriteData(node)
    assert_colons_close(CLICKED_COLON, read_colon(saved))


def test_clicked_markers_are_unchanged_by_editing_the_curve_in_slicer(scene, path):
    write_colon(CLICKED_COLON, path)
    node = load_in_slicer(scene, path)
    for _ in range(5):
        node.RemoveNthControlPoint(0)
    assert add_storage_node(scene, path).WriteData(node)
    edited = read_colon(path)
    np.testing.assert_allclose(edited.markers, CLICKED_COLON.markers, atol=1e-3)
    np.testing.assert_allclose(edited.marker_arcs_mm, CLICKED_COLON.marker_arcs_mm - 20, atol=1)
    assert np.abs(edited.radii_mm - EVEN_COLON.radii_mm[5:]).mean() < 0.5


def test_a_drawn_curve_is_read_as_slicer_shows_it(scene, path):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode")
    for point in DRAWN_POINTS:
        node.AddControlPoint(*point)
    assert add_storage_node(scene, path).WriteData(node)
    shown = np.array(node.GetCurvePointsWorld().GetData())
    assert curves.project_points(read_colon(path).centerline, shown)[1].max() < 0.5


def test_lps_and_ras_give_the_same_colon(path):
    write_drawn_curve(path, DRAWN_POINTS)
    in_ras = read_colon(path)
    write_drawn_curve(path, DRAWN_POINTS * [-1, -1, 1], system="LPS")
    assert_colons_close(in_ras, read_colon(path))
    np.testing.assert_allclose(in_ras.centerline[-1], DRAWN_POINTS[-1])


@pytest.mark.parametrize(
    ("points", "kind", "expected_message"),
    [
        (DRAWN_POINTS, "Fiducial", "0 open curves"),
        (DRAWN_POINTS[:0], "Curve", "0.0 mm long"),
        (DRAWN_POINTS / 1000, "Curve", "millimeters"),
        (DRAWN_POINTS * np.nan, "Curve", "damaged"),
        (DRAWN_POINTS[:, :2], "Curve", "damaged"),
    ],
)
def test_an_invalid_curve_is_rejected(path, points, kind, expected_message):
    write_drawn_curve(path, points, kind=kind)
    with pytest.raises(KSTMixerError, match=expected_message):
        read_colon(path)


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        (r"version\": 1", r"version\": 2", "newer"),
        ("marker_arcs_mm", "lost", "damaged"),
        ('"markups"', "", "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_rejected(path, old, new, expected_message):
    write_colon(EVEN_COLON, path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(KSTMixerError, match=expected_message):
        read_colon(path)


def test_an_unknown_position_status_is_rejected(path):
    write_colon(EVEN_COLON, path)
    path.write_text(path.read_text().replace('"defined"', '"Defined"', 1))
    with pytest.raises(KSTMixerError, match="damaged"):
        read_colon(path)
