"""Resolves the paths and model names that users type."""

import glob
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.model_file import load_model
from KSTMixerLib.model.pretrained.pretrained_model import (
    PRETRAINED_NAME,
    Model,
    PretrainedModel,
    load_pretrained_model,
)
from KSTMixerLib.navigation.adaptation import adapt_model


def expand_globs(patterns: Iterable[Path]) -> list[Path]:
    """Return `patterns` with `*` and `?` expanded, which Windows shells leave to the program."""
    paths: list[Path] = []
    for pattern in patterns:
        # Brackets are common in file names, and are not wildcards on Windows.
        matches = glob.glob(str(pattern).replace("[", "[[]"))  # noqa: PTH207 (may be absolute)
        paths += sorted(map(Path, matches)) or [pattern]
    return paths


def resolve_model(
    source: str | Path, colon: Colon | None, default_colon: Colon | None = None
) -> Model:
    """Return the model in the file `source`, adapted to `colon` if one is given.

    The string `pretrained` selects the bundled network, which needs `colon` or `default_colon`.
    """
    if source != PRETRAINED_NAME:
        model = load_model(Path(source))
        return adapt_model(model, colon) if colon else model
    if (colon := colon or default_colon) is None:
        raise KSTMixerError("The pretrained network needs the colon at rest. Add --centerline.")
    return load_pretrained_model(colon)


def apply_layout(model: Model, spacings_mm: tuple[float, ...] | None) -> Model:
    """Return `model` for the sensor layout `spacings_mm`; None keeps its own."""
    if spacings_mm is None:
        return model
    if not isinstance(model, PretrainedModel):
        raise KSTMixerError(
            f"This model was trained for one layout of {model.sensor_count} sensors. Leave out "
            "--spacing and --scope, or use the model 'pretrained'."
        )
    return replace(model, spacings_mm=spacings_mm)
