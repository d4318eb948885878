"""The pretrained network's errors, compared with baselines that do not use it.

    python -m Benchmarks.pretrained_accuracy demo COLON.mrk.json RUN.dat ...

A centerline, or the word `demo`, is scored on 8 simulated runs per layout. A `.dat` run is scored
with its rest shape known.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from Benchmarks.yardstick import RUN_INDICES, simulate_yardstick_runs
from KSTMixerLib.anatomy.curve_file import read_colon, write_colon
from KSTMixerLib.base.arrays import Bools, Floats
from KSTMixerLib.base.seeds import make_random_generator
from KSTMixerLib.evaluation.run_scorer import UNSCORED_END_FRAMES
from KSTMixerLib.evaluation.tip_error import TipErrorMetric
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.model.insertion import InsertionLengthEstimator
from KSTMixerLib.model.pretrained.pretrained_model import PretrainedModel, load_pretrained_model
from KSTMixerLib.model.scope_geometry import interpolate_scope_curve
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.scope_layout import SCOPE_PRESETS
from KSTMixerLib.simulation.motion import simulate_motions
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import simulate_runs
from KSTMixerLib.simulation.scenarios import sample_scenario
from KSTMixerLib.simulation.sensor_layout import choose_spacings
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.runs import Run, checked_runs

CONTACT_MM = 15.0
ABLATION_STRIDE = 10
"""The methods that run frame by frame are scored on every tenth frame."""

type Metrics = dict[str, float]


def score_run(run: Run, tip_metric: TipErrorMetric, tip_arcs_mm: Floats | None = None) -> Metrics:
    """Return mean errors in mm, and the percentages of frames within the radii and `ok`.

    `tip_metric` projects the measured tip on the true markers' curve. A simulated run also has
    its true `tip_arcs_mm`, which are free of registration error.
    """
    model = load_pretrained_model(run.colon, run.spacings_mm.tolist())
    estimates = Estimator(model).process(run.track)
    frames = np.flatnonzero(run.track.present.any(axis=1))
    frames = frames if run.simulated else frames[frames < len(run.track) - UNSCORED_END_FRAMES]
    errors = compute_norms(estimates.markers - run.markers)[frames]
    projected = tip_metric.compute_errors(estimates.markers, estimates.tip_arcs_mm).centerline
    tip_errors = projected if tip_arcs_mm is None else np.abs(estimates.tip_arcs_mm - tip_arcs_mm)
    has_tip = frames[np.isfinite(tip_errors[frames])]
    subset = frames[::ABLATION_STRIDE]
    part = replace(run, track=run.track[subset], markers=run.markers[subset])
    insertion = InsertionLengthEstimator(run.colon, run.spacings_mm.tolist())
    inside = insertion.estimate_insertion(part.track).inside
    return {
        "markers": errors.mean(),
        "in radii %": 100 * np.mean(errors < estimates.radii_mm[frames]),
        "tip": tip_errors[has_tip].mean(),
        "tip by markers": np.nanmean(projected[frames]),
        "tip in radius %": 100 * np.mean((tip_errors < estimates.tip_radii_mm)[has_tip]),
        "ok %": 100 * np.mean(np.array(estimates.statuses)[frames] == Status.OK),
        "motionless": compute_norms(run.colon.markers - run.markers)[frames].mean(),
        "contact rule": compute_norms(apply_contact_rule(part, inside) - part.markers).mean(),
        "no history": compute_norms(
            _estimate_without_history(model, part.track) - part.markers
        ).mean(),
    }


def apply_contact_rule(run: Run, inside: Bools) -> Floats:
    """Return the rest markers (T, M, 3), pulled near the scope once its tip has passed them."""
    colon, track = run.colon, run.track
    estimates = np.tile(colon.markers, (len(track), 1, 1))
    for frame in np.flatnonzero(inside.any(axis=1)):
        sensors = frame, inside[frame]
        scope = interpolate_scope_curve(track.positions[sensors], track.directions[sensors])
        scope = np.vstack([scope, colon.anus])
        arcs, distances = curves.project_points(scope, colon.markers)
        is_passed = colon.marker_arcs_mm <= curves.project_points(colon.centerline, scope[0])[0]
        weights = is_passed * (1 - CONTACT_MM / np.maximum(distances, CONTACT_MM))
        offsets = curves.interpolate_points(scope, arcs) - colon.markers
        estimates[frame] += weights[:, None] * offsets
    return estimates


def _estimate_without_history(model: PretrainedModel, track: ScopeTrack) -> Floats:
    return np.vstack(
        [Estimator(model).process(track[i : i + 1]).markers for i in range(len(track))]
    )


def _keep_tip_sensor(run: Run) -> Run:
    track = ScopeTrack(run.track.times_s, run.track.positions[:, :1], run.track.directions[:, :1])
    return replace(run, track=track, spacings_mm=np.empty(0))


def _simulate_tip_arcs(colon: Colon, runs: Sequence[Recording]) -> list[Floats]:
    """Return the true tip arcs of the `runs` that `simulate_runs` gave for seed 0."""
    scenarios = [sample_scenario(colon, make_random_generator(0, i)) for i in range(len(runs))]
    arcs = {}
    for index, motion in simulate_motions(scenarios):
        start_s = motion.withdrawal_start_s if index % 2 else motion.times_s[0]
        arcs[index] = motion.compute_tip_arcs(start_s + runs[index].times_s)
    return [arcs[index] for index in range(len(runs))]


def _print_mean(title: str, rows: Sequence[Metrics]) -> None:
    means = (f"{name} {np.mean([row[name] for row in rows]):.2f}" for name in rows[0])
    print(f"{title}: {', '.join(means)}", flush=True)


def _score_colon(path: Path, all_layouts: bool, directory: Path) -> None:
    colon = make_demo_phantom().colon if str(path) == "demo" else read_colon(path)
    curve_path = directory / "colon.mrk.json"
    write_colon(colon, curve_path)
    covering, six = choose_spacings(colon), SCOPE_PRESETS["aurora-6"].spacings_mm
    for simulator in ("yardstick", "present simulator"):
        tip_metrics: list[TipErrorMetric] = []
        for layout, spacings in {"covering": covering, "six sensors": six}.items():
            if simulator == "yardstick":
                recordings, tips, seconds = simulate_yardstick_runs(curve_path, spacings, directory)
            else:
                start_s = time.process_time()
                recordings = simulate_runs(colon, len(RUN_INDICES), 0, spacings)
                seconds = time.process_time() - start_s
                tips = _simulate_tip_arcs(colon, recordings)
            runs = checked_runs(recordings)
            # The true tip is found with the covering layout, whose motion the others share.
            if not tip_metrics:
                lookup = fit_baseline(runs)
                tip_metrics = [TipErrorMetric(lookup, run, 0.0) for run in runs]
                print(f"{path.name}, {simulator}: {seconds / len(runs):.2f} s per run")
            variants = {layout: runs}
            if all_layouts and layout == "covering":
                variants["tip sensor"] = list(map(_keep_tip_sensor, runs))
            for name, variant in variants.items():
                _print_mean(
                    f"  {name}, simulated", list(map(score_run, variant, tip_metrics, tips))
                )
            if not all_layouts:
                break


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--all-layouts", action="store_true", help="also one sensor, and six")
    arguments = parser.parse_args(argv)
    real_paths = [path for path in arguments.files if path.suffix == ".dat"]
    for path in (path for path in arguments.files if path not in real_paths):
        with TemporaryDirectory() as directory:
            _score_colon(path, arguments.all_layouts, Path(directory))
    if real_paths:
        runs = checked_runs([read_recording(path) for path in real_paths])
        lookup = fit_baseline(runs)
        rows = [score_run(run, TipErrorMetric(lookup, run, 0.0)) for run in runs]
        for run, row in zip(runs, rows, strict=True):
            _print_mean(run.name, [row])
        _print_mean("Mean of the real runs", rows)


if __name__ == "__main__":
    main()
