"""Simulated recordings, with ground truth, of a scope in a given colon."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.base.seeds import make_random_generator
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.scope_layout import validate_spacings
from KSTMixerLib.simulation.equilibrium import Scenario
from KSTMixerLib.simulation.maneuver import make_steady_maneuver
from KSTMixerLib.simulation.mechanics import Mechanics
from KSTMixerLib.simulation.motion import Motion, simulate_motions
from KSTMixerLib.simulation.scenarios import sample_scenario, sample_shaft_curvatures
from KSTMixerLib.simulation.sensor_layout import choose_spacings
from KSTMixerLib.simulation.tissue import Tissue, TissueVariation
from KSTMixerLib.simulation.tracker_noise import add_tracker_noise

DEFAULT_RUNS = 24
MAX_RUNS = 300
RATE_HZ = 6.0
DEMO_RATE_HZ = 30.0
DEMO_SPEED_MM_S = 40.0
_DEMO_VARIATION = TissueVariation(log_mobility=0.0, slip_mm=4.0)


def simulate_runs(
    colon: Colon,
    count: int = DEFAULT_RUNS,
    seed: int = 0,
    spacings_mm: Sequence[float] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[Recording]:
    """Simulate runs at 6 Hz that differ in mechanics, handling and tracker errors.

    The first, third and so on go to the cecum and back; the others begin at the cecum.

    Args:
        colon: The rest shape, in millimeters RAS.
        count: The number of runs, 1 to 300.
        seed: A run depends only on this and its index, so a larger `count` extends a set.
        spacings_mm: The distance along the scope from each sensor to the next, tip first; empty
            for a single sensor. The default covers the colon.
        progress: Called with the completed fraction and a message.

    Returns:
        Recordings in the CT's coordinates, with ground-truth markers (T, M, 3).

    Raises:
        KSTMixerError: If `count`, `seed` or `spacings_mm` is beyond its limits.
    """
    spacings = choose_spacings(colon) if spacings_mm is None else validate_spacings(spacings_mm)
    names = make_run_names(count, seed)
    generators = [make_random_generator(seed, index) for index in range(count)]
    runs: dict[int, Recording] = {}
    progress(0.0, f"Simulating {count} runs")
    for index, motion in simulate_motions([sample_scenario(colon, each) for each in generators]):
        start_s = motion.withdrawal_start_s if index % 2 else motion.times_s[0]
        times_s, random = np.arange(start_s, motion.times_s[-1], 1 / RATE_HZ), generators[index]
        curvatures = sample_shaft_curvatures(times_s, random)
        sensors = motion.compute_sensors(times_s, np.cumsum([0.0, *spacings]), curvatures)
        run = _make_recording(add_tracker_noise(*sensors, random), motion, colon, spacings, RATE_HZ)
        runs[index] = replace(run, name=names[index])
        progress(len(runs) / count, f"Simulated {len(runs)} of {count} runs")
    return [runs[index] for index in range(count)]


def simulate_demo_run(colon: Colon, spacings_mm: Sequence[float], seed: int) -> Recording:
    """Return a steady insertion and withdrawal without tracker errors."""
    spacings, random = validate_spacings(spacings_mm), make_random_generator(seed)
    tissue = Tissue.from_colon(colon).sample_variation(random, colon.traced, _DEMO_VARIATION)
    steps = make_steady_maneuver(len(tissue.arcs_mm), DEMO_SPEED_MM_S)
    ((_, motion),) = simulate_motions([Scenario(tissue, Mechanics(), steps)])
    times_s = np.arange(motion.times_s[0], motion.times_s[-1], 1 / DEMO_RATE_HZ)
    track, _ = motion.compute_sensors(times_s, np.cumsum([0.0, *spacings]))
    return _make_recording(track, motion, colon, spacings, DEMO_RATE_HZ)


def make_run_names(count: int, seed: int) -> list[str]:
    if not 1 <= count <= MAX_RUNS:
        raise KSTMixerError(f"Simulate 1 to {MAX_RUNS} runs, not {count}.")
    return [f"simulated-{seed}-{number:03}" for number in range(1, count + 1)]


def _make_recording(
    track: ScopeTrack, motion: Motion, colon: Colon, spacings: tuple[float, ...], rate_hz: float
) -> Recording:
    markers = motion.compute_wall_points(track.times_s, colon.markers, colon.marker_arcs_mm)
    from_zero = replace(track, times_s=np.arange(len(track)) / rate_hz)
    return Recording.from_scope_track(
        from_zero, markers, colon, spacings, simulated=True, name="simulated run"
    )
