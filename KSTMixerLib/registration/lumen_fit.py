"""Refines an approximate registration with the model's estimate of the deformed colon."""

from functools import partial

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.icp import PointPairs, iterate_closest_points
from KSTMixerLib.geometry.rigid_fit import compute_rms
from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.model.scope_geometry import interpolate_scope_curve
from KSTMixerLib.model.windows import LAGS_S
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.recording.frames import ScopeTrack

_MAX_FRAMES = 16
_ESTIMATE_COUNT = 5
_ICP_STEPS_PER_ESTIMATE = 4
_PATH_STRIDE = 2
_STEP_MM = 35.0


def fit_to_lumen(model: Model, track: ScopeTrack, initial: Floats) -> tuple[Floats, float]:
    """Return tracker_to_ct, and the inserted scope's RMS distance from its estimated path.

    It alternates between estimating the path in each frame of `track` and a few ICP steps toward
    those paths. `model` must state its spacings.
    """
    track = track[:: (len(track) - 1) // _MAX_FRAMES + 1]
    scopes = [_sample_scope(model, track, frame) for frame in range(len(track))]
    # The frames are not consecutive, so their times must not share a temporal window.
    times_s = 3 * LAGS_S[-1] * np.arange(len(track))
    pose = initial
    for _ in range(_ESTIMATE_COUNT):
        positions = transform_points(pose, track.positions)
        in_ct = ScopeTrack(times_s, positions, track.directions @ pose[:3, :3].T)
        estimates = Estimator(model).process(in_ct)
        paths = model.colon.displace_centerline(estimates.displacements + estimates.scope_offsets)
        inserted = [
            points[offsets_mm <= length_mm][::-1]
            for (points, offsets_mm), length_mm in zip(scopes, estimates.insertion_mm, strict=True)
        ]
        find_pairs = partial(_find_pairs, inserted, paths[:, ::_PATH_STRIDE])
        pose = iterate_closest_points(find_pairs, pose, _ICP_STEPS_PER_ESTIMATE)
    return pose, compute_rms(find_pairs(pose).compute_distances(pose))


def _sample_scope(model: Model, track: ScopeTrack, frame: int) -> tuple[Floats, Floats]:
    """Return points (Q, 3) on the scope, tip first, and their distances (Q,) along it."""
    positions, present = track.positions[frame], track.present[frame]
    if isinstance(model, PretrainedModel):
        return positions[present], np.cumsum([0.0, *(model.spacings_mm or ())])[present]
    # A ShapeModel estimates only the centerline. Dense points average the scope's offset.
    curve = interpolate_scope_curve(positions, track.directions[frame])
    points = curves.resample_polyline(curve, _STEP_MM)
    return points, curves.compute_arc_lengths(points)


def _find_pairs(scopes: list[Floats], paths: Floats, tracker_to_ct: Floats) -> PointPairs:
    """Pair each frame's points (Q, 3), anus first, with their projections onto its path (P, 3)."""
    targets: list[Floats] = [np.empty((0, 3))]
    for points, path in zip(scopes, paths, strict=True):
        if len(points):
            arcs = curves.project_ordered_points(path, transform_points(tracker_to_ct, points))
            targets.append(curves.interpolate_points(path, arcs))
    return PointPairs(np.concatenate(scopes), np.concatenate(targets))
