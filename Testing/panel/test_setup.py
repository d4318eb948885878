import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import compute_norms, make_rigid_transform, transform_points
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.scope_layout import SCOPE_PRESETS
from KSTMixerLib.recording.transform_file import read_transform
from KSTMixerLib.scene.point_lists import get_or_create_point_list, write_points
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.transforms import write_matrix
from Testing.demo_data import get_deep_frames, load_demo_model, simulate_held_out_run
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user

LANDMARKS = np.array([(110.0, 30, 40), (-110, -20, 50), (115, -30, 330), (-115, 60, 340)])
AXIS_FLIP = np.diag([1.0, -1, -1, 1])


def get_deep_frame():
    return next(get_deep_frames().frames())


def touch_landmarks(panel, tracker, tool, ct_points, touched):
    labels = [f"L{number}" for number in range(len(ct_points))]
    write_points(get_or_create_point_list(panel.logic.store, Role.LANDMARKS), labels, ct_points)
    for position in touched:
        tracker.set_tool_position(tool, position)
        steps.wait_for_frames(panel, 0.7)
        user.click_widget(steps.expand_section(panel.registration).touch)


def compute_registration_error(panel, tracker):
    markers = load_demo_model().colon.markers
    round_trip = panel.logic.scene_state.tracker_to_ct.value @ tracker.ct_to_tracker
    return compute_norms(transform_points(round_trip, markers) - markers).mean()


def test_other_names_are_shown_and_one_click_configures_the_sensors(colon_panel, create_tracker):
    poses = list(get_deep_frame().poses.values())
    poses[2] = poses[2] @ AXIS_FLIP
    names = [f"Coil{letter}" for letter in "DAHCFBIGEJKL"[: len(poses)]]
    tracker = create_tracker()
    tracker.set_frame(Frame(0, dict(zip(names, poses, strict=True))))
    steps.connect_tracker(colon_panel, tracker)
    ui = steps.expand_section(colon_panel.tracker, "setup")
    user.wait_until(lambda: "CoilD" in ui.otherNames.text)
    assert steps.read_cells(ui.sensors)[0][:2] == ["Sensor1ToTracker", "never seen"]

    user.click_widget(ui.detect)
    sensors = colon_panel.logic.scene_state.settings.sensors
    assert (sensors.names, sensors.flipped) == (tuple(names), (names[2],))


def test_the_spacing_check_shows_a_distorted_field(colon_panel, tracker):
    ui = steps.expand_section(colon_panel.tracker)
    outside = list(tracker.tools)[-1]
    steps.wait_for_refresh()
    assert "distorted" not in steps.read_cells(ui.sensors)[-2][2]
    tracker.tools[outside] = tracker.tools[outside] @ make_rigid_transform(np.eye(3), [0, 0, -30.0])
    user.wait_until(lambda: "distorted" in steps.read_cells(ui.sensors)[-2][2])


def test_with_a_reference_the_phantom_may_be_moved(colon_panel, create_tracker):
    tracker = create_tracker(tracker_to_ct=make_random_rigid_transform(1), noise_mm=0.1)
    tracker.set_frame(Frame(0, {**get_deep_frame().poses, "Phantom": np.eye(4)}))
    user.type_text(steps.expand_section(colon_panel.tracker, "setup").reference, "Phantom")
    steps.connect_tracker(colon_panel, tracker)
    user.select_item(steps.expand_section(colon_panel.registration).coordinates, "Already the CT's")
    user.click_widget(colon_panel.navigation.ui.start)
    steps.wait_for_status(colon_panel, "Tracking")
    before = colon_panel.logic.tracking.tip_arc_mm
    tracker.ct_to_tracker = make_random_rigid_transform(2)
    steps.wait_for_frames(colon_panel, 0.3)
    assert abs(colon_panel.logic.tracking.tip_arc_mm - before) < 5


def test_a_stylus_registers_and_the_file_holds_the_result(
    colon_panel, create_tracker, scene, tmp_path
):
    tracker = create_tracker(tracker_to_ct=make_random_rigid_transform(5))
    tracker.set_frame(get_deep_frame())
    steps.connect_tracker(colon_panel, tracker)
    tip = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "StylusTipToStylus")
    write_matrix(tip, make_rigid_transform(np.eye(3), np.array([0, 0, 100.0])))
    ui = steps.expand_section(colon_panel.registration, "other")
    user.type_text(ui.stylus, "StylusToTracker")
    user.select_item(ui.stylusTip, "StylusTipToStylus")
    touch_landmarks(colon_panel, tracker, "StylusToTracker", LANDMARKS, LANDMARKS - [0, 100, 0])

    assert compute_registration_error(colon_panel, tracker) < 2
    assert all(row[1].endswith(" mm") for row in steps.read_cells(ui.touches))
    with user.answer_dialogs(tmp_path / "r.tfm"):
        user.click_widget(steps.expand_section(colon_panel.registration, "other").export)
    registered = colon_panel.logic.scene_state.tracker_to_ct.value
    np.testing.assert_allclose(read_transform(tmp_path / "r.tfm"), registered, atol=1e-6)


