"""The errors that an electromagnetic tracker adds to the true scope."""

import numpy as np
from scipy.spatial.transform import Rotation

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.recording.frames import ScopeTrack

# Each run draws its own level from these ranges. Errors are standard deviations on each axis.
REGISTRATION_SHIFT_MM = (0.5, 4.0)
REGISTRATION_ROTATION_DEGREES = (0.2, 1.2)
POSITION_NOISE_MM = (0.2, 1.0)
DIRECTION_NOISE_DEGREES = (0.3, 2.0)
DISTORTION_MM = (0.0, 2.0)
DISTORTION_SCALE_MM = 150.0
"""The distance over which a wave of the field distortion advances by about one radian."""
DISTORTION_WAVE_COUNT = 4
DROPOUTS_PER_FRAME = (0.0, 0.01)
DROPOUT_FRAMES = (1, 12)
VISIBLE_OUTSIDE_MM = (0.0, 60.0)
"""How far outside the anus a sensor is still reported, in runs that lose such sensors."""
ALWAYS_VISIBLE_PROBABILITY = 0.3


def add_tracker_noise(
    track: ScopeTrack, depths_mm: Floats, random: np.random.Generator
) -> ScopeTrack:
    """Return `track` with measurement errors and lost sensors; `depths_mm` is (T, N)."""
    center = track.positions[:, 0].mean(axis=0)
    positions, directions = add_measurement_errors(
        (track.positions - center)[None], track.directions[None], random
    )
    lost = sample_out_of_field(depths_mm[None], random)[0] | _sample_dropouts(depths_mm, random)
    positions[0, lost] = directions[0, lost] = np.nan
    return ScopeTrack(track.times_s, positions[0] + center, directions[0])


def add_measurement_errors(
    positions: Floats, directions: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Add registration error, field distortion and noise to poses (runs, ..., 3).

    Each run draws its own error levels. The registration error rotates about the origin.
    """
    shape, run_count = positions.shape, len(positions)
    positions, directions = (values.reshape(run_count, -1, 3) for values in (positions, directions))

    def sample_errors(levels: tuple[float, float], count: int) -> Floats:
        noise = random.standard_normal((run_count, count, 3), dtype=np.float32)
        return noise * random.uniform(*levels, (run_count, 1, 1))

    waves = random.normal(0, 1 / DISTORTION_SCALE_MM, (run_count, 3, DISTORTION_WAVE_COUNT))
    phases = positions @ waves + random.uniform(0, 2 * np.pi, (run_count, 1, DISTORTION_WAVE_COUNT))
    amplitudes = sample_errors(DISTORTION_MM, DISTORTION_WAVE_COUNT)
    distortion = np.sin(phases.astype(np.float32)) @ amplitudes * np.sqrt(2 / DISTORTION_WAVE_COUNT)
    angles = sample_errors(REGISTRATION_ROTATION_DEGREES, 1)[:, 0]
    rotations = Rotation.from_rotvec(angles, degrees=True).as_matrix()
    positions = (positions + distortion) @ rotations + sample_errors(REGISTRATION_SHIFT_MM, 1)
    positions += sample_errors(POSITION_NOISE_MM, positions.shape[1])
    direction_noise = np.radians(sample_errors(DIRECTION_NOISE_DEGREES, positions.shape[1]))
    return positions.reshape(shape), normalize_vectors(
        directions @ rotations + direction_noise
    ).reshape(shape)


def sample_out_of_field(depths_mm: Floats, random: np.random.Generator) -> Bools:
    """Return which sensors at `depths_mm` (runs, T, N) are too far outside to be reported."""
    shape = (len(depths_mm), 1, 1)
    is_limited = random.random(shape) >= ALWAYS_VISIBLE_PROBABILITY
    return is_limited & (depths_mm < -random.uniform(*VISIBLE_OUTSIDE_MM, shape))


def _sample_dropouts(depths_mm: Floats, random: np.random.Generator) -> Bools:
    frame_count, sensor_count = depths_mm.shape
    lost = np.zeros((frame_count, sensor_count), dtype=bool)
    for start in np.flatnonzero(random.random(frame_count) < random.uniform(*DROPOUTS_PER_FRAME)):
        lost[start : start + random.integers(*DROPOUT_FRAMES), random.integers(sensor_count)] = True
    return lost
