import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy

from KSTMixerLib.anatomy.surface import TUBE_SIDES
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.scene import palette
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.nodes import get_node_tag, get_nodes_by_class
from KSTMixerLib.scene.point_lists import Points, read_points
from KSTMixerLib.scene.tracking_display import TrackingDisplay, compute_tip_poses
from KSTMixerLib.scene.transforms import read_rigid_matrix
from Testing.scene.node_helpers import get_display_node, get_model_points, is_shown_in_3d

SHIFT = np.array([0.0, 30.0, 40.0])
LIVE_NODE_NAMES = ("Deformed centerline", "Scope", "Scope tip", "Tip on CT")
TARGET_LIST_NAME = "Targets on the deformed colon"


@pytest.fixture
def frame(colon):
    markers = colon.markers + SHIFT
    displacements = np.minimum(colon.station_arcs_mm / 200, 1)[:, None] * SHIFT
    return {
        "markers": markers,
        "displacements": displacements,
        "scope": colon.displace_centerline(displacements)[100::-1],
        "tip_arc_mm": 400.0,
        "radii_mm": np.full(len(markers), 12.0),
        "truth": markers + 5.0,
    }


def get_owned_nodes(scene):
    return [node for node in get_nodes_by_class(scene, "vtkMRMLNode") if get_node_tag(node)]


def assert_frame_drawn(scene, colon, frame):
    deformed = colon.displace_centerline(frame["displacements"])
    for name, line, radius_mm in (
        ("Deformed centerline", deformed, 3),
        ("Scope", frame["scope"], 4),
    ):
        distances = curves.project_points(line, get_model_points(scene, name))[1]
        assert distances == pytest.approx(radius_mm, abs=0.5)
    assert all(is_shown_in_3d(scene, name) for name in LIVE_NODE_NAMES)
    assert get_display_node(scene, "Deformed centerline").GetScalarVisibility()
    assert get_display_node(scene, "Deformed centerline").GetColorNode().GetNumberOfColors() > 0
    assert scene.GetNumberOfNodesByClass("vtkMRMLColorLegendDisplayNode") == 2
    tip_to_ct = read_rigid_matrix(scene.GetFirstNodeByName("Tip on CT").GetParentTransformNode())
    assert tip_to_ct[:3, 3] == pytest.approx(colon.interpolate_centerline(400.0), abs=0.2)


def test_frame_moves_centerline_wall_scope_and_targets(scene, colon, tracking_display, frame):
    polyp = colon.interpolate_centerline(600.0) + np.array([5.0, 0, 0])
    tracking_display.set_targets(Points(("Polyp",), polyp[None]))
    tracking_display.draw_frame(**frame)
    assert_frame_drawn(scene, colon, frame)
    wall_displacements = get_model_points(scene, "Deformed colon") - get_model_points(
        scene, "Rest lumen"
    )
    ring_displacements = wall_displacements.reshape(-1, TUBE_SIDES, 3).mean(axis=1)
    assert ring_displacements[[0, -1]] == pytest.approx(np.array([[0, 0, 0], SHIFT]), abs=0.01)
    mesh = scene.GetFirstNodeByName("Deformed centerline").GetPolyData()
    displacements = vtk_to_numpy(mesh.GetPointData().GetArray("Displacement"))
    assert displacements[[0, -1]] == pytest.approx([0, 50], abs=0.01)
    assert get_model_points(scene, "Scope tip").mean(axis=0) == pytest.approx(
        frame["scope"][0], abs=0.01
    )
    targets = read_points(scene.GetFirstNodeByName(TARGET_LIST_NAME))
    assert [label.strip() for label in targets.labels] == ["Polyp"]
    assert targets.positions[0] == pytest.approx(polyp + SHIFT, abs=0.1)


