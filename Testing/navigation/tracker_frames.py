"""A scope's sensors as a lab's tracker may report them: renamed, remounted, among other tools."""

import numpy as np

from KSTMixerLib.geometry.transforms import make_poses, make_rigid_transform
from KSTMixerLib.recording.frames import Frame
from Testing.geometry.random_poses import make_random_rigid_transform


def make_tracker_frames(track, names, flipped=(), other_tools=(), point_count=0, seed=0):
    """Return `track` in random tracker coordinates, with other tools within 250 mm of it."""
    rng = np.random.default_rng(seed)
    signs = np.array([[-1.0 if name in flipped else 1.0] for name in names])
    positions = track.positions + rng.normal(0, 0.7, track.positions.shape)
    directions = signs * track.directions + rng.normal(0, 0.01, track.directions.shape)
    poses = make_random_rigid_transform(seed) @ make_poses(positions, directions)
    center = np.nanmean(poses[..., :3, 3], axis=(0, 1))
    others = {
        name: make_rigid_transform(np.eye(3), center)
        @ make_random_rigid_transform(rng.integers(1 << 30), 250)
        for name in other_tools
    }
    for number in range(1, point_count + 1):
        others[f"m{number:02}"] = make_rigid_transform(
            np.eye(3), center + rng.uniform(-200, 200, 3)
        )
    return [
        Frame(
            time_s, {**others, **{names[k]: row[k] for k in rng.permutation(np.flatnonzero(seen))}}
        )
        for time_s, row, seen in zip(track.times_s, poses, track.present, strict=True)
    ]