def test_collinear_landmarks_are_rejected(colon_panel, create_tracker):
    tracker = create_tracker()
    tracker.set_frame(get_deep_frame())
    steps.connect_tracker(colon_panel, tracker)
    collinear_points = np.outer([0.0, 100, 200], [1, 0, 1])
    touch_landmarks(colon_panel, tracker, "Sensor1ToTracker", collinear_points, collinear_points)
    assert "line" in steps.get_message(colon_panel)
    assert not colon_panel.logic.scene_state.registered


def test_the_inserted_scope_alone_gives_an_approximate_registration(colon_panel, create_tracker):
    tracker, withdrawal = (
        create_tracker(tracker_to_ct=make_random_rigid_transform(6)),
        simulate_held_out_run()[len(simulate_held_out_run()) // 2 :: 4],
    )
    tracker.set_frame(next(withdrawal.frames()))
    steps.connect_tracker(colon_panel, tracker)
    tracker.play_recording(withdrawal)
    user.wait_until(lambda: tracker.frames_sent > 0.8 * len(withdrawal))
    user.click_widget(steps.expand_section(colon_panel.registration, "other").fitScope)
    assert "Registered" in steps.get_message(colon_panel)
    assert compute_registration_error(colon_panel, tracker) < 15


def test_a_user_transform_is_accepted_unless_it_is_a_reflection(colon_panel, scene):
    node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "Mine")
    ui = steps.expand_section(colon_panel.registration, "other")
    user.select_item(ui.transform, "Mine")
    assert colon_panel.logic.scene_state.registered
    write_matrix(node, np.diag([-1.0, 1, 1, 1]))
    user.wait_until(lambda: "mirror" in ui.note.text)
    assert not colon_panel.logic.scene_state.registered


@pytest.mark.parametrize("name", SCOPE_PRESETS)
def test_a_scope_preset_is_tracked_and_recorded(colon_panel, create_tracker, tmp_path, name):
    logic, preset, tracker = colon_panel.logic, SCOPE_PRESETS[name], create_tracker()
    tracker.set_frame(get_deep_frame())
    user.select_item(steps.expand_section(colon_panel.tracker).scope, preset.label)
    steps.connect_tracker(colon_panel, tracker)
    logic.start()
    logic.record(tmp_path / "run.csv")
    user.wait_until(lambda: logic.recorder.writer.frame_count)
    assert logic.tracking.model.spacings_mm == preset.spacings_mm
    logic.stop()
    header = read_recording(tmp_path / "run.csv").header
    assert len(header.sensors.names) == len(preset.spacings_mm) + 1
    assert (header.spacings_mm or ()) == preset.spacings_mm


@pytest.mark.parametrize(
    ("count", "text", "expected"),
    [(4, "120", (120.0,) * 3), (4, "110; 130 ", (110.0, 130.0)), (64, "", None), (1, "", ())],
)
def test_a_custom_layout_reaches_the_model(colon_panel, count, text, expected):
    ui = steps.expand_section(colon_panel.tracker, "setup")
    user.type_text(ui.sensorCount, count)
    user.type_text(ui.spacing, text)
    assert colon_panel.logic.scene_state.model.value.spacings_mm == expected
    assert len(ui.names.text.split(",")) == (count if expected is None else len(expected) + 1)


@pytest.mark.parametrize(("text", "message"), [("wide", "not a list"), ("0.12", "millimeters")])
def test_an_invalid_spacing_is_rejected(colon_panel, text, message):
    user.type_text(steps.expand_section(colon_panel.tracker, "setup").spacing, text)
    assert message in steps.get_message(colon_panel)
    assert colon_panel.logic.scene_state.spacings_mm == pytest.approx(load_demo_model().spacings_mm)


@pytest.mark.parametrize("count", [1, 8])
def test_the_default_layout_takes_its_sensor_count_from_the_stream(panel, create_tracker, count):
    poses, tracker = dict(list(get_deep_frame().poses.items())[:count]), create_tracker()
    tracker.set_frame(Frame(0, poses))
    steps.connect_tracker(panel, tracker)
    user.wait_until(lambda: panel.logic.scene_state.settings.sensors.names == tuple(poses))


def test_a_sensor_that_appears_while_recording_is_recorded(colon_panel, create_tracker, tmp_path):
    logic, poses, tracker = colon_panel.logic, get_deep_frame().poses, create_tracker()
    names = tuple(poses)
    logic.set_scope_layout()
    tracker.set_frame(Frame(0, {names[0]: poses[names[0]]}))
    steps.connect_tracker(colon_panel, tracker)
    user.wait_until(lambda: logic.scene_state.settings.sensors.names == names[:1])
    steps.wait_for_frames(colon_panel, 0.1)
    logic.record(tmp_path / "run.csv", "Trial")
    user.wait_until(lambda: logic.recorder.writer.frame_count)
    for count in (2, 3):
        tracker.set_frame(Frame(0, {name: poses[name] for name in names[:count]}))
        path = tmp_path / f"run-part{count}.csv"
        user.wait_until(path.exists)
        user.wait_until(lambda: logic.recorder.writer.frame_count > 3)
        recording = read_recording(path)
        assert (recording.header.sensors.names, recording.header.notes) == (names[:count], "Trial")
        assert recording.compute_scope_track().present[-1].all()
        assert not recording.events
    assert read_recording(tmp_path / "run.csv").header.sensors.names == names[:1]