def test_displacement_between_two_markers_moves_wall_and_targets(scene, colon, tracking_display):
    stations = colon.station_arcs_mm
    index = np.abs(stations - colon.marker_arcs_mm[5:7].mean()).argmin()
    displacements = np.zeros((len(stations), 3))
    displacements[index] = SHIFT
    target = colon.interpolate_centerline(stations[index])
    tracking_display.set_targets(Points(("Polyp",), target[None]))
    tracking_display.draw_frame(colon.markers, displacements=displacements)
    wall = get_model_points(scene, "Deformed colon") - get_model_points(scene, "Rest lumen")
    assert wall.reshape(-1, TUBE_SIDES, 3).mean(axis=1).max(axis=0) == pytest.approx(SHIFT, abs=0.5)
    positions = read_points(scene.GetFirstNodeByName(TARGET_LIST_NAME)).positions
    assert positions[0] == pytest.approx(target + SHIFT, abs=0.5)


def test_options_show_radii_and_true_markers(scene, tracking_display, frame):
    tracking_display.set_options(DisplayOptions(truth=False))
    tracking_display.draw_frame(**frame)
    spheres = ("90% radii", "True markers", "Estimated markers")
    assert not any(is_shown_in_3d(scene, name) for name in spheres)
    tracking_display.set_options(DisplayOptions(radii=True))
    assert all(is_shown_in_3d(scene, name) for name in spheres)
    for name, centers, radius_mm in (("90% radii", "markers", 12), ("True markers", "truth", 4.5)):
        offsets = get_model_points(scene, name).reshape(12, -1, 3) - frame[centers][:, None]
        assert np.linalg.norm(offsets, axis=-1) == pytest.approx(radius_mm, abs=0.01)


def test_unreliable_estimate_is_gray_until_a_reliable_one(scene, colon, tracking_display, frame):
    tracking_display.draw_frame(**frame, status_message="Tip lost")
    for name in (*LIVE_NODE_NAMES, "Deformed colon"):
        assert get_display_node(scene, name).GetColor() == palette.UNRELIABLE
        assert not get_display_node(scene, name).GetScalarVisibility()
    assert get_display_node(scene, TARGET_LIST_NAME).GetSelectedColor() == palette.UNRELIABLE
    tracking_display.draw_frame(**frame)
    assert get_display_node(scene, "Scope").GetColor() == palette.SCOPE
    assert_frame_drawn(scene, colon, frame)


def test_nan_values_are_hidden(scene, tracking_display, frame):
    tracking_display.draw_frame(**frame)
    tracking_display.draw_frame(**{name: value * np.nan for name, value in frame.items()})
    assert not any(is_shown_in_3d(scene, name) for name in (*LIVE_NODE_NAMES, "True markers"))
    assert np.array_equal(
        get_model_points(scene, "Deformed colon"), get_model_points(scene, "Rest lumen")
    )


def test_single_sensor_is_drawn_as_the_tip(scene, colon, tracking_display):
    tracking_display.draw_frame(scope=colon.anus[None])
    assert is_shown_in_3d(scene, "Scope tip")
    assert not is_shown_in_3d(scene, "Scope")


def test_frames_add_no_nodes_and_keep_user_styling(scene, tracking_display, frame):
    tracking_display.draw_frame(**frame)
    get_display_node(scene, "Deformed colon").SetOpacity(0.9)
    get_display_node(scene, "Scope").SetVisibility(False)
    scene.AddNewNodeByClass("vtkMRMLTextNode")
    count, modified_time = (
        scene.GetNumberOfNodes(),
        get_display_node(scene, "Deformed colon").GetMTime(),
    )
    for step in range(20):
        tracking_display.draw_frame(**frame | {"displacements": frame["displacements"] + step})
    assert scene.GetNumberOfNodes() == count
    assert get_display_node(scene, "Deformed colon").GetMTime() == modified_time
    assert not is_shown_in_3d(scene, "Scope")


