"""Simulated runs in random anatomies, stored so that each sample can draw its own sensor layout."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.base.files import write_atomically
from KSTMixerLib.base.seeds import make_random_generator
from KSTMixerLib.geometry.colon import STATION_GAP_MM, Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.pretrained.stations import Stations
from KSTMixerLib.simulation.anatomies import sample_anatomy, sample_marked_phantom
from KSTMixerLib.simulation.equilibrium import Scenario
from KSTMixerLib.simulation.forces import SCOPE
from KSTMixerLib.simulation.mechanics import Mechanics
from KSTMixerLib.simulation.motion import Motion, simulate_motions
from KSTMixerLib.simulation.noise import sample_smooth_noise
from KSTMixerLib.simulation.scenarios import sample_scenario, sample_shaft_curvatures
from KSTMixerLib.simulation.tissue import TissueVariation

RATE_HZ = 2.0
SCOPE_STEP_MM = 20.0
UNTRACED_PROBABILITY = 0.22
SIMPLE_MECHANICS_PROBABILITY = 0.55
"""Of a traced run without gravity, contact and forced loops, as in a supported phantom."""
MARKER_ERROR_MM = 1.8
"""Standard deviation, on each axis, of a rest shape that a camera measured."""
MAX_DISPLACEMENT_MM = 250.0
"""A run with a larger displacement is dropped as implausible."""
_STATION_FIELDS = [field.name for field in fields(Stations)]

type Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class RunTable:
    """All runs whose colons have K stations, concatenated to F frames."""

    stations: Stations
    """One batch entry per run."""
    traced: np.ndarray
    run_indices: Ints
    """(F,)."""
    first_frames: Ints
    """Per run."""
    withdrawal_frames: Ints
    """Per run, the frame at which the tip leaves the cecum."""
    travel_mm: Floats
    """(F,) the tip's cumulative path length."""
    poses: Floats
    """(F, P, 6) the scope at every `SCOPE_STEP_MM` from its tip, relative to the run's origin."""
    depths_mm: Floats
    tip_arcs_mm: Floats
    displacements: Floats
    """(F, 3, K)."""
    scope_offsets: Floats
    """(F, 3, K)."""


def write_shard(path: Path, seed: int, shard_index: int, run_count: int) -> None:
    """Simulate `run_count` runs, each in its own anatomy, and write them to `path`."""
    generators = [make_random_generator(seed, shard_index, index) for index in range(run_count)]
    colons, scenarios = zip(*map(_sample_run, generators), strict=True)
    arrays: Arrays = {}
    for index, motion in simulate_motions(scenarios):
        run = _tabulate_run(colons[index], motion, generators[index])
        if np.abs(run["displacements"]).max() < MAX_DISPLACEMENT_MM:
            arrays |= {f"{index}/{name}": values for name, values in run.items()}
    with write_atomically(path) as temporary_path:
        np.savez(temporary_path, allow_pickle=False, **arrays)


def read_tables(paths: Iterable[Path]) -> list[RunTable]:
    """Return the runs of the shards at `paths`, in one table per station count."""
    runs_by_count: dict[int, list[Arrays]] = defaultdict(list)
    for path in paths:
        runs: dict[str, Arrays] = defaultdict(dict)
        with np.load(path) as shard:
            for key in sorted(shard):
                index, name = key.split("/")
                runs[index][name] = shard[key]
        for run in runs.values():
            runs_by_count[run["arcs_mm"].shape[1]].append(run)
    return [_concatenate_runs(runs_by_count.pop(count)) for count in sorted(runs_by_count)]


def _sample_run(random: np.random.Generator) -> tuple[Colon, Scenario]:
    if random.random() < UNTRACED_PROBABILITY:
        colon = sample_marked_phantom(random)
        return colon, sample_scenario(colon, random)
    colon = sample_anatomy(random, random.uniform(0.02, 1.0) ** 0.55)
    if random.random() < SIMPLE_MECHANICS_PROBABILITY:
        mechanics = Mechanics(scope_weight=0.0, contact_stiffness=0.0)
        variation = TissueVariation(log_mobility=0.1, slip_mm=4.0)
        return colon, sample_scenario(colon, random, mechanics, variation, loop_probability=0.0)
    return colon, sample_scenario(colon, random)


def _tabulate_run(colon: Colon, motion: Motion, random: np.random.Generator) -> Arrays:
    stations = Stations.from_colon(colon)
    arcs = stations.arcs_mm[0].astype(float)
    rest = colon.interpolate_centerline(arcs)
    times_s = np.arange(motion.times_s[0], motion.times_s[-1], 1 / RATE_HZ)
    offsets_mm = np.arange(0.0, 1.15 * STATION_GAP_MM * len(arcs) + 300, SCOPE_STEP_MM)
    curvatures = sample_shaft_curvatures(times_s, random)
    track, depths = motion.compute_sensors(times_s, offsets_mm, curvatures)
    centers = motion.compute_wall_points(times_s, rest, arcs)
    crossings = motion.tissue.compute_ring_weights(arcs) @ motion.points[:, :, SCOPE]
    displacements = centers - rest
    if not colon.traced:
        displacements += MARKER_ERROR_MM * sample_smooth_noise(random, len(arcs), 1.0)
    poses = np.concatenate([track.positions - stations.origins, track.directions], axis=2)
    return {
        **{name: getattr(stations, name) for name in _STATION_FIELDS},
        "traced": np.array([colon.traced]),
        "withdrawal_frames": times_s.searchsorted([motion.withdrawal_start_s]),
        "poses": poses.astype(np.float16),
        "depths_mm": depths[:, 0].astype(np.float32),
        "tip_arcs_mm": motion.compute_tip_arcs(times_s).astype(np.float32),
        "displacements": displacements.mT.astype(np.float16),
        "scope_offsets": (motion.interpolate_states(crossings, times_s) - centers).mT.astype("f2"),
    }


def _concatenate_runs(runs: list[Arrays]) -> RunTable:
    frame_counts = [len(run["poses"]) for run in runs]
    columns = {name: np.concatenate([run.pop(name) for run in runs]) for name in list(runs[0])}
    first_frames = np.cumsum([0, *frame_counts[:-1]])
    tips = columns["poses"][:, 0, :3].astype(float)
    return RunTable(
        stations=Stations(*map(columns.pop, _STATION_FIELDS)),
        run_indices=np.repeat(np.arange(len(runs)), frame_counts),
        first_frames=first_frames,
        withdrawal_frames=first_frames + columns.pop("withdrawal_frames"),
        travel_mm=compute_norms(np.diff(tips, axis=0, prepend=tips[:1])).cumsum(),
        **columns,
    )
