"""The error of registration by the scope: `python -m Benchmarks.measure_registration`."""

import numpy as np

from Benchmarks.accuracy_cases import load_cases
from KSTMixerLib import Estimator, KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.registration.scope_registration import register_scope
from Testing.geometry.random_poses import make_random_rigid_transform


def measure_error_mm(model, track, seed):
    """Move `track` by a random pose, register it, and return the rest markers' mean error."""
    ct_to_tracker = make_random_rigid_transform(seed)
    positions = transform_points(ct_to_tracker, track.positions)
    moved = ScopeTrack(track.times_s, positions, track.directions @ ct_to_tracker[:3, :3].T)
    residual = register_scope(model, moved).tracker_to_ct @ ct_to_tracker
    markers = model.colon.markers
    return compute_norms(transform_points(residual, markers) - markers).mean()


def select_single_frames(cases, min_fraction, max_fraction):
    """Yield about 8 one-frame cases per run, with the tip between two fractions of the colon."""
    for model, track in cases:
        fractions = Estimator(model).process(track).tip_arcs_mm / model.colon.length_mm
        indices = np.flatnonzero((fractions >= min_fraction) & (fractions < max_fraction))
        yield from ((model, track[i : i + 1]) for i in indices[:: max(len(indices) // 8, 1)])


def print_errors(title, cases):
    errors_mm, rejected_count = [], 0
    for seed, (model, track) in enumerate(cases):
        try:
            errors_mm.append(measure_error_mm(model, track, seed))
        except KSTMixerError:
            rejected_count += 1
    summary = errors_mm and f", mean {np.mean(errors_mm):.1f} mm, max {max(errors_mm):.1f} mm"
    print(f"{title}: {rejected_count} rejected, {len(errors_mm)} registered{summary or ''}")


if __name__ == "__main__":
    for source, cases in load_cases().items():
        print_errors(f"{source}, whole run", cases)
        print_errors(f"{source}, one frame over 70% in", select_single_frames(cases, 0.7, np.inf))
        print_errors(f"{source}, one frame under 50% in", select_single_frames(cases, 0.0, 0.5))
