"""The success rate of sensor discovery: `python -m Benchmarks.measure_discovery`.

Each case is a second of a run with four or more sensors, 30% of them mounted backward, among a
stylus, a reference and twelve camera markers.
"""

from collections import Counter

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.sensor_setup import SensorSetup, get_default_sensor_names
from KSTMixerLib.registration.sensor_discovery import discover_sensors, reverse_sensor_order
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import simulate_runs
from Testing.navigation.tracker_frames import make_tracker_frames
from Testing.shared_data import get_phantom_run_paths


def iterate_windows(recordings, stride):
    """Yield one-second tracks of the leading sensors, where four or more are always present."""
    for track in (recording.compute_scope_track() for recording in recordings):
        for window in (track[start : start + 6] for start in range(0, len(track) - 6, stride)):
            count = window.present.all(axis=0).sum()
            if count >= 4 and window.present[:, :count].all():
                sensors = np.s_[:, :count]
                yield ScopeTrack(
                    window.times_s, window.positions[sensors], window.directions[sensors]
                )


def classify_discovery(track, seed, shuffled):
    """Return how the sensor setup that is discovered from `track` compares with the true one."""
    random, count = np.random.default_rng(seed), track.positions.shape[1]
    names = tuple(f"EM{number}" for number in (random.permutation if shuffled else range)(count))
    expected = SensorSetup(names, tuple(name for name in names if random.random() < 0.3))
    frames = make_tracker_frames(track, names, expected.flipped, ("Stylus", "Reference"), 12, seed)
    try:
        actual = discover_sensors(frames, SensorSetup(get_default_sensor_names(count))).setup
    except KSTMixerError:
        return "rejected"
    return {expected: "correct", reverse_sensor_order(expected): "reversed"}.get(actual, "wrong")


if __name__ == "__main__":
    real = iterate_windows(map(read_recording, get_phantom_run_paths()), stride=3)
    simulated = iterate_windows(simulate_runs(make_demo_phantom().colon, 6, seed=88), stride=12)
    for title, tracks in (("Real", list(real)), ("Simulated", list(simulated))):
        for shuffled in (False, True):
            counts = Counter(
                classify_discovery(track, seed, shuffled) for seed, track in enumerate(tracks)
            )
            print(f"{title}, numbers {'shuffled' if shuffled else 'in order'}: {dict(counts)}")
