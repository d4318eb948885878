"""Registration of the tracker to the CT from the inserted scope alone, by ICP."""

from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.icp import compute_transform_distance_mm, iterate_closest_points
from KSTMixerLib.geometry.rigid_fit import (
    compute_principal_deviations,
    compute_rms,
    fit_rigid_transform,
)
from KSTMixerLib.geometry.transforms import invert_rigid_transform
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.model.spacing_meter import SpacingMeter
from KSTMixerLib.navigation.adaptation import adapt_to_layout
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.registration.lumen_fit import fit_to_lumen
from KSTMixerLib.registration.scope_matching import ScopeMatch, ScopeMatcher
from KSTMixerLib.registration.typical_scope import TypicalScope

MAX_FRAMES = 32
POSITION_TOLERANCE_MM = 10.0
START_FRAME_COUNT = 3
RANKING_FRAME_COUNT = 8
START_LENGTH_STRIDE = 5
REFINED_START_COUNT = 6
MIN_INSIDE_SENSORS = 4
MIN_DEPTH_FRACTION = 0.6
MIN_WIDTH_MM = 30.0
SINGLE_SHAPE_RMS_MM = 20.0
"""A worse fit to the typical scope needs frames whose insertion lengths span `MIN_SWEEP_MM`."""
MIN_SWEEP_MM = 300.0
WALL_TOLERANCE_MM = 3.0
MIN_ALTERNATIVE_DISTANCE_MM = 30.0
"""Two registrations are distinct if they place the markers this far apart (RMS)."""
MIN_MARGIN = 0.5
"""The minimum cost per frame by which the best registration must be below a distinct one."""
_REMEDY = "Insert the scope as far as the cecum and try again, or register by landmarks."


@dataclass(frozen=True, eq=False)
class ScopeRegistration:
    tracker_to_ct: Floats
    """(4, 4), rigid."""
    rms_mm: float
    """The inserted scope's distance from its expected path. It is not the error at a target."""


def register_scope(
    model: Model, track: ScopeTrack, initial: Floats | None = None
) -> ScopeRegistration:
    """Estimate the tracker-to-CT transform from the shapes of the inserted scope.

    Args:
        model: The model of the colon. If it states no spacings, they are the recording's, or
            else measured from `track`.
        track: One or more frames in the tracker's millimeters, ideally a withdrawal from the cecum.
        initial: An approximate tracker_to_ct (4, 4). It is refined unless another fits clearly
            better.

    Raises:
        KSTMixerError: If the scope has too few sensors or is not deep enough, or if it fits the
            colon badly or in two ways.
    """
    frames = _select_frames(model, track)
    colon = model.colon
    if isinstance(model, PretrainedModel):
        spacings_mm = _find_spacings(model, track)
        model = replace(model, spacings_mm=spacings_mm)
        typical = TypicalScope.from_simulation(colon, spacings_mm)
    else:
        typical = TypicalScope.from_lookup(model)
    match, pose = _fit_typical_scope(colon, typical, frames, initial)
    rms_mm = compute_rms(match.pairs.compute_distances(pose))
    if colon.traced:  # The scope does not follow a curve through markers on the outer wall.
        pose, rms_mm = fit_to_lumen(model, frames, pose)
        _check_residual(rms_mm, float(colon.radii_mm.mean()) + WALL_TOLERANCE_MM)
    elif match.sweep_mm < MIN_SWEEP_MM and (
        # In an untraced colon, the simulated scope can fit one shape closely at a wrong pose.
        isinstance(model, PretrainedModel) or rms_mm > SINGLE_SHAPE_RMS_MM
    ):
        raise KSTMixerError(
            f"The scope has moved {match.sweep_mm:.0f} mm, and this fit needs {MIN_SWEEP_MM:.0f} "
            "mm. Register on a whole insertion or withdrawal, or by landmarks."
        )
    return ScopeRegistration(pose, rms_mm)


