"""Converts millimeters to a `ShapeModel` network's inputs, and its outputs to millimeters."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.model.insertion import Insertion
from KSTMixerLib.model.lookup import LengthLookup
from KSTMixerLib.recording.frames import ScopeTrack

_MIDRANGE = 0.5


def count_sensor_slots(sensor_count: int) -> int:
    """Return `sensor_count` rounded up to even, because a patch holds two sensors."""
    return sensor_count + sensor_count % 2


def count_features(sensor_count: int) -> int:
    """Return the width F of `FeatureEncoder.encode_features`."""
    return 6 * count_sensor_slots(sensor_count) + 1


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Input and output normalization, whose constants come from the training runs only.

    A relative encoder subtracts the look-up from scope and colon, and an absent sensor is zero.
    An absolute one, the paper's, scales them from 0 to 1, and an absent sensor repeats the last
    present one. The axes are matrices so that a model can be rotated.
    """

    relative: bool
    length_unit_mm: float
    origin: Floats
    """(3,) the position that an absolute encoder maps to zero."""
    position_axes: Floats
    """(3, 3) millimeters to input units."""
    direction_axes: Floats
    """(3, 3)."""
    marker_axes: Floats
    """(3, 3) output units to millimeters."""

    @property
    def padding(self) -> float | None:
        return None if self.relative else _MIDRANGE

    def encode_features(
        self, track: ScopeTrack, insertion: Insertion, lookup: LengthLookup
    ) -> Floats:
        """Return (T, F): every position, then every direction, then the insertion length."""
        lengths = insertion.lengths_mm
        if self.relative:
            positions = (track.positions - lookup.interpolate_sensors(lengths)) @ self.position_axes
            directions = (
                track.directions - lookup.interpolate_directions(lengths)
            ) @ self.direction_axes
            sensors = np.where(
                insertion.inside[:, None, :, None], _stack_poses(positions, directions), 0
            )
        else:
            positions = (track.positions - self.origin) @ self.position_axes
            directions = track.directions @ self.direction_axes + _MIDRANGE
            sensors = _repeat_last_present(_stack_poses(positions, directions), track)
        if sensors.shape[2] % 2:
            sensors = np.concatenate([sensors, sensors[:, :, -1:]], axis=2)
        scaled_lengths = np.fmax(lengths, 0.0)[:, None] / self.length_unit_mm
        flat = sensors.reshape(len(track), -1)
        return np.concatenate([flat, scaled_lengths], axis=1, dtype=np.float32)

    def decode_markers(self, outputs: Floats, lookup_markers: Floats) -> Floats:
        """Return markers (T, M, 3) from `outputs` and `lookup_markers`, both (T, M, 3)."""
        return (lookup_markers if self.relative else self.origin) + outputs @ self.marker_axes

    def encode_targets(self, markers: Floats, lookup_markers: Floats) -> Floats:
        """Return the outputs (T, M, 3) that `decode_markers` maps to `markers`."""
        origin = lookup_markers if self.relative else self.origin
        return ((markers - origin) @ np.linalg.inv(self.marker_axes)).astype(np.float32)

    def apply_transform(self, old_to_new: Floats) -> Self:
        rotation = old_to_new[:3, :3]
        return replace(
            self,
            origin=transform_points(old_to_new, self.origin),
            position_axes=rotation @ self.position_axes,
            direction_axes=rotation @ self.direction_axes,
            marker_axes=self.marker_axes @ rotation.T,
        )


def _stack_poses(positions: Floats, directions: Floats) -> Floats:
    return np.concatenate([positions[:, None], directions[:, None]], axis=1)


def _repeat_last_present(sensors: Floats, track: ScopeTrack) -> Floats:
    present = track.present
    first_present = present.argmax(axis=1)[:, None]
    slots = np.maximum.accumulate(np.where(present, np.arange(present.shape[1]), first_present), 1)
    filled = np.take_along_axis(sensors, slots[:, None, :, None], axis=2)
    return np.nan_to_num(filled, nan=_MIDRANGE)
