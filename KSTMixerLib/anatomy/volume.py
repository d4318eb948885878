"""A voxel array and its geometry."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import compute_norms, transform_points

MAX_VOXELS = 1_000_000_000


def check_voxel_count(path: Path, voxel_count: int) -> None:
    """Raise KSTMixerError if the volume at `path` has more than `MAX_VOXELS` voxels."""
    if voxel_count > MAX_VOXELS:
        raise KSTMixerError(
            f"{path} has {voxel_count:,} voxels, and the limit is {MAX_VOXELS:,}. Crop it to the "
            "colon."
        )


@dataclass(frozen=True, eq=False)
class Volume:
    """A CT in Hounsfield units, a label map or a boolean mask."""

    voxels: NDArray[Any]
    """(K, J, I), as from Slicer's `arrayFromVolume`. Indices are in the order (k, j, i)."""
    ijk_to_ras: Floats
    """(4, 4), millimeters."""

    @property
    def spacing_mm(self) -> Floats:
        """The voxel size (3,) along the array's axes."""
        return compute_norms(self.ijk_to_ras[:3, :3].T)[::-1]

    def convert_indices_to_ras(self, indices: Floats | Ints) -> Floats:
        """Return the RAS points (..., 3) at `indices` (..., 3)."""
        return transform_points(self.ijk_to_ras, indices[..., ::-1].astype(float))

    def convert_flat_indices_to_ras(self, flat_indices: Ints) -> Floats:
        """Return the RAS points (..., 3) at indices into the flattened voxels."""
        return self.convert_indices_to_ras(
            np.stack(np.unravel_index(flat_indices, self.voxels.shape), axis=-1)
        )

    def convert_ras_to_indices(self, points: Floats) -> Floats:
        """Return the fractional indices (..., 3) of RAS `points` (..., 3)."""
        return transform_points(np.linalg.inv(self.ijk_to_ras), points)[..., ::-1]

    def replace_grid(
        self, voxels: NDArray[Any], first: Floats | Ints, step: Ints | float = 1
    ) -> Self:
        """Return a volume of `voxels`, located at this volume's indices `first + step * index`."""
        new_to_old = np.diag([*np.broadcast_to(step, 3)[::-1], 1.0])
        new_to_old[:3, 3] = first[::-1]
        return type(self)(voxels, self.ijk_to_ras @ new_to_old)
