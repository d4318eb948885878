"""Seeded random number generators."""

import numpy as np

from KSTMixerLib.base.errors import KSTMixerError


def make_random_generator(seed: int, *stream: int) -> np.random.Generator:
    """Return a generator for `seed`. Each value of `stream` gives an independent sequence."""
    if seed < 0:
        raise KSTMixerError(f"The seed is {seed}. Choose 0 or more.")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))
