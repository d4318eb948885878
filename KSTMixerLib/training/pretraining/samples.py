"""Training samples: simulated frames as a random scope and a random tracker would report them."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.model.pretrained.features import MAX_USED_SENSORS, NetworkInputs, compute_inputs
from KSTMixerLib.model.pretrained.history import SCOPE_LAGS_MM, ScopeHistory, find_history_rows
from KSTMixerLib.model.pretrained.stations import Stations, Tensor
from KSTMixerLib.simulation.tracker_noise import add_measurement_errors, sample_out_of_field
from KSTMixerLib.training.pretraining.corpus import SCOPE_STEP_MM, RunTable
from KSTMixerLib.training.pretraining.setup_faults import Sample, add_setup_faults

_SCOPE_ROWS = 1 + len(SCOPE_LAGS_MM)
_SLOTS = np.arange(MAX_USED_SENSORS)


class Targets(NamedTuple):
    """The true values of the `NetworkOutputs` of the same names."""

    displacements: Tensor
    scope_offsets: Tensor
    registration_offsets: Tensor
    tip_arcs_mm: Tensor
    insertion_mm: Tensor
    fault_probabilities: Tensor
    shape_weights: Tensor
    """(B,) 1 for a correct setup, and lower as a fault makes the shape less observable."""


def sample_batch(
    tables: Sequence[RunTable], size: int, random: np.random.Generator, fault_scale: float = 1.0
) -> tuple[NetworkInputs, Targets]:
    """Return `size` random frames of one table. `fault_scale` 0 keeps every setup correct."""
    run_counts = np.array([len(table.first_frames) for table in tables])
    table = tables[random.choice(len(tables), p=run_counts / run_counts.sum())]
    frames = random.integers(len(table.run_indices), size=size)
    runs = table.run_indices[frames]
    stations = _select_stations(table.stations, runs, random)
    indices, exists = _sample_layouts(stations.arcs_mm[:, -1], table.poses.shape[1], random)
    poses = _sample_poses(table, frames, indices, exists, random)
    sample = add_setup_faults(Sample(stations, poses, SCOPE_STEP_MM * indices), random, fault_scale)
    scopes, trails = np.split(sample.poses.astype(np.float32), [_SCOPE_ROWS * len(_SLOTS)], axis=1)
    history = ScopeHistory(scopes.reshape(size, _SCOPE_ROWS, -1, 6), trails)
    targets = (
        table.displacements[frames],
        table.scope_offsets[frames],
        sample.registration_offsets,
        table.tip_arcs_mm[frames],
        table.depths_mm[frames],
        sample.fault_probabilities,
        sample.shape_weights,
    )
    inputs = compute_inputs(sample.stations, history, sample.offsets_mm)
    return inputs, Targets(*(values.astype(np.float32) for values in targets))


def _select_stations(stations: Stations, runs: Ints, random: np.random.Generator) -> Stations:
    """Roll and reflect each colon's frames at random, so that no orientation can be memorized."""
    selected = Stations(*(getattr(stations, field.name)[runs] for field in fields(Stations)))
    rolls = random.uniform(0, 2 * np.pi, (len(runs), 1, 1))
    signs = random.choice([-1.0, 1.0], rolls.shape)
    tangents, normals, binormals = selected.frames.swapaxes(0, 1)
    rolled_normals = np.cos(rolls) * normals + np.sin(rolls) * binormals
    rolled_binormals = signs * (np.cos(rolls) * binormals - np.sin(rolls) * normals)
    frames = np.stack([tangents, rolled_normals, rolled_binormals], axis=1, dtype=np.float32)
    return replace(selected, origins=np.zeros_like(selected.origins), frames=frames)


