import csv
import resource
from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import make_rigid_transform
from KSTMixerLib.navigation.estimator import predict
from KSTMixerLib.panel import preferences
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.scene.colon_nodes import write_colon_nodes
from KSTMixerLib.scene.point_lists import get_or_create_point_list, write_points
from KSTMixerLib.scene.settings import Role
from Testing.demo_data import (
    get_deep_frames,
    get_pretrained_model,
    load_demo_model,
    simulate_held_out_run,
)
from Testing.panel import steps
from Testing.standalone import user

JUMP_FRAME = 120


@pytest.fixture
def replay_path(colon_panel, tmp_path):
    """The path of a run that is open for replay; its fifth marker jumps in one frame."""
    run = get_deep_frames(200)
    markers = run.markers.copy()
    markers[JUMP_FRAME, 4] += 90
    write_recording(replace(run, markers=markers), tmp_path / "run.csv")
    steps.open_replay(colon_panel, tmp_path / "run.csv")
    return tmp_path / "run.csv"


def test_replay_gives_the_live_estimates_again(colon_panel, tracker, tmp_path):
    logic, ui = colon_panel.logic, steps.expand_section(colon_panel.recording)
    logic.stop()
    logic.connect()
    user.wait_until(logic.live_source.get_recent_frames)
    logic.record(tmp_path / "run.csv")  # The recording must hold the estimator's whole history.
    logic.start()
    tracker.play_recording(get_deep_frames())
    user.wait_until(lambda: logic.recorder.writer.frame_count > 160)
    user.type_text(ui.markText, "polyp?")
    user.click_widget(ui.mark)
    live = logic.tracking.newest.estimates[-1:]
    user.click_widget(ui.record)

    steps.open_replay(colon_panel, logic.recorder.last_path)
    recording = logic.playback.recording
    logic.seek(int(np.abs(recording.times_s - live.times_s[0]).argmin()))
    np.testing.assert_allclose(logic.tracking.newest.estimates.markers[-1:], live.markers, atol=0.1)
    assert [text for _, text in recording.events] == ["polyp?"]
    assert set(recording.statuses) == {"ok"}


def test_a_seek_gives_the_status_that_depends_on_much_earlier_frames(model_panel, tmp_path):
    run = simulate_held_out_run()[::5]
    run = replace(run, poses=run.poses.copy())
    run.poses[:100, :, 2, 3] += 50  # The phantom is displaced, and then restored.
    write_recording(run, tmp_path / "run.csv")
    live = predict(load_demo_model(), run).statuses
    steps.open_replay(model_panel, tmp_path / "run.csv")
    for frame in range(len(run) - 1, 0, -12):
        model_panel.logic.seek(frame)
        assert model_panel.logic.tracking.status is live[frame], frame
    assert set(live) == {"ok", "unfamiliar"}


def test_play_pause_and_scrub(colon_panel, replay_path):
    ui, player = colon_panel.recording.ui, colon_panel.logic.playback.player
    user.click_widget(ui.play)
    user.wait_until(lambda: player.position > 10)
    user.click_widget(ui.play)
    paused_at = player.position
    user.process_events_for(1.3)
    assert (player.position, colon_panel.navigation.ui.status.text) == (paused_at, "Tracking")

    ui.position.value = 150
    expected = predict(get_pretrained_model(), get_deep_frames(200)).markers[150]
    np.testing.assert_allclose(
        colon_panel.logic.tracking.newest.estimates.markers[-1], expected, atol=0.1
    )


def test_a_replay_exports_frames_estimates_and_sequences(colon_panel, replay_path, scene, tmp_path):
    ui = colon_panel.recording.ui
    for button, name in ((ui.exportRecording, "out.igs.mha"), (ui.exportEstimates, "out.csv")):
        with user.answer_dialogs(tmp_path / name):
            user.click_widget(button)
        user.wait_until(lambda: not colon_panel.logic.is_busy)
    assert len(read_recording(tmp_path / "out.igs.mha")) == 200
    rows = [row for row in csv.reader((tmp_path / "out.csv").open()) if row[0][0] != "#"]
    assert len(rows) == 1 + 200
    user.click_widget(ui.exportSequences)
    assert scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode").GetNumberOfItems() == 200
    assert scene.GetFirstNodeByName(f"{replay_path.name} estimated centerline") is not None


def test_a_flagged_marker_is_dragged_another_deleted_and_a_copy_saved(
    colon_panel, replay_path, tmp_path
):
    original, ui = replay_path.read_bytes(), steps.expand_section(colon_panel.truth)
    user.click_widget(ui.nextFlag)
    assert colon_panel.logic.playback.player.position == JUMP_FRAME
    initial_error_mm = colon_panel.logic.tracking.error_mm

    points = colon_panel.logic.store.get_node(Role.REVIEW)
    expected = get_deep_frames(200).markers[JUMP_FRAME]
    points.SetNthControlPointPositionWorld(4, *expected[4])
    points.RemoveNthControlPoint(1)
    user.wait_until(lambda: colon_panel.logic.tracking.error_mm < initial_error_mm - 5)
    with user.answer_dialogs("Cancel"):
        user.click_widget(colon_panel.navigation.ui.start)
    with user.answer_dialogs(replay_path):
        user.click_widget(ui.saveCopy)
    assert "also an input" in steps.get_message(colon_panel)
    with user.answer_dialogs(tmp_path / "corrected.csv"):
        user.click_widget(ui.saveCopy)

    corrected = read_recording(tmp_path / "corrected.csv").markers[JUMP_FRAME]
    assert np.isnan(corrected[1]).all()
    np.testing.assert_allclose(np.delete(corrected, 1, 0), np.delete(expected, 1, 0), atol=0.01)
    assert replay_path.read_bytes() == original


