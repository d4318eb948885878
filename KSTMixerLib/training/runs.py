"""Recordings validated for training, and their common colon and sensor layout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.insertion import InsertionLengthEstimator
from KSTMixerLib.model.scope_geometry import compute_neighbor_arcs
from KSTMixerLib.model.windows import WINDOW_FRAMES
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.training.duplicates import find_duplicate_run

_REST_SHAPE_TOLERANCE_MM = 50.0
_RELATIVE_SPACING_TOLERANCE = 0.15
_MIN_SPACING_MM = 5.0
_MAX_TIP_DISTANCE_MM = 100.0
_OUTLIER_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    track: ScopeTrack
    markers: Floats
    """(T, M, 3); NaN where one is missing."""
    colon: Colon
    spacings_mm: Floats
    """(N - 1,), stated or measured; NaN for neighbors that are never tracked together."""
    simulated: bool


def checked_runs(recordings: Sequence[Recording]) -> list[Run]:
    """Return `recordings` as runs; raise KSTMixerError unless one model can be fitted to them."""
    if not recordings:
        raise KSTMixerError("There is nothing to train on. Give at least one recording.")
    runs = [_make_run(recording) for recording in recordings]
    for run in runs:
        check_same_colon(runs[0].name, runs[0].colon, run)
        _check_same_scope(runs[0], run)
    if duplicate := find_duplicate_run([run.track for run in runs]):
        first, second = (runs[index].name for index in duplicate)
        raise KSTMixerError(f"{first} and {second} are the same run. Give it once.")
    return runs


def check_labels(runs: Sequence[Run]) -> None:
    """Raise KSTMixerError unless `runs` have enough plausible frames that show every marker."""
    count = sum(int(find_labeled_frames(run.track, run.markers).sum()) for run in runs)
    if count < WINDOW_FRAMES:
        raise KSTMixerError(
            f"Training needs at least {WINDOW_FRAMES} frames with both sensors and markers, and "
            f"was given {count}. Record a whole insertion or withdrawal."
        )
    colon, spacings_mm = get_common_colon(runs), get_common_spacings(runs)
    markers = [run.markers[find_plausible_frames(run, colon, spacings_mm)] for run in runs]
    check_markers_seen(np.concatenate(markers))


def check_markers_seen(markers: Floats) -> None:
    """Raise KSTMixerError if a marker is NaN in every frame of `markers` (T, M, 3)."""
    missing = np.flatnonzero(np.isnan(markers).all(axis=(0, 2)))
    if len(missing):
        raise KSTMixerError(
            f"Marker {missing[0] + 1} is missing from every training frame. "
            "Add a run that shows it, or remove it from the colon."
        )


def check_same_colon(name: str, colon: Colon, run: Run) -> None:
    """Raise KSTMixerError unless `run` has the markers of `colon`, which belongs to `name`."""
    if len(colon.markers) != len(run.colon.markers):
        raise KSTMixerError(
            f"{name} has {len(colon.markers)} markers and {run.name} has "
            f"{len(run.colon.markers)}. Give runs with the same markers."
        )
    distance_mm = compute_norms(colon.markers - run.colon.markers).mean()
    if distance_mm > _REST_SHAPE_TOLERANCE_MM:
        raise KSTMixerError(
            f"The rest shapes of {name} and {run.name} are {distance_mm:.0f} mm apart, and the "
            f"limit is {_REST_SHAPE_TOLERANCE_MM:.0f} mm. Give runs of one colon and one CT."
        )


def find_labeled_frames(track: ScopeTrack, markers: Floats) -> Bools:
    """Return the mask (T,) of frames that have both a sensor and a marker."""
    return np.asarray(track.present.any(axis=1) & ~np.isnan(markers[..., 0]).all(axis=1))


def find_plausible_frames(run: Run, colon: Colon, spacings_mm: Sequence[float]) -> Bools:
    """Return the mask (T,) of frames that have a sensor and no outlier among their positions."""
    chords = compute_norms(np.diff(run.track.positions, axis=1))
    has_outlier = (chords > _OUTLIER_RATIO * np.array(spacings_mm)).any(axis=1)
    insertion = InsertionLengthEstimator(colon, spacings_mm).estimate_insertion(run.track)
    is_plausible = ~has_outlier & (insertion.lengths_mm < _OUTLIER_RATIO * run.colon.length_mm)
    if is_plausible[find_labeled_frames(run.track, run.markers)].mean() < 0.5:
        raise KSTMixerError(
            f"In most frames of {run.name}, sensors are farther apart than twice their spacing, or "
            "deeper than twice the colon's length. Check the sensors' order and spacing."
        )
    return is_plausible


def get_common_colon(runs: Sequence[Run]) -> Colon:
    """Return the first traced colon of `runs`, or else the mean of their rest shapes."""
    traced = [run.colon for run in runs if run.colon.traced]
    if traced:
        return traced[0]
    anus = np.mean([run.colon.anus for run in runs], axis=0)
    return Colon.from_markers(anus, np.mean([run.colon.markers for run in runs], axis=0))


def get_common_spacings(runs: Sequence[Run]) -> tuple[float, ...]:
    """Return the median over `runs` of each sensor spacing, in millimeters."""
    spacings = _compute_nanmedian(np.array([run.spacings_mm for run in runs]))
    if np.isnan(spacings).all() and len(spacings):
        raise KSTMixerError(
            "No frame has two neighboring sensors, so their spacing is unknown. "
            "Check the sensor names, or record a deeper insertion."
        )
    # Sensors that never entered the tracker's field get the last known spacing.
    known = spacings[~np.isnan(spacings)]
    return tuple(float(known[-1] if np.isnan(value) else value) for value in spacings)


def _make_run(recording: Recording) -> Run:
    name, header, markers = recording.name, recording.header, recording.markers
    if markers is None or np.isnan(markers).all():
        raise KSTMixerError(f"{name} has no ground truth. Join markers to it with 'truth'.")
    if header.colon is None or len(header.colon.markers) != markers.shape[1]:
        raise KSTMixerError(
            f"{name} has no rest shape for its {markers.shape[1]} markers. "
            "Join its markers again with 'truth --centerline'."
        )
    if not header.registered:
        raise KSTMixerError(f"{name} is not registered to the CT. Give its --registration.")
    track = recording.compute_scope_track()
    if not find_labeled_frames(track, markers).any():
        raise KSTMixerError(f"No frame of {name} has both sensors and markers. Check its times.")
    _check_scope_in_colon(name, track, header.colon)
    if header.spacings_mm is None:
        spacings = _compute_nanmedian(compute_neighbor_arcs(track.positions, track.directions))
    else:
        spacings = np.array(header.spacings_mm)
    if (spacings < _MIN_SPACING_MM).any():
        raise KSTMixerError(
            f"The sensors of {name} are under {_MIN_SPACING_MM:.0f} mm apart. "
            "Check that it is in mm."
        )
    return Run(name, track, markers, header.colon, spacings, header.simulated)


def _check_scope_in_colon(name: str, track: ScopeTrack, colon: Colon) -> None:
    tips = track.positions[track.present[:, 0], 0]
    tips = tips[:: len(tips) // 500 + 1]
    distances = compute_norms(tips[:, None] - colon.centerline).min(axis=1)
    if not len(tips) or np.quantile(distances, 0.25) > _MAX_TIP_DISTANCE_MM:
        raise KSTMixerError(
            f"The tip sensor of {name} is lost or far from the colon. "
            "Check its sensor names, and give its --registration."
        )


def _check_same_scope(first: Run, second: Run) -> None:
    if len(first.spacings_mm) != len(second.spacings_mm):
        raise KSTMixerError(
            f"{first.name} has {len(first.spacings_mm) + 1} sensors and {second.name} has "
            f"{len(second.spacings_mm) + 1}. Give runs with the same sensors."
        )
    if (np.abs(second.spacings_mm / first.spacings_mm - 1) > _RELATIVE_SPACING_TOLERANCE).any():
        raise KSTMixerError(
            f"The sensors of {first.name} and {second.name} are spaced differently, by over "
            f"{_RELATIVE_SPACING_TOLERANCE:.0%}. Give runs of one scope."
        )


def _compute_nanmedian(rows: Floats) -> Floats:
    return np.ma.median(np.ma.masked_invalid(rows), axis=0).filled(np.nan)
