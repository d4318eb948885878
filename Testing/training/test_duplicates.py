from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.training.duplicates import find_duplicate_run
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.shared_data import get_phantom_run_paths


def make_track(seed, sensor_count):
    """Return a track along a path that all seeds share; only the tracker's noise differs."""
    angles = np.linspace(0, 4, 150)[:, None] - 0.8 * np.arange(sensor_count)
    path = np.stack([150 * np.cos(angles), 110 * np.sin(angles), 50 * angles], axis=-1)
    tangents = np.gradient(path, axis=0)
    noise = np.random.default_rng(seed).normal(0, 0.3, path.shape)
    directions = tangents / np.linalg.norm(tangents, axis=-1, keepdims=True)
    return ScopeTrack(np.arange(150) / 6, path + noise, directions)


def register_track(track, seed):
    transform = make_random_rigid_transform(seed)
    positions = np.round(transform_points(transform, track.positions), 3)
    return ScopeTrack(track.times_s + 100, positions, track.directions @ transform[:3, :3].T)


@pytest.mark.parametrize(
    ("sensor_count", "frames"),
    [(1, slice(None)), (1, slice(40, 90)), (2, slice(None, None, 3)), (6, slice(20, 120, 2))],
)
def test_a_run_is_recognized_under_another_registration(sensor_count, frames):
    tracks = [make_track(seed, sensor_count) for seed in range(4)]
    assert find_duplicate_run(tracks) is None
    assert find_duplicate_run([*tracks, register_track(tracks[2][frames], 1)]) == (2, 4)


def test_a_run_is_recognized_with_another_tip_offset():
    track = make_track(0, 2)
    positions = track.positions.copy()
    positions[:, 0] += 12 * track.directions[:, 0]
    assert find_duplicate_run([track, register_track(replace(track, positions=positions), 1)]) == (
        0,
        1,
    )


def test_real_runs_are_distinct_and_each_is_recognized_under_another_registration():
    tracks = [read_recording(path).compute_scope_track() for path in get_phantom_run_paths()]
    assert find_duplicate_run(tracks) is None
    for index, track in enumerate(tracks):
        assert find_duplicate_run([*tracks, register_track(track, index)]) == (index, len(tracks))