def test_streamed_markers_are_shown_with_their_error_and_recorded(colon_panel, tracker):
    truth = get_deep_frames().markers[0]
    for number, position in enumerate(truth, start=1):
        tracker.set_tool_position(f"Marker{number:02}", position)
    ui = steps.expand_section(colon_panel.truth)
    user.wait_until(lambda: "error" in ui.section.text and ui.plot.visible)
    user.click_widget(steps.expand_section(colon_panel.recording).record)
    user.wait_until(lambda: colon_panel.logic.recorder.writer.frame_count > 10)
    user.click_widget(colon_panel.recording.ui.record)
    recorded = read_recording(colon_panel.logic.recorder.last_path).markers
    np.testing.assert_allclose(np.nanmean(recorded, axis=0), truth, atol=1.5)


def test_a_full_disk_is_reported_and_tracking_continues(colon_panel, tracker):
    user.click_widget(steps.expand_section(colon_panel.recording).record)
    path, limits = colon_panel.logic.recorder.last_path, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 20_000, limits[1]))
    try:
        user.wait_until(lambda: "Cannot write" in steps.get_message(colon_panel))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(read_recording(path)) > 5
    steps.wait_for_refresh()
    assert colon_panel.recording.ui.record.text == "Record"
    assert colon_panel.navigation.ui.status.text == "Tracking"


def test_corrections_are_saved_when_the_scene_closes(colon_panel, replay_path, scene):
    user.click_widget(steps.expand_section(colon_panel.truth).nextFlag)
    colon_panel.logic.store.get_node(Role.REVIEW).RemoveNthControlPoint(4)
    steps.wait_for_refresh()
    scene.Clear(False)
    (copy,) = preferences.get_output_directory().glob("run-corrected-*.csv")
    assert np.isnan(read_recording(copy).markers[JUMP_FRAME, 4]).all()
    assert str(copy) in steps.get_message(colon_panel)


def test_a_seek_into_a_ground_truth_gap_clears_the_displayed_error(colon_panel, tmp_path):
    run = get_deep_frames(200)
    markers = run.markers.copy()
    markers[run.times_s > run.times_s[150] - 0.8] = np.nan
    write_recording(replace(run, markers=markers), tmp_path / "run.csv")
    steps.open_replay(colon_panel, tmp_path / "run.csv")
    colon_panel.logic.seek(150)
    assert np.isnan(colon_panel.logic.tracking.error_mm)


def test_targets_are_excluded_from_a_replay_on_another_ct(colon_panel, replay_path):
    logic = colon_panel.logic
    store, colon = logic.store, load_demo_model().colon
    write_points(
        get_or_create_point_list(store, Role.TARGETS),
        ["Polyp"],
        colon.interpolate_centerline(np.array([600.0])),
    )
    user.wait_until(logic.tracking.read_targets)

    moved_colon = colon.apply_transform(make_rigid_transform(np.eye(3), np.array([80.0, 0, 0])))
    write_colon_nodes(store, moved_colon)
    write_points(
        get_or_create_point_list(store, Role.TARGETS),
        ["Polyp"],
        moved_colon.interpolate_centerline(np.array([600.0])),
    )
    steps.wait_for_refresh()
    assert logic.tracking.read_targets() == []
    assert "another CT" in colon_panel.ui.advice.text


def test_a_run_too_long_for_sequences_is_rejected_before_it_is_estimated(
    colon_panel, replay_path, monkeypatch
):
    monkeypatch.setattr("KSTMixerLib.scene.sequences.MAX_ITEMS", 100)
    monkeypatch.delattr("KSTMixerLib.logic.use_cases.exports.estimate_recording")
    user.click_widget(colon_panel.recording.ui.exportSequences)
    assert "can go into Sequences" in steps.get_message(colon_panel)


def test_a_recording_is_replayed_on_its_own_colon_in_an_empty_scene(panel, tmp_path):
    run = simulate_held_out_run()[::3]
    write_recording(run, tmp_path / "run.csv")
    expected = predict(get_pretrained_model(), read_recording(tmp_path / "run.csv"))
    steps.open_replay(panel, tmp_path / "run.csv")
    for index in (len(run) // 2, len(run) // 4, 3 * len(run) // 4):
        panel.logic.seek(index)
        estimates = panel.logic.tracking.newest.estimates
        assert estimates.statuses[-1] is expected.statuses[index]
        np.testing.assert_allclose(estimates.markers[-1], expected.markers[index], atol=0.5)


@pytest.mark.parametrize("scale", [1.0, 0.001])
def test_ground_truth_in_the_wrong_unit_is_reported(colon_panel, tmp_path, scale):
    run = simulate_held_out_run()[::5]
    write_recording(replace(run, markers=scale * run.markers), tmp_path / "run.csv")
    steps.open_replay(colon_panel, tmp_path / "run.csv")
    assert ("check the markers" in colon_panel.truth.ui.section.text) == (scale != 1.0)
    assert bool(colon_panel.truth.ui.warning.text) == (scale != 1.0)


def test_implausible_streamed_markers_are_reported_when_the_recording_ends(
    colon_panel, tracker, tmp_path
):
    logic = colon_panel.logic
    for number, position in enumerate(get_deep_frames().markers[0], start=1):
        tracker.set_tool_position(f"Marker{number:02}", position + 300)
    user.wait_until(lambda: "Marker01" in logic.live_source.received_names)
    logic.record(tmp_path / "run.csv")
    user.wait_until(lambda: logic.recorder.writer.frame_count > 20)
    assert not colon_panel.truth.ui.warning.text
    colon_panel.run_action(logic.stop_recording)
    assert colon_panel.truth.ui.warning.text
