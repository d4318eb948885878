"""Deforms points around a colon by moving each cross-section rigidly with the centerline.

A cross-section also rotates with the centerline's tangent. Translation alone would flatten the
wall wherever the colon turns away from its rest direction, and leave the scope outside it.
"""

import numpy as np
from scipy import sparse

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon

_MIN_COSINE = -0.99
"""The shortest rotation between opposite tangents is undefined."""


def compute_section_motions(colon: Colon, displacements: Floats) -> Floats:
    """Return the motions (4 P, 3) of the cross-sections at the P points of `colon.centerline`.

    `displacements` is (K, 3), at `colon.station_arcs_mm`. Each section has four rows: the changes
    of the x, y and z axes under the shortest rotation of its tangent, then its translation.
    """
    centerline = colon.displace_centerline(displacements)
    rest, deformed = curves.compute_tangents(colon.centerline), curves.compute_tangents(centerline)
    # Rodrigues' formula, for row vectors: R - I = S + S S / (1 + cosine).
    skew = rest[:, :, None] * deformed[:, None] - deformed[:, :, None] * rest[:, None]
    cosines = np.maximum(np.vecdot(rest, deformed), _MIN_COSINE)
    axis_changes = skew + skew @ skew / (1 + cosines[:, None, None])
    translations = centerline - colon.centerline
    return np.concatenate([axis_changes, translations[:, None]], axis=1).reshape(-1, 3)


def compute_section_weights(
    colon: Colon, arcs_mm: Floats, values: Floats, are_directions: bool = False
) -> sparse.csr_array:
    """Return the matrix (N, 4 P) that maps section motions to the changes of `values` (N, 3).

    Each value is a position, or a direction if `are_directions`, in the section at its arc.
    """
    point_count = len(colon.arcs_mm)
    fractional_indices = np.interp(arcs_mm, colon.arcs_mm, np.arange(point_count))
    indices = np.minimum(fractional_indices.astype(int), point_count - 2)
    fractions = (fractional_indices - indices)[:, None]
    offsets = values if are_directions else values - colon.interpolate_centerline(arcs_mm)
    homogeneous = np.column_stack([offsets, np.full(len(values), not are_directions)])
    weights = np.hstack([(1 - fractions) * homogeneous, fractions * homogeneous])
    columns = 4 * indices[:, None] + np.arange(8)
    return sparse.csr_array(
        (weights.ravel(), columns.ravel(), 8 * np.arange(len(values) + 1)),
        shape=(len(values), 4 * point_count),
    )
