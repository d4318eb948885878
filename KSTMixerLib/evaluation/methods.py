"""The methods that an evaluation compares: functions from training recordings to a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from KSTMixerLib.base.dependencies import KERAS, SCIKIT_LEARN, TENSORFLOW, OptionalDependency
from KSTMixerLib.base.progress import ProgressCallback
from KSTMixerLib.model.pretrained.pretrained_model import PRETRAINED_NAME, Model, PretrainedModel
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.training.baseline import fit_baseline, fit_mean_shape
from KSTMixerLib.training.comparison_models.forests import ForestConfig, fit_forests
from KSTMixerLib.training.comparison_models.sen import SenConfig, fit_sen
from KSTMixerLib.training.recipe import DEFAULT, PAPER, Recipe
from KSTMixerLib.training.runs import Run, checked_runs, get_common_colon, get_common_spacings
from KSTMixerLib.training.train import train_model


@dataclass(frozen=True)
class Method:
    name: str
    """The identifier on the command line and in the result files."""
    label: str
    """The name in the report."""
    fit: Callable[[Sequence[Recording], int, ProgressCallback], Model]
    """Called with one fold's training recordings, a seed and a progress callback."""
    recipe: str | None = None
    """Text that changes whenever the method does. Without it, no fold is cached."""
    seeded: bool = True
    """False if the seed has no effect, so that one fit is reused for all seeds."""
    dependencies: tuple[OptionalDependency, ...] = ()
    """Checked before any training."""


def mixer_method(recipe: Recipe, label: str) -> Method:
    """Return the method that calls `train_model` with `recipe`."""

    def fit_model(recordings: Sequence[Recording], seed: int, progress: ProgressCallback) -> Model:
        return train_model(recordings, recipe, seed, progress)

    dependencies = () if recipe.pretrained else (TENSORFLOW, KERAS)
    return Method(recipe.name, label, fit_model, repr(recipe), not recipe.pretrained, dependencies)


def _make_unseeded_method(name: str, label: str, fit: Callable[[Sequence[Run]], Model]) -> Method:
    return Method(name, label, lambda runs, *_: fit(checked_runs(runs)), "No settings", False)


def _make_pretrained_model(runs: Sequence[Run]) -> Model:
    return PretrainedModel(get_common_colon(runs), get_common_spacings(runs))


def _fit_sen(recordings: Sequence[Recording], seed: int, progress: ProgressCallback) -> Model:
    return fit_sen(checked_runs(recordings), SenConfig(), seed, progress)


def _fit_forests(recordings: Sequence[Recording], seed: int, progress: ProgressCallback) -> Model:
    return fit_forests(checked_runs(recordings), ForestConfig(), seed, progress)


METHODS = {
    method.name: method
    for method in (
        mixer_method(DEFAULT, "KST-Mixer, default"),
        _make_unseeded_method(PRETRAINED_NAME, "KST-Mixer, pretrained", _make_pretrained_model),
        mixer_method(PAPER, "KST-Mixer, paper's preset"),
        Method("sen", "SEN, re-created", _fit_sen, repr(SenConfig()), True, (TENSORFLOW, KERAS)),
        Method(
            "forests",
            "Forests, re-created",
            _fit_forests,
            repr(ForestConfig()),
            dependencies=(SCIKIT_LEARN,),
        ),
        _make_unseeded_method("lookup", "Length look-up", fit_baseline),
        _make_unseeded_method("mean", "Mean shape", fit_mean_shape),
    )
}
