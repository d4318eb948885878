"""The linear system of one Gauss-Newton step, for energies that couple only nearby rings.

The ring index is the last axis of every array, so that NumPy's inner loops are long.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import solveh_banded

from KSTMixerLib.base.arrays import Floats

POINTS_PER_RING = 2
_RING_SIZE = 3 * POINTS_PER_RING
_BAND_WIDTH = 2 * _RING_SIZE + 3


class BandedSystem:
    """The gradient and stiffness matrix of an energy of points (POINTS_PER_RING, 3, R).

    Each term is repeated along the rings. A point index counts from the first point of the ring
    to which a copy of the term belongs, and may reach two rings ahead.
    """

    def __init__(self, ring_count: int) -> None:
        self._gradient = np.zeros((POINTS_PER_RING, 3, ring_count))
        self._columns = np.zeros((_RING_SIZE + _BAND_WIDTH - 1, _RING_SIZE, ring_count))
        self._band = np.empty((ring_count, _RING_SIZE, _BAND_WIDTH))

    def reset(self, dampings: Floats) -> None:
        """Keep only `dampings` (POINTS_PER_RING, R), which limit the step, not the solution."""
        self._gradient[:] = self._columns[:] = 0.0
        diagonal = np.arange(_RING_SIZE)
        self._columns[diagonal, diagonal] = np.repeat(dampings, 3, axis=0)

    def add_gradient(self, point: int, gradients: Floats) -> None:
        """Add gradients (3, C) with respect to `point`."""
        ring, slot = divmod(point, POINTS_PER_RING)
        self._gradient[slot, :, ring : ring + gradients.shape[-1]] += gradients

    def add_stiffness(self, row_point: int, column_point: int, blocks: Floats) -> None:
        """Add blocks (3, 3, C) to the lower triangle: `row_point` >= `column_point`."""
        ring, slot = divmod(column_point, POINTS_PER_RING)
        row, column = 3 * row_point - _RING_SIZE * ring, 3 * slot
        self._columns[row : row + 3, column : column + 3, ring : ring + blocks.shape[-1]] += blocks

    def add_springs(self, first: int, second: int, forces: Floats, stiffnesses: Floats) -> None:
        """Add springs, given their forces (3, C) on point `first` and stiffnesses (3, 3, C)."""
        self.add_gradient(first, -forces)
        self.add_gradient(second, forces)
        self.add_stiffness(first, first, stiffnesses)
        self.add_stiffness(second, second, stiffnesses)
        self.add_stiffness(second, first, -stiffnesses)

    def solve_step(self) -> Floats:
        """Return the step (POINTS_PER_RING, 3, R) to the minimum of the quadratic model."""
        row_stride, column_stride, ring_stride = self._columns.strides
        strides = (ring_stride, row_stride + column_stride, row_stride)
        self._band[:] = as_strided(self._columns, self._band.shape, strides)
        band = self._band.reshape(-1, _BAND_WIDTH)
        forces = -self._gradient.transpose(2, 0, 1).ravel()
        step = solveh_banded(band.T, forces, overwrite_ab=True, lower=True, check_finite=False)
        return np.ascontiguousarray(step.reshape(-1, POINTS_PER_RING, 3).transpose(1, 2, 0))
