"""Writes a model file from recordings, a centerline, or both."""

from collections.abc import Sequence
from pathlib import Path

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.base.dependencies import KERAS, TENSORFLOW, require_dependencies
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress, make_subrange_callback
from KSTMixerLib.logic.tasks.inputs import apply_layout, expand_globs, resolve_model
from KSTMixerLib.logic.tasks.scope_options import ScopeOptions
from KSTMixerLib.model.description import describe_accuracy
from KSTMixerLib.model.model_file import load_model, save_model
from KSTMixerLib.model.pretrained.pretrained_model import PRETRAINED_NAME
from KSTMixerLib.navigation.adaptation import adapt_model
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import simulate_runs
from KSTMixerLib.simulation.sensor_layout import describe_layout
from KSTMixerLib.training.runs import checked_runs, get_common_spacings
from KSTMixerLib.training.train import train_model

_SIMULATION_FRACTION = 0.1
"""Of the paper preset's total time, for the progress bar."""


def train_model_file(
    inputs: Sequence[Path],
    output: Path,
    scope: ScopeOptions,
    *,
    preset: str = "default",
    seed: int = 0,
    start: str | Path | None = None,
    demo_phantom: bool = False,
    sensor_count: int | None = None,
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> str:
    """Write the model of `inputs`, which are recordings and at most one centerline.

    The default preset fits a correction to the recordings; without any, it binds `start` or the
    pretrained network to the centerline. The paper's also trains on runs simulated in it.
    """
    paths = expand_globs(inputs)
    start_path = None if start is None or start == PRETRAINED_NAME else Path(start)
    all_inputs = [*paths, start_path, scope.registration]
    check_output_path(output, OutputKind.MODEL, all_inputs, force=force)
    if start is not None and preset == "paper":
        raise KSTMixerError("The paper's preset cannot be fine-tuned. Leave out --fine-tune.")
    curve_paths = [path for path in paths if path.suffix.lower() == ".json"]
    if len(curve_paths) + demo_phantom > 1:
        raise KSTMixerError("A model belongs to one colon. Give one centerline.")
    colon = read_colon(curve_paths[0]) if curve_paths else None
    colon = make_demo_phantom().colon if demo_phantom else colon
    runs = [read_recording(path) for path in paths if path not in curve_paths]
    # With a centerline and both kinds of run, `scope` describes only the real runs' hardware.
    is_mixed = colon is not None and not all(run.header.simulated for run in runs)
    runs = [
        run if run.header.simulated and is_mixed else scope.apply_to_recording(run) for run in runs
    ]

    spacings_mm = get_common_spacings(checked_runs(runs)) if runs else None
    if spacings_mm is not None and sensor_count not in (None, len(spacings_mm) + 1):
        raise KSTMixerError(
            f"The recordings have {len(spacings_mm) + 1} sensor(s), not {sensor_count}. Leave out "
            "--sensors, or select sensors with --names."
        )
    needs_layout = scope.has_layout or sensor_count is not None or preset == "paper"
    if colon and not runs and needs_layout:
        spacings_mm = scope.choose_spacings(colon, sensor_count)
    if colon and preset == "paper":
        require_dependencies("The paper's preset", TENSORFLOW, KERAS)
        simulation_progress = make_subrange_callback(progress, 0, _SIMULATION_FRACTION)
        runs[:0] = simulate_runs(
            colon, seed=seed, spacings_mm=spacings_mm, progress=simulation_progress
        )
        progress = make_subrange_callback(progress, _SIMULATION_FRACTION, 1)

    if colon and not runs:
        model = apply_layout(resolve_model(start or PRETRAINED_NAME, colon), spacings_mm)
    else:
        start_model = load_model(start_path) if start_path else None
        model = train_model(runs, preset, seed, progress, start_model)
        model = adapt_model(model, colon) if colon else model
    save_model(model, output)
    lines = [f"Wrote {output}.", describe_accuracy(model)]
    if colon and spacings_mm is not None:
        lines.insert(0, describe_layout(colon, spacings_mm))
    return "\n".join(lines)
