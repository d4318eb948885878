"""The typical scope at each insertion length: the template for registration from the scope."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.navigation.axis_endpoints import compute_axis_endpoints
from KSTMixerLib.navigation.coarse_colon import CoarseColon
from KSTMixerLib.simulation.equilibrium import Scenario
from KSTMixerLib.simulation.maneuver import FIRST_RING, Step
from KSTMixerLib.simulation.mechanics import Mechanics
from KSTMixerLib.simulation.motion import Motion, simulate_motions
from KSTMixerLib.simulation.tissue import Tissue

LENGTH_STEP_MM = 4.0
SIMULATED_MAX_DEVIATION_MM = 90.0
"""One simulation has no loops and no friction, so a real scope can lie this far from it."""


@dataclass(frozen=True, eq=False)
class TypicalScope:
    """N sensors at G insertion lengths, about `LENGTH_STEP_MM` apart."""

    depths_mm: Floats
    """(G, N) the length of scope from the anus to each sensor; negative outside."""
    endpoints: Floats
    """(G, N, 2, 3) the sensors' axis endpoints, in the CT."""
    tip_arcs_mm: Floats
    """(G,) the first sensor's arc length along the rest centerline."""
    max_deviation_mm: float
    """The maximum RMS distance of a correctly registered scope from `endpoints`."""

    def downsample_lengths(self, stride: int) -> Self:
        """Return the scope at every `stride`-th insertion length."""
        return replace(
            self,
            depths_mm=self.depths_mm[::stride],
            endpoints=self.endpoints[::stride],
            tip_arcs_mm=self.tip_arcs_mm[::stride],
        )

    @classmethod
    def from_lookup(cls, model: ShapeModel) -> Self:
        """Return the mean scope of the runs that `model` was trained on."""
        lookup = model.lookup
        lengths = np.arange(0.0, lookup.max_length_mm, LENGTH_STEP_MM)
        sensors = lookup.interpolate_sensors(lengths), lookup.interpolate_directions(lengths)
        return cls(
            lengths[:, None] - np.cumsum([0.0, *model.spacings_mm]),
            compute_axis_endpoints(*sensors),
            CoarseColon(model).convert_depths_to_arcs(lengths),
            float(np.median(lookup.scope_spread_mm)),
        )

    @classmethod
    def from_simulation(cls, colon: Colon, spacings_mm: Sequence[float]) -> Self:
        """Return the scope of a simulated insertion into `colon`."""
        motion = _simulate_insertion(colon)
        times_s = np.arange(motion.times_s[0], motion.times_s[-1])
        track, depths = motion.compute_sensors(times_s, np.cumsum([0.0, *spacings_mm]))
        endpoints = compute_axis_endpoints(track.positions, track.directions)
        return cls(depths, endpoints, motion.compute_tip_arcs(times_s), SIMULATED_MAX_DEVIATION_MM)


@lru_cache(maxsize=1)
def _simulate_insertion(colon: Colon) -> Motion:
    """Return a frictionless insertion that advances by `LENGTH_STEP_MM` per second.

    Without friction, its shapes lie between those of a real insertion and a real withdrawal.
    """
    tissue = Tissue.from_colon(colon)
    steps = [Step(tip, 0.0, LENGTH_STEP_MM) for tip in range(FIRST_RING, len(tissue.arcs_mm))]
    ((_, motion),) = simulate_motions([Scenario(tissue, Mechanics(), steps)])
    return motion