def _select_frames(model: Model, track: ScopeTrack) -> ScopeTrack:
    """Return up to `MAX_FRAMES` frames at distinct tip positions, so that pauses have no weight."""
    count = track.positions.shape[1]
    if model.sensor_count not in (None, count):
        raise KSTMixerError(
            f"The model is for {model.sensor_count} sensors, and {count} are named. "
            "Check the sensor setup."
        )
    if isinstance(model, PretrainedModel) and count < MIN_INSIDE_SENSORS:
        raise KSTMixerError(
            f"Registration from the scope needs at least {MIN_INSIDE_SENSORS} sensors, and this "
            f"scope has {count}. Register by landmarks."
        )
    usable = track[track.present.sum(axis=1) >= 2]
    if not len(usable):
        raise KSTMixerError(f"Fewer than two of the scope's sensors are tracked. {_REMEDY}")
    fronts = usable.positions[np.arange(len(usable)), usable.present.argmax(axis=1)]
    frames = np.sort(np.unique(fronts // POSITION_TOLERANCE_MM, axis=0, return_index=True)[1])
    return usable[frames[_sample_indices(len(frames), MAX_FRAMES)]]


def _sample_indices(count: int, max_count: int) -> Ints:
    """Return at most `max_count` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int)


def _find_spacings(model: PretrainedModel, track: ScopeTrack) -> tuple[float, ...]:
    """Return the spacings that the model or the recording states, or else measure them."""
    count = track.positions.shape[1]
    stated = (adapt_to_layout(model, track.header) if track.header else model).spacings_mm
    if stated is not None:
        return stated[: count - 1]
    return tuple(SpacingMeter(count).measure_spacings(track)[-1].tolist())


def _fit_typical_scope(
    colon: Colon, typical: TypicalScope, track: ScopeTrack, initial: Floats | None
) -> tuple[ScopeMatch, Floats]:
    """Return the best match and its tracker_to_ct, or raise KSTMixerError if it is unreliable."""
    matcher = ScopeMatcher(typical, colon.anus, track)

    def refine_pose(start: Floats) -> tuple[ScopeMatch, Floats]:
        pose = iterate_closest_points(lambda pose: matcher.match_frames(pose).pairs, start)
        return matcher.match_frames(pose), pose

    fits = [refine_pose(start) for start in _find_start_poses(colon, typical, track)]
    if initial is not None:
        match, pose = refine_pose(initial)
        fits.append((replace(match, cost=match.cost - 2 * MIN_MARGIN), pose))
    (best, pose), *alternatives = sorted(fits, key=lambda fit: fit[0].cost)
    _check_constrained(colon, best, track.positions.shape[1])
    _check_residual(compute_rms(best.pairs.compute_distances(pose)), typical.max_deviation_mm)
    for match, other_pose in alternatives:
        if match.cost < best.cost + MIN_MARGIN and _are_distinct(colon, pose, other_pose):
            raise KSTMixerError(f"The scope's shape fits the colon in two ways. {_REMEDY}")
    return best, pose


def _find_start_poses(colon: Colon, typical: TypicalScope, track: ScopeTrack) -> list[Floats]:
    """Return the best distinct poses among the rigid fits of one frame to one insertion length."""
    counts = track.present.sum(axis=1)
    complete = np.flatnonzero(counts >= min(int(counts.max()), MIN_INSIDE_SENSORS + 1))
    frames = complete[_sample_indices(len(complete), START_FRAME_COUNT)]
    typical = typical.downsample_lengths(START_LENGTH_STRIDE)
    matcher = ScopeMatcher(typical, colon.anus, track)
    pairings = (
        matcher.get_point_pairs(frame, length_index)
        for frame in frames
        for length_index in range(len(typical.depths_mm))
    )
    poses = [
        fit_rigid_transform(pairs.source, pairs.target)
        for pairs in pairings
        if len(pairs.source) >= 4
    ]
    ranked_frames = np.union1d(frames, _sample_indices(len(track), RANKING_FRAME_COUNT))
    matcher = ScopeMatcher(typical, colon.anus, track[ranked_frames])
    starts: list[Floats] = []
    for pose in sorted(poses, key=lambda pose: matcher.match_frames(pose).cost):
        if len(starts) < REFINED_START_COUNT and all(_are_distinct(colon, pose, s) for s in starts):
            starts.append(pose)
    return starts or [np.eye(4)]


def _are_distinct(colon: Colon, first: Floats, second: Floats) -> bool:
    difference = first @ invert_rigid_transform(second)
    distance_mm = compute_transform_distance_mm(difference, np.eye(4), colon.markers)
    return distance_mm > MIN_ALTERNATIVE_DISTANCE_MM


def _check_constrained(colon: Colon, match: ScopeMatch, sensor_count: int) -> None:
    """Raise KSTMixerError unless the inserted sensors determine all six degrees of freedom."""
    # Without a sweep, a curve through four sensors can fit at several positions.
    min_count = MIN_INSIDE_SENSORS + int(match.sweep_mm < MIN_SWEEP_MM)
    if (
        match.max_inside_count < min(min_count, sensor_count - 1)
        or match.max_tip_arc_mm < MIN_DEPTH_FRACTION * colon.length_mm
        or compute_principal_deviations(match.pairs.target)[1] < MIN_WIDTH_MM
    ):
        raise KSTMixerError(
            f"Too little of the scope fits inside the colon to determine the pose. {_REMEDY}"
        )


def _check_residual(rms_mm: float, max_rms_mm: float) -> None:
    if rms_mm > max_rms_mm:
        raise KSTMixerError(
            f"The scope fits the colon no better than {rms_mm:.0f} mm (RMS). Check the sensors' "
            "order, and that the model is of this phantom; or register by landmarks."
        )
