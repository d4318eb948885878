"""Detects a run that was given twice, even if converted, renamed, cropped or registered again."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.recording.frames import ScopeTrack

_PROBE_COUNT = 20
# Above any file format's rounding, and below any tracker's noise.
_POSITION_TOLERANCE_MM = 0.005
# Also covers a registration matrix that was rounded to four decimals.
_DISTANCE_TOLERANCE_MM = 0.05
_DESCRIPTOR_TOLERANCE_MM = 0.2
_MIN_BASELINE_MM = 10.0
_MIN_PRESERVED_FRACTION = 0.25
_MIN_PRESERVED_PAIRS = 20
_AXIS_LENGTH_MM = 100.0


def find_duplicate_run(tracks: Sequence[ScopeTrack]) -> tuple[int, int] | None:
    """Return the ascending indices of two tracks of which one has most of its frames in the other.

    The tracks may differ by a rigid transform, a tip offset and a clock offset.
    """
    for first, second in _iterate_matches(tracks):
        if first != second:
            return min(first, second), max(first, second)
    return None


def _iterate_matches(tracks: Sequence[ScopeTrack]) -> Iterator[tuple[int, int]]:
    yield from _match_tip_positions(tracks)
    # A tip offset moves sensor 0 non-rigidly, so sensor 1 is compared too.
    for sensor_index in range(min(2, *(track.positions.shape[1] for track in tracks))):
        for describe in (_describe_motion, _describe_sensor_pair):
            yield from _match_descriptors([describe(track, sensor_index) for track in tracks])


def _match_tip_positions(tracks: Sequence[ScopeTrack]) -> Iterator[tuple[int, int]]:
    tips = [np.unique(track.positions[track.present[:, 0], 0], axis=0) for track in tracks]
    probes = np.array([_select_probes(path) for path in tips])
    for index, path in enumerate(tips):
        distances, _ = KDTree(path).query(probes, distance_upper_bound=_POSITION_TOLERANCE_MM)
        for other in np.flatnonzero(np.isfinite(distances).mean(axis=1) > 0.5).tolist():
            yield index, other


def _match_descriptors(tables: Sequence[Floats]) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of tables whose matching rows are related by a rigid transform.

    Each row is a position (3 columns) followed by a descriptor that no rigid transform changes.
    Rows are paired by descriptor; the pairing is rigid if it preserves distances between positions.
    """
    complete_rows = (table[~np.isnan(table).any(axis=1)] for table in tables)
    usable = {index: rows for index, rows in enumerate(complete_rows) if len(rows) >= _PROBE_COUNT}
    if len(usable) < 2:
        return
    indices = np.array(list(usable))
    probes = np.array([_select_probes(rows) for rows in usable.values()])
    first, second = np.triu_indices(_PROBE_COUNT, k=1)
    baselines = compute_norms(probes[:, first, :3] - probes[:, second, :3])
    is_long = baselines > _MIN_BASELINE_MM
    required = np.maximum(_MIN_PRESERVED_FRACTION * is_long.sum(axis=1), _MIN_PRESERVED_PAIRS)
    for index, rows in usable.items():
        _, nearest = KDTree(rows[:, 3:]).query(
            probes[..., 3:], distance_upper_bound=_DESCRIPTOR_TOLERANCE_MM
        )
        # KDTree reports a probe without a match as the index len(rows).
        matched = np.vstack([rows[:, :3], np.full(3, np.nan)])[nearest]
        errors = np.abs(compute_norms(matched[:, first] - matched[:, second]) - baselines)
        preserved_counts = (is_long & (errors < _DISTANCE_TOLERANCE_MM)).sum(axis=1)
        for other in indices[preserved_counts >= required].tolist():
            yield index, other


def _describe_motion(track: ScopeTrack, sensor_index: int) -> Floats:
    """Return each position of the sensor with its distances to the next four positions."""
    positions = track.positions[track.present[:, sensor_index], sensor_index]
    padded = np.vstack([positions, np.full((4, 3), np.nan)])
    distances = [
        compute_norms(padded[lag : lag + len(positions)] - positions) for lag in range(1, 5)
    ]
    return np.column_stack([positions, *distances])


def _describe_sensor_pair(track: ScopeTrack, sensor_index: int) -> Floats:
    """Return each position of the sensor with the next sensor's pose relative to it.

    Unlike `_describe_motion`, this does not depend on the frame rate.
    """
    if sensor_index + 1 == track.positions.shape[1]:
        return np.empty((0, 3))
    positions = track.positions[:, sensor_index]
    chords = track.positions[:, sensor_index + 1] - positions
    front, rear = (track.directions[:, sensor_index + step] for step in (0, 1))
    vector_pairs = (front, chords), (rear, chords), (front, _AXIS_LENGTH_MM * rear)
    return np.column_stack(
        [positions, compute_norms(chords), *(compute_norms(np.cross(*x)) for x in vector_pairs)]
    )


def _select_probes(rows: Floats) -> Floats:
    return rows[np.arange(_PROBE_COUNT) * len(rows) // _PROBE_COUNT]
