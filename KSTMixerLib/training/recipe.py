"""The training configuration and its two presets."""

from dataclasses import dataclass, field

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.model.mixer import Architecture


@dataclass(frozen=True)
class Recipe:
    """What `train_model` fits, and the hyperparameters. The defaults are the paper's."""

    name: str = "paper"
    pretrained: bool = False
    """True fits a phantom correction to the pretrained network, and ignores the fields below."""
    architecture: Architecture = field(default_factory=Architecture)
    """Its sensor and marker counts are replaced by the data's."""
    epochs: int = 200
    max_steps: int | None = None
    batch_size: int = 50
    learning_rate: float = 1e-3
    block_dropout: float = 0.1
    stochastic_depth: float = 0.1
    head_dropout: float = 0.3


PAPER = Recipe()
DEFAULT = Recipe(name="default", pretrained=True)
PRESETS = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}


def resolve_preset(preset: str | Recipe) -> Recipe:
    """Return `preset` if it is a `Recipe`, or else the preset with that name."""
    if isinstance(preset, Recipe):
        return preset
    if preset not in PRESETS:
        raise KSTMixerError(f"There is no preset '{preset}'. Choose {' or '.join(PRESETS)}.")
    return PRESETS[preset]
