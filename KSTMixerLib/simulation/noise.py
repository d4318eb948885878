"""Smooth random fields along a curve."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from KSTMixerLib.base.arrays import Floats


def sample_smooth_noise(random: np.random.Generator, count: int, width: float) -> Floats:
    """Return noise (count, 3) of unit variance, smoothed by a Gaussian of `width` samples."""
    padding = int(3 * width) + 1
    white = random.normal(size=(count + 2 * padding, 3))
    smooth = gaussian_filter1d(white, width, axis=0)[padding:-padding]
    return smooth * np.sqrt(2 * np.sqrt(np.pi) * width)
