"""Tracker frames, and the scope's sensor track that is extracted from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from KSTMixerLib.recording.recording import RecordingHeader


@dataclass(frozen=True, eq=False)
class Frame:
    """The tool poses at one time, in tracker coordinates."""

    time_s: float
    poses: Mapping[str, Floats]
    """The 4 x 4 pose of each tool that is tracked; a lost tool is omitted."""
    header: RecordingHeader | None = None
    """The header of the recording that the frame is from; None for a live frame."""


def stack_poses(frames: Sequence[Frame], tool_names: Sequence[str]) -> Floats:
    """Return the poses (T, K, 4, 4) of `tool_names`, with NaN where a frame lacks one."""
    poses = np.full((len(frames), len(tool_names), 4, 4), np.nan)
    for row, frame in zip(poses, frames, strict=True):
        for column, name in enumerate(tool_names):
            if name in frame.poses:
                row[column] = frame.poses[name]
    return poses


@dataclass(frozen=True, eq=False)
class ScopeTrack:
    """The scope's sensors over T frames, tip first, in millimeters; NaN where one is lost."""

    times_s: Floats
    """(T,) non-decreasing seconds."""
    positions: Floats
    """(T, N, 3)."""
    directions: Floats
    """(T, N, 3) unit vectors that point toward the tip."""
    tip_offset_mm: float = 0.0
    header: RecordingHeader | None = None
    """Both are set by `SensorSetup.track_from_frames`, and configure an `Estimator(model)`."""

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, frames: slice | Ints | Bools) -> Self:
        positions, directions = self.positions[frames], self.directions[frames]
        return type(self)(
            self.times_s[frames], positions, directions, self.tip_offset_mm, self.header
        )

    @property
    def present(self) -> Bools:
        """(T, N) whether each sensor is tracked."""
        return ~np.isnan(self.positions[..., 0])

    def compute_tips(self, tip_offset_mm: float) -> Floats:
        """Return the positions (T, 3) that are `tip_offset_mm` ahead of the first sensor."""
        return self.positions[:, 0] + tip_offset_mm * self.directions[:, 0]
