"""The tutorial's workflow, from a CT file to a replay, through the panel alone."""

import os
from pathlib import Path

import numpy as np

from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.scene.arrival_log import ARRIVALS
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from KSTMixerLib.simulation.runs import simulate_demo_run
from KSTMixerLib.standalone.scene_files import open_ct, open_scene, save_scene
from Testing.demo_data import load_demo_model
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.panel import steps
from Testing.standalone import user

LANDMARKS = [(110, 30, 40), (-110, -20, 50), (115, -30, 330), (-115, 40, 340), (0, 60, 200)]
POLYP = "Descending polyp"


def test_the_workflow_from_a_ct_to_a_replay(application, panel, create_tracker, tmp_path):
    phantom, tracker_to_ct = make_demo_phantom(), make_random_rigid_transform(11)
    coronal = application.window.views.slices["Green"]

    def wait_for_advice(advice, image_name=None):
        user.wait_until(lambda: advice in panel.ui.advice.text)
        if image_name and (directory := os.environ.get("KSTMIXER_SCREENSHOTS")):
            steps.wait_for_refresh()
            application.window.save_screenshot(Path(directory, f"{image_name}.png"))

    write_volume(
        make_synthetic_ct(phantom.colon, phantom.polyps.values()), tmp_path / "phantom.nrrd"
    )
    open_ct(tmp_path / "phantom.nrrd")
    wait_for_advice("click the anus and the cecum")

    user.click_widget(panel.colon.ui.clickEnds)
    for arc_mm in (5.0, phantom.colon.length_mm):
        user.click_in_slice(coronal, phantom.colon.interpolate_centerline(arc_mm))
    steps.wait_for_job(panel)
    wait_for_advice("connect the tracker", "centerline")
    assert abs(panel.logic.scene_state.colon.value.length_mm / phantom.colon.length_mm - 1) < 0.04

    run = simulate_demo_run(phantom.colon, load_demo_model().spacings_mm, seed=3)
    tracker = create_tracker(tracker_to_ct=tracker_to_ct)
    tracker.set_frame(next(run.frames()))
    steps.connect_tracker(panel, tracker)
    wait_for_advice("register the tracker")

    user.click_widget(panel.registration.ui.markLandmarks)
    for landmark in LANDMARKS:
        user.click_in_slice(coronal, landmark)
    for landmark in LANDMARKS:
        tracker.set_tool_position("Sensor1ToTracker", landmark)
        steps.wait_for_frames(panel, 0.7)
        user.click_widget(panel.registration.ui.touch)
    assert "leave-one-out" in steps.get_message(panel)
    wait_for_advice("press Start", "registered")
    polyps = np.array(list(phantom.polyps.values()))
    round_trip = panel.logic.scene_state.tracker_to_ct.value @ tracker.ct_to_tracker
    assert compute_norms(transform_points(round_trip, polyps) - polyps).max() < 2.0

    navigation = panel.navigation.ui
    user.click_widget(navigation.markTarget)
    user.click_in_slice(coronal, phantom.polyps[POLYP])
    tracker.set_frame(next(run.frames()))
    user.click_widget(navigation.start)
    user.type_text(steps.expand_section(panel.recording).notes, "=first day, phantom A")
    user.click_widget(panel.recording.ui.record)
    tracker.play_recording(run[::2])
    for proximity in ("approaching", "at target"):
        user.wait_until(
            lambda proximity=proximity: proximity in str(steps.read_cells(navigation.targets))
        )
    tracker.play_recording(run[:0])
    steps.wait_for_refresh()
    user.click_widget(navigation.arrived)
    user.toggle_section(panel.recording.ui.section)
    wait_for_advice("Tracking", "polyp")
    tip = tracker.tools["Sensor1ToTracker"][:3, 3]
    assert compute_norms(tip - phantom.polyps[POLYP]) < 45

    user.click_widget(steps.expand_section(panel.recording).record)
    live = panel.logic.tracking.newest.estimates[-1:]
    user.click_widget(navigation.start)
    recorded = panel.logic.recorder.last_path
    assert read_recording(recorded).header.notes == "=first day, phantom A"
    assert "arrival error" in read_recording(recorded).events[0][1]

    save_scene(tmp_path / "scene.mrb")
    application.scene.Clear(False)
    wait_for_advice("load your phantom's CT")
    open_scene(tmp_path / "scene.mrb")
    wait_for_advice("press Start")
    assert application.scene.GetFirstNodeByName(ARRIVALS).GetNumberOfRows() == 1
    user.click_widget(navigation.start)
    steps.wait_for_status(panel, "Tracking")
    assert steps.read_cells(navigation.targets)[0][0] == "Target 1"

    steps.open_replay(panel, recorded)
    user.select_item(panel.recording.ui.speed, "10x")
    user.click_widget(panel.recording.ui.play)
    user.wait_until(lambda: not panel.logic.playback.player.playing)
    wait_for_advice("Replaying")
    assert (
        compute_norms(panel.logic.tracking.newest.estimates.markers[-1] - live.markers[0]).max() < 2
    )
