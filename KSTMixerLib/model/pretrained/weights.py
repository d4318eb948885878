"""The bundled weights of the pretrained network, and the file that holds them."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.files import write_atomically
from KSTMixerLib.base.resources import get_resource_path

WEIGHTS_PATH = get_resource_path("Models", "pretrained.npz")

type Weights = Mapping[str, Floats]


@cache
def load_bundled_weights() -> Weights:
    with np.load(WEIGHTS_PATH) as archive:
        return dict(archive)


def write_weights(weights: Weights, path: Path) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **weights)
