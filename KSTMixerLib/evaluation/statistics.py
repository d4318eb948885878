"""Statistics that skip NaN, and return NaN if too few values remain."""

import math

import numpy as np
from numpy.typing import ArrayLike

from KSTMixerLib.base.arrays import Floats

_MIN_SD_MM = 1e-9


def compute_nanmean(values: ArrayLike) -> float:
    known = _drop_nan(values)
    return float(known.mean()) if len(known) else math.nan


def compute_nanstd(values: ArrayLike) -> float:
    """Return the sample standard deviation."""
    known = _drop_nan(values)
    return float(known.std(ddof=1)) if len(known) > 1 else math.nan


def compute_nan_p95(values: ArrayLike) -> float:
    known = _drop_nan(values)
    return float(np.percentile(known, 95)) if len(known) else math.nan


def compute_paired_p_value(first: ArrayLike, second: ArrayLike) -> float:
    """Return the two-sided p-value of a paired t-test; NaN if the differences are constant."""
    from scipy.stats import ttest_rel  # Slow to import, and no worker needs it.

    if not compute_nanstd(np.subtract(first, second)) > _MIN_SD_MM:
        return math.nan
    return float(ttest_rel(first, second, nan_policy="omit").pvalue)


def _drop_nan(values: ArrayLike) -> Floats:
    numbers = np.asarray(values, dtype=float)
    return numbers[~np.isnan(numbers)]