def test_next_frame_recreates_any_deleted_node(scene, colon, tracking_display, frame):
    count = scene.GetNumberOfNodes()
    for name in [node.GetName() for node in get_owned_nodes(scene)]:
        node = scene.GetFirstNodeByName(name)
        for index in range(node.GetNumberOfNodeReferences("display")):
            scene.RemoveNode(node.GetNthDisplayNode(index))
            tracking_display.draw_frame(**frame)
        scene.RemoveNode(node)
        tracking_display.draw_frame(**frame)
        assert_frame_drawn(scene, colon, frame)
        assert scene.GetNumberOfNodes() == count, name


def test_drawing_during_scene_close_adds_no_nodes(scene, colon, tracking_display, frame):
    observer = scene.AddObserver(
        scene.NodeRemovedEvent, lambda *event: tracking_display.draw_frame(**frame)
    )
    scene.Clear(False)
    scene.RemoveObserver(observer)
    assert get_owned_nodes(scene) == []
    tracking_display.draw_frame(**frame)
    assert_frame_drawn(scene, colon, frame)


def test_loaded_scene_creates_no_duplicate_nodes(
    scene, colon, tracking_display, frame, reopen_scene
):
    tracking_display.draw_frame(**frame)
    names = sorted(node.GetName() for node in get_owned_nodes(scene))
    bundle = reopen_scene()
    loaded = get_owned_nodes(scene)
    second_display = TrackingDisplay(scene)
    second_display.set_colon(colon)
    second_display.draw_frame(**frame)
    assert get_owned_nodes(scene) == loaded
    assert_frame_drawn(scene, colon, frame)
    scene.ReadFromMRB(str(bundle), False)
    second_display.draw_frame(**frame)
    assert sorted(get_node_tag(node) for node in get_owned_nodes(scene)) == names
    assert_frame_drawn(scene, colon, frame)


def test_clearing_the_colon_keeps_only_the_tip_transform(scene, tracking_display, frame):
    tracking_display.set_colon(None)
    tracking_display.draw_frame(**frame)
    assert [node.GetName() for node in get_owned_nodes(scene)] == ["TipToCT"]


def test_close_hides_the_estimate(scene, tracking_display, frame):
    tracking_display.draw_frame(**frame)
    tracking_display.close()
    assert not any(is_shown_in_3d(scene, name) for name in LIVE_NODE_NAMES)


def test_tip_transform_status_reports_reliability(tracking_display, frame):
    def get_status():
        return tracking_display.tip_to_ct_node.GetAttribute("TransformStatus")

    assert get_status() == "INVALID"
    tracking_display.draw_frame(**frame)
    assert get_status() == "OK"
    tracking_display.draw_frame(**frame, status_message="Not registered")
    assert get_status() == "INVALID"


def test_tip_poses_are_rigid_face_the_cecum_and_minimize_roll(colon):
    poses = compute_tip_poses(colon)
    arcs = np.linspace(0.0, colon.length_mm, len(poses))[::4]
    x, y, z, positions = np.moveaxis(poses[::4, :3], -1, 0)
    assert np.linalg.det(poses) == pytest.approx(1.0)
    assert positions == pytest.approx(colon.interpolate_centerline(arcs), abs=0.01)
    assert np.vecdot(z[:-1], normalize_vectors(np.diff(positions, axis=0))).min() > 0.95
    assert np.degrees(np.abs(np.vecdot(x[1:], y[:-1]))).max() < 0.5


@pytest.mark.parametrize(("tip_arc_mm", "point_index"), [(-50.0, 0), (1e5, -1)])
def test_tip_arc_is_clamped_to_the_centerline(colon, tracking_display, tip_arc_mm, point_index):
    tracking_display.draw_frame(tip_arc_mm=400.0)
    tracking_display.draw_frame(tip_arc_mm=tip_arc_mm)
    position = read_rigid_matrix(tracking_display.tip_to_ct_node)[:3, 3]
    assert position == pytest.approx(colon.centerline[point_index])
