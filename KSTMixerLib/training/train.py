"""Trains a model on recordings with ground truth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from KSTMixerLib import __version__
from KSTMixerLib.base.dependencies import KERAS, TENSORFLOW, require_dependencies
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.base.seeds import make_random_generator
from KSTMixerLib.model.feature_encoder import count_sensor_slots
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.model.shape_model import Provenance, ShapeModel
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.correction_fit import fit_correction
from KSTMixerLib.training.examples import Examples
from KSTMixerLib.training.recipe import Recipe, resolve_preset
from KSTMixerLib.training.runs import (
    Run,
    check_labels,
    check_same_colon,
    checked_runs,
    get_common_colon,
    get_common_spacings,
)


def train_model(
    recordings: Sequence[Recording],
    preset: str | Recipe = "default",
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    start: Model | None = None,
) -> Model:
    """Fit a model of one phantom to recordings with ground truth.

    Args:
        recordings: Registered runs of one colon and one scope. Each has a rest shape and true
            markers (T, M, 3) in millimeters RAS, NaN where a marker is missing.
        preset: "default" fits a phantom correction to the pretrained network, without TensorFlow.
            "paper" trains the paper's network from random weights. A `Recipe` varies either.
        seed: The same seed gives the same model. The default preset uses no random numbers.
        progress: Called with the completed fraction and the current step's name.
        start: A model of the same colon to fine-tune; its sensor layout may differ.

    Returns:
        A `PretrainedModel` with a `correction`, or a `ShapeModel` for the paper's preset.

    Raises:
        KSTMixerError: If a recording is unusable, the recordings or `start` differ in colon, a run
            is given twice, or the paper's preset is fine-tuned or lacks TensorFlow.
    """
    recipe, runs = resolve_preset(preset), checked_runs(recordings)
    random = make_random_generator(seed)
    check_labels(runs)
    is_paper_model = isinstance(start, ShapeModel) and not start.encoder.relative
    if is_paper_model or (start is not None and not recipe.pretrained):
        raise KSTMixerError("The paper's preset cannot be fine-tuned. Train a new model.")
    model: Model
    if recipe.pretrained:
        model = _fit_corrected_model(runs, start, progress)
    else:
        model = _train_paper_model(runs, recipe, random, progress)
    earlier = start.provenance if start else Provenance()
    provenance = Provenance(
        preset=recipe.name,
        seed=seed,
        real_runs=earlier.real_runs + tuple(run.name for run in runs if not run.simulated),
        simulated_runs=earlier.simulated_runs + sum(run.simulated for run in runs),
        frames=earlier.frames + sum(len(run.track) for run in runs),
        kstmixer_version=__version__,
    )
    progress(1.0, "Trained")
    return replace(model, provenance=provenance)


def _fit_corrected_model(
    runs: Sequence[Run], start: Model | None, progress: ProgressCallback
) -> PretrainedModel:
    model = PretrainedModel(get_common_colon(runs), get_common_spacings(runs))
    if isinstance(start, PretrainedModel):
        model = replace(model, weights=start.weights)
        # Without a correction, nothing in `start` is specific to its colon.
        start = start if start.correction else None
    if start is not None:
        for run in runs:
            check_same_colon("the model", start.colon, run)
        model = replace(model, colon=start.colon)
    return replace(model, correction=fit_correction(model, runs, start, progress))


def _train_paper_model(
    runs: Sequence[Run], recipe: Recipe, random: np.random.Generator, progress: ProgressCallback
) -> ShapeModel:
    model = fit_baseline(runs, relative=False)
    architecture = replace(
        recipe.architecture,
        sensor_slots=count_sensor_slots(model.sensor_count),
        markers=len(model.colon.markers),
    )
    require_dependencies("The paper's preset", TENSORFLOW, KERAS)
    # TensorFlow takes seconds to import, so invalid input is refused first.
    from KSTMixerLib.training.trainer import fit_mixer

    mixer = fit_mixer(Examples(model, runs), architecture, recipe, random, progress)
    return replace(model, network=mixer)