def _sample_layouts(
    lengths_mm: Floats, point_count: int, random: np.random.Generator
) -> tuple[Ints, Bools]:
    """Return each sensor's index into the stored scope (B, S), and whether the sensor exists."""
    size, span_mm = len(lengths_mm), 1.05 * lengths_mm
    covering = np.clip(np.ceil(span_mm / random.uniform(120, 200, size)) + 1, 6, len(_SLOTS))
    layouts = np.array(
        [
            (np.ones(size), np.zeros(size)),
            (np.full(size, 6), random.uniform(125, 165, size)),
            (covering, span_mm / (covering - 1)),
            (random.integers(2, len(_SLOTS) + 1, size), 30 * 12 ** random.random(size)),
        ]
    )
    kinds = random.choice(len(layouts), size, p=(0.13, 0.27, 0.38, 0.22))
    counts, spacings = layouts[kinds, :, np.arange(size)].T
    unevenness = random.uniform(0, 0.5, (size, 1)) * (random.random((size, 1)) < 0.3)
    gaps = spacings[:, None] * np.exp(unevenness * random.normal(size=(size, len(_SLOTS))))
    gaps = np.maximum(gaps, SCOPE_STEP_MM + 1)
    # The first sensor is usually at the tip, and otherwise up to 200 mm behind it.
    gaps[:, 0] = (random.random(size) < 0.15) * 10 * 20 ** random.random(size) ** 2
    indices = np.round(gaps.cumsum(axis=1) / SCOPE_STEP_MM).astype(int)
    return np.minimum(indices, point_count - 1), (counts[:, None] > _SLOTS) & (
        indices < point_count
    )


def _sample_poses(
    table: RunTable, frames: Ints, indices: Ints, exists: Bools, random: np.random.Generator
) -> Floats:
    """Return measured poses (B, P, 6): the scope's rows, flattened, and then the trail."""
    size, runs = len(frames), table.run_indices[frames]
    starts = _sample_history_starts(table, frames, random)
    lagged = find_history_rows(table.travel_mm, table.travel_mm[frames])
    scope_rows = np.column_stack([frames, lagged[:, : _SCOPE_ROWS - 1]]).repeat(len(_SLOTS), axis=1)
    rows = np.hstack([scope_rows, lagged[:, _SCOPE_ROWS - 1 :]])
    slots = np.zeros(rows.shape[1], dtype=int)
    slots[: scope_rows.shape[1]] = np.tile(_SLOTS, _SCOPE_ROWS)
    poses = table.poses[rows, indices[:, slots]].astype(np.float32)
    depths = table.depths_mm[rows] - SCOPE_STEP_MM * indices[:, slots]

    # The simulator pins the scope at the anus point, which a user places with some error.
    has_error = random.random((size, 1, 1)) < np.where(table.traced[runs], 0.3, 0.9)[:, None, None]
    anus_errors = has_error * random.normal(size=(size, 1, 3)) * random.uniform(0, 9, (size, 1, 1))
    positions = poses[..., :3] + anus_errors * np.exp(-depths.clip(0) / 70)[..., None]
    positions, directions = add_measurement_errors(positions, poses[..., 3:], random)
    # A sensor may be mounted at an angle to the shaft.
    is_tilted = random.random((size, 1, 1)) < np.where(table.traced[runs], 0.15, 0.7)[:, None, None]
    tilts = (
        is_tilted
        * random.normal(size=(size, len(_SLOTS), 3))
        * random.uniform(0, 0.15, (size, 1, 1))
    )
    poses = np.concatenate([positions, normalize_vectors(directions + tilts[:, slots])], axis=2)

    is_broken = random.random(exists.shape) < 0.3 * (random.random((size, 1)) < 0.1)
    is_lost = (is_broken | ~exists)[:, slots] | (random.random(rows.shape) < 0.005)
    is_lost |= sample_out_of_field(depths[:, None], random)[:, 0] | (rows < starts[:, None])
    is_lost[:, 0] &= ~is_lost[:, : len(_SLOTS)].all(axis=1)
    poses[is_lost] = np.nan
    return poses


def _sample_history_starts(table: RunTable, frames: Ints, random: np.random.Generator) -> Ints:
    """Return the frame at which tracking began: the run's first, at the cecum, or recently."""
    runs, choices = table.run_indices[frames], random.random(len(frames))
    first, withdrawal = table.first_frames[runs], table.withdrawal_frames[runs]
    starts = np.where((choices < 0.5) & (frames >= withdrawal), withdrawal, first)
    recent = frames + 1 - (60 ** random.random(len(frames))).astype(int)
    return np.where(choices < 0.1, np.maximum(recent, first), starts)
