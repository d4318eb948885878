"""Pairs the sensors of an unregistered scope with those of the typical scope."""

from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.icp import OUTLIER_MM, PointPairs
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.navigation.axis_endpoints import (
    compute_axis_endpoints,
    compute_squared_endpoint_distances,
)
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.registration.typical_scope import TypicalScope

MIN_DEPTH_MM = 20.0
"""A shallower sensor counts as outside, because a look-up's mean position is biased there."""
UNPAIRED_FRACTION = 0.65
"""A sensor that is outside, or lost inside, costs this fraction of `max_deviation_mm`."""
SLIDE_WEIGHT = 0.15
"""Loops change a sensor's depth, so it may pair at another length, at this cost per mm."""


@dataclass(frozen=True, eq=False)
class ScopeMatch:
    pairs: PointPairs
    """The measured and the typical axis endpoints of each inserted sensor in each frame."""
    cost: float
    max_inside_count: int
    """The maximum number of inserted sensors in one frame."""
    sweep_mm: float
    """The range of the frames' insertion lengths."""
    max_tip_arc_mm: float


class ScopeMatcher:
    """Matches each frame of `track` to the insertion length at which `typical` fits it best."""

    def __init__(self, typical: TypicalScope, anus: Floats, track: ScopeTrack) -> None:
        self._typical, self._anus, self._present = typical, anus, track.present
        self._inside = typical.depths_mm > MIN_DEPTH_MM
        self._measured = np.nan_to_num(compute_axis_endpoints(track.positions, track.directions))

    def get_point_pairs(self, frame: int, length_index: int) -> PointPairs:
        """Return the pairs of one frame under the hypothesis of one insertion length."""
        is_used = self._present[frame] & self._inside[length_index]
        return PointPairs(
            self._measured[frame, is_used].reshape(-1, 3),
            self._typical.endpoints[length_index, is_used].reshape(-1, 3),
        )

    def match_frames(self, tracker_to_ct: Floats) -> ScopeMatch:
        """Return the lowest-cost match of every frame under the registration `tracker_to_ct`."""
        typical, lengths = self._typical, self._typical.depths_mm[:, 0]
        endpoints = transform_points(tracker_to_ct, self._measured)
        squared_distances = compute_squared_endpoint_distances(endpoints, typical.endpoints)
        costs = self._compute_costs(endpoints, squared_distances)
        best = costs.argmin(axis=1)
        slides = SLIDE_WEIGHT * (lengths - lengths[best, None])
        closest = np.where(self._inside, squared_distances + slides[..., None] ** 2, np.inf).argmin(
            1
        )
        frames, sensors = np.nonzero(self._present & self._inside[best])
        return ScopeMatch(
            PointPairs(
                self._measured[frames, sensors].reshape(-1, 3),
                typical.endpoints[closest[frames, sensors], sensors].reshape(-1, 3),
            ),
            cost=float(costs.min(axis=1).mean()),
            max_inside_count=int(np.bincount(frames).max(initial=0)),
            sweep_mm=float(np.ptp(lengths[best])),
            max_tip_arc_mm=float(typical.tip_arcs_mm[best].max()),
        )

    def _compute_costs(self, endpoints: Floats, squared_distances: Floats) -> Floats:
        """Return the Cauchy loss (T, G) of each frame at each insertion length."""
        # An outside sensor may be anywhere within its length of scope from the anus.
        from_anus = compute_norms(endpoints.mean(axis=2) - self._anus)[:, None]
        excess = np.maximum(from_anus - np.abs(self._typical.depths_mm), 0.0)
        unpaired = (UNPAIRED_FRACTION * self._typical.max_deviation_mm) ** 2
        squared = np.where(self._inside, squared_distances, unpaired + excess**2)
        squared = np.where(self._present[:, None], squared, self._inside * unpaired)
        return np.log1p(squared / OUTLIER_MM**2).sum(axis=-1)
