"""Small recordings for the format and ground truth tests. No shape is mirror-symmetric."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import make_rigid_transform
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording, RecordingHeader
from KSTMixerLib.recording.sensor_setup import SensorSetup
from Testing.geometry.random_poses import make_random_rigid_transform


def make_helix_colon():
    angles = np.linspace(0, 5, 60)
    return Colon.from_centerline(
        np.column_stack([150 * np.cos(angles) + 40, 110 * np.sin(angles), 50 * angles])
    )


def make_withdrawal(frame_count=60, rate_hz=6.0):
    """Return a single-sensor withdrawal whose markers oscillate until the last second."""
    colon = make_helix_colon()
    times_s = np.arange(frame_count) / rate_hz
    amplitudes = np.clip(times_s[-1] - 1 - times_s, 0, 3)[:, None, None]
    phases = times_s[:, None, None] + np.arange(colon.markers.size).reshape(-1, 3) ** 2
    arcs = colon.length_mm * np.linspace(1, 0, frame_count)
    tips = colon.interpolate_centerline(arcs)[:, None]
    track = ScopeTrack(times_s, tips, np.broadcast_to([0.0, 0.6, 0.8], tips.shape))
    return Recording.from_scope_track(track, colon.markers + 3 * amplitudes * np.sin(phases), colon)


def make_full_recording(frame_count=8):
    """Return a recording with every field set, and with texts that need escaping."""
    random = np.random.default_rng(1)
    names = ("Sensor1ToTracker", 'rear, "ß"; coil', "=Reference", "Marker01")
    rotations = (
        Rotation.random(frame_count * len(names), random).as_matrix().reshape(frame_count, -1, 3, 3)
    )
    poses = make_rigid_transform(
        rotations, random.uniform(-2000, 2000, (frame_count, len(names), 3))
    )
    poses[1, 1] = poses[2] = np.nan
    run = make_withdrawal(frame_count)
    run.markers[3, 4] = np.nan
    header = RecordingHeader(
        names,
        SensorSetup(names[:2], flipped=names[1:2], tip_offset_mm=7.5, reference=names[2]),
        spacings_mm=(123.4,),
        tracker_to_ct=make_random_rigid_transform(2),
        registered=False,
        colon=replace(run.header.colon, traced=False),
        simulated=True,
        notes=' Größe 3, "soft"; 50%20 = \t#1\n' * 12,
    )
    times_s = np.round(run.times_s + 1000, 6)
    events = ((times_s[0], "start"), (times_s[4], '=polyp, "big"; é'), (times_s[4], "a|b\n"))
    return Recording(
        header, times_s, poses, run.markers, ("ok",) * (frame_count - 1) + ("stale",), events
    )


def assert_same_recording(actual, expected):
    np.testing.assert_allclose(actual.times_s, expected.times_s, rtol=0, atol=1e-6)
    is_lost = np.isnan(expected.poses).any(axis=(2, 3), keepdims=True)
    np.testing.assert_allclose(
        actual.poses, np.where(is_lost, np.nan, expected.poses), rtol=0, atol=1e-4
    )
    np.testing.assert_allclose(actual.markers, expected.markers, rtol=0, atol=1e-4)
    np.testing.assert_allclose(
        actual.compute_scope_track().positions,
        expected.compute_scope_track().positions,
        rtol=0,
        atol=1e-3,
    )
    assert (actual.statuses, actual.events) == (expected.statuses, expected.events)
    for field in ("tool_names", "sensors", "spacings_mm", "registered", "simulated", "notes"):
        assert getattr(actual.header, field) == getattr(expected.header, field)
    np.testing.assert_array_equal(actual.header.tracker_to_ct, expected.header.tracker_to_ct)
    assert actual.header.colon.to_json() == expected.header.colon.to_json()


def format_dat_text(sensor_frames, marker_frames=()):
    """Return the text of a .dat file with the given rows of voxel coordinates."""
    lines = []
    for keyword, frames in (("ctmarker", marker_frames), ("sensorposanddir", sensor_frames)):
        if len(frames):
            lines += [keyword, *(" ".join(f"{n:.6f}" for n in np.ravel(row)) for row in frames)]
    return "\n".join(lines) + "\n"
