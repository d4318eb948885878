"""Tables of the typical scope and colon by insertion length."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import transform_points

LENGTH_STEP_MM = 10.0


def make_length_grid(row_count: int) -> Floats:
    """Return the insertion length in millimeters of each row of a table."""
    return LENGTH_STEP_MM * np.arange(row_count)


def count_lookup_rows(length_mm: float) -> int:
    """Return the number of rows of a table that covers insertion lengths up to `length_mm`."""
    return int(length_mm / LENGTH_STEP_MM) + 2


def interpolate_rows(table: Floats, lengths_mm: Floats) -> Floats:
    """Return the rows (T, ...) of `table` at `lengths_mm` (T,), clamped; NaN counts as 0."""
    indices = np.minimum(np.fmax(lengths_mm / LENGTH_STEP_MM, 0.0), len(table) - 1)
    return curves.interpolate_rows(table, indices)


def compute_rest_terms(offsets: Floats) -> Floats:
    """Return (M, 3, 3): each marker's offset (M, 3), its neighbors' mean and the overall mean."""
    padded = np.concatenate([offsets[:1], offsets, offsets[-1:]])
    neighbor_means = (padded[:-2] + padded[2:]) / 2
    overall_mean = np.broadcast_to(offsets.mean(axis=0), offsets.shape)
    return np.stack([offsets, neighbor_means, overall_mean], axis=1)


@dataclass(frozen=True, eq=False)
class LengthLookup:
    """Tables with one row for each `LENGTH_STEP_MM` of insertion."""

    sensors: Floats
    """(G, N, 3) positions."""
    directions: Floats
    """(G, N, 3)."""
    markers: Floats
    """(G, M, 3)."""
    scope_spread_mm: Floats
    """(G,) the largest mean distance from `sensors` that is within the training range."""

    @property
    def max_length_mm(self) -> float:
        return LENGTH_STEP_MM * (len(self.markers) - 1)

    def interpolate_sensors(self, lengths_mm: Floats) -> Floats:
        return interpolate_rows(self.sensors, lengths_mm)

    def interpolate_directions(self, lengths_mm: Floats) -> Floats:
        return interpolate_rows(self.directions, lengths_mm)

    def interpolate_markers(self, lengths_mm: Floats) -> Floats:
        return interpolate_rows(self.markers, lengths_mm)

    def apply_transform(self, old_to_new: Floats) -> Self:
        return replace(
            self,
            sensors=transform_points(old_to_new, self.sensors),
            directions=self.directions @ old_to_new[:3, :3].T,
            markers=transform_points(old_to_new, self.markers),
        )


@dataclass(frozen=True, eq=False)
class RestResponse:
    """A table of markers by insertion length that is linear in the colon's rest shape."""

    reference: Floats
    """(M, 3) the rest markers at which the table equals `markers`."""
    markers: Floats
    """(G, M, 3)."""
    gains: Floats
    """(G, M, 3) the coefficient of each of `compute_rest_terms`."""

    def compute_lookup_markers(self, rest_markers: Floats) -> Floats:
        """Return the table (G, M, 3) for a colon that rests at `rest_markers` (M, 3)."""
        terms = compute_rest_terms(rest_markers - self.reference)
        return self.markers + np.einsum("gmk,mkx->gmx", self.gains, terms)

    def apply_transform(self, old_to_new: Floats) -> Self:
        return replace(
            self,
            reference=transform_points(old_to_new, self.reference),
            markers=transform_points(old_to_new, self.markers),
        )
