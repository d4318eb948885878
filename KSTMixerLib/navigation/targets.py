"""The tip's distance to polyps and other targets marked on the CT."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon

AT_TARGET_MM = 15.0
NEAR_TARGET_MM = 100.0
# The tip must move back this far before its direction of travel counts as reversed.
_REVERSAL_MM = 12.0


class TargetProximity(StrEnum):
    FAR = ""
    APPROACHING = "approaching"
    AT_TARGET = "at target"
    PASSED = "passed"


@dataclass(frozen=True)
class TargetReading:
    label: str
    distance_mm: float
    """Along the colon from the tip: positive toward the cecum, negative toward the anus."""
    proximity: TargetProximity


class TargetMonitor:
    def __init__(self, colon: Colon, labels: Sequence[str], positions: Floats) -> None:
        self._colon = colon
        self.set_targets(labels, positions)
        self._heading = 0.0
        self._farthest_mm = np.nan

    def set_targets(self, labels: Sequence[str], positions: Floats) -> None:
        """Replace the targets by `positions` (N, 3), and keep the direction of travel."""
        self.labels = tuple(labels)
        self.arcs_mm = curves.project_points(self._colon.centerline, positions)[0]

    def measure_targets(self, tip_arc_mm: float) -> list[TargetReading]:
        """Return a reading per target. Successive `tip_arc_mm` give the direction of travel."""
        self._update_heading(tip_arc_mm)
        distances = (self.arcs_mm - tip_arc_mm).tolist()
        return [
            TargetReading(label, distance, self._classify_distance(distance))
            for label, distance in zip(self.labels, distances, strict=True)
        ]

    def _update_heading(self, tip_arc_mm: float) -> None:
        step = tip_arc_mm - self._farthest_mm
        if np.isnan(step) or step * self._heading > 0:
            self._farthest_mm = tip_arc_mm
        elif abs(step) > _REVERSAL_MM:
            self._heading, self._farthest_mm = np.sign(step), tip_arc_mm

    def _classify_distance(self, distance_mm: float) -> TargetProximity:
        if abs(distance_mm) <= AT_TARGET_MM:
            return TargetProximity.AT_TARGET
        if not abs(distance_mm) <= NEAR_TARGET_MM:
            return TargetProximity.FAR
        return (
            TargetProximity.PASSED
            if distance_mm * self._heading < 0
            else TargetProximity.APPROACHING
        )
