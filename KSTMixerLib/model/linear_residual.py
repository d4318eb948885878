"""The ridge regression that a version 1 model adds to its network's outputs."""

import math
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.model.feature_encoder import count_sensor_slots
from KSTMixerLib.model.lookup import LENGTH_STEP_MM, interpolate_rows

_ROW_STEP_MM = 40.0


@dataclass(frozen=True, eq=False)
class LinearResidualModel:
    """Tables with one row for each 40 mm of insertion, for a relative `FeatureEncoder`."""

    kernels: Floats
    """(K, F, 3 M) inputs to outputs. The last input is a constant 1 instead of the length."""
    imputation_matrices: Floats
    """(K, F, F) predicts each sensor's inputs from those of the other sensors."""

    def __call__(self, features: Floats, lengths_mm: Floats, offsets_mm: Floats) -> Floats:
        """Return outputs (T, M, 3) for `features` (T, F) of sensors `offsets_mm` behind the tip."""
        inputs, scaled_lengths = features.astype(float), lengths_mm * LENGTH_STEP_MM / _ROW_STEP_MM
        inputs[:, -1] = 1.0
        slots = np.arange(features.shape[1] - 1) // 3 % count_sensor_slots(len(offsets_mm))
        input_offsets_mm = np.append(offsets_mm.take(slots, mode="clip"), np.inf)
        # An input of 0 is lost if its sensor must be inside the colon at this insertion length.
        is_lost = (features == 0) & (input_offsets_mm < lengths_mm[:, None])
        if is_lost.any():
            matrices = interpolate_rows(self.imputation_matrices, scaled_lengths)
            inputs += is_lost * (inputs[:, None] @ matrices)[:, 0]
        outputs = inputs[:, None] @ interpolate_rows(self.kernels, scaled_lengths)
        return outputs.reshape(len(inputs), -1, 3)


def count_linear_rows(lookup_row_count: int) -> int:
    """Return the number of rows K that covers the same insertion lengths as the look-up."""
    return math.ceil((lookup_row_count - 1) * LENGTH_STEP_MM / _ROW_STEP_MM) + 1
