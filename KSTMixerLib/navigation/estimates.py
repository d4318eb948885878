"""The estimator's output for a sequence of frames."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.navigation.status import Status


@dataclass(frozen=True, eq=False)
class Estimates:
    """One row per frame, in the CT's millimeters RAS; NaN where nothing can be computed.

    There are T frames, M markers (cecum first) and K stations at `Colon.station_arcs_mm`. A radius
    holds the true value in 90% of cases.

    Attributes:
        times_s: (T,) the frames' times.
        statuses: (T,) `Status.OK`, or the reason why the row is unreliable.
        insertion_mm: (T,) the length of scope inside the colon, up to its tip.
        markers: (T, M, 3) the markers' present positions.
        radii_mm: (T, M) the markers' error radii.
        tips: (T, 3) the tip's measured position.
        tip_arcs_mm: (T,) the tip's distance from the anus along the rest centerline.
        tip_radii_mm: (T,) the error radius of `tip_arcs_mm`; NaN for a look-up model.
        displacements: (T, K, 3) the stations' displacements from the rest shape.
            `Colon.displace_centerline` turns them into the dense centerline.
        station_radii_mm: (T, K) the error radii of `displacements`.
        scope_offsets: (T, K, 3) from each displaced station up to the tip to the scope's axis.
    """

    times_s: Floats
    statuses: tuple[Status, ...]
    insertion_mm: Floats
    markers: Floats
    radii_mm: Floats
    tips: Floats
    tip_arcs_mm: Floats
    tip_radii_mm: Floats
    displacements: Floats
    station_radii_mm: Floats
    scope_offsets: Floats

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, frames: slice) -> Self:
        return type(self)(*(getattr(self, column.name)[frames] for column in fields(self)))

    @classmethod
    def from_batches(cls, batches: Sequence[Self]) -> Self:
        """Return the rows of `batches`, concatenated."""
        arrays = {
            column.name: np.concatenate([getattr(batch, column.name) for batch in batches])
            for column in fields(cls)
            if column.name != "statuses"
        }
        return cls(statuses=tuple(each for batch in batches for each in batch.statuses), **arrays)
