import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.frames import stack_poses
from KSTMixerLib.recording.sensor_setup import SensorSetup
from Testing.recording.sample_runs import make_full_recording

RUN = make_full_recording()


def test_slice_keeps_the_markers_statuses_and_events_of_its_frames():
    sliced = RUN[4:]
    assert sliced.statuses == ("ok", "ok", "ok", "stale")
    assert sliced.events == RUN.events[1:]
    np.testing.assert_array_equal(sliced.markers, RUN.markers[4:])


def test_frames_omit_lost_tools_and_stack_into_poses():
    frames = list(RUN.frames())
    assert [len(frame.poses) for frame in frames[:3]] == [4, 3, 0]
    np.testing.assert_array_equal(stack_poses(frames, RUN.header.tool_names), RUN.poses)


def test_recording_and_its_frames_give_the_same_scope():
    live = RUN.header.sensors.track_from_frames(list(RUN.frames()), RUN.header.tracker_to_ct)
    np.testing.assert_array_equal(live.positions, RUN.compute_scope_track().positions)


def test_sensor_that_was_never_recorded_is_lost_throughout():
    run = RUN.replace_header(sensors=SensorSetup(("Sensor1ToTracker", "Absent")))
    assert run.compute_scope_track().present.sum(axis=0).tolist() == [len(RUN) - 1, 0]


def test_unknown_sensor_error_lists_recorded_tools():
    with pytest.raises(KSTMixerError, match="none of the sensors Tip; its tools are Sensor1"):
        RUN.replace_header(sensors=SensorSetup(("Tip",))).compute_scope_track()
