"""Random conditions for one simulated run."""

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.simulation.equilibrium import Scenario
from KSTMixerLib.simulation.maneuver import LOOP_PROBABILITY, sample_maneuver
from KSTMixerLib.simulation.mechanics import Mechanics
from KSTMixerLib.simulation.tissue import Tissue, TissueVariation

MAX_SHAFT_CURVATURE = 1 / 300
"""1/mm, as the standard deviation on each axis for the shaft outside the anus."""
SHAFT_PERIODS_S = (15.0, 60.0)


def sample_scenario(
    colon: Colon,
    random: np.random.Generator,
    mechanics: Mechanics = Mechanics(),  # noqa: B008 (frozen)
    variation: TissueVariation = TissueVariation(),  # noqa: B008 (frozen)
    loop_probability: float = LOOP_PROBABILITY,
) -> Scenario:
    """Return a run in `colon` with random mechanics, tissue and maneuver."""
    tissue = Tissue.from_colon(colon).sample_variation(random, colon.traced, variation)
    steps = sample_maneuver(len(tissue.arcs_mm), tissue.gap_mm, random, loop_probability)
    return Scenario(tissue, mechanics.sample_variation(random), steps)


def sample_shaft_curvatures(times_s: Floats, random: np.random.Generator) -> Floats:
    """Return the slowly changing curvature (T, 3) of the shaft outside the anus."""
    phases = 2 * np.pi * (times_s[:, None] / random.uniform(*SHAFT_PERIODS_S, 3) + random.random(3))
    return random.uniform(0, MAX_SHAFT_CURVATURE) * (random.normal(size=3) + 0.5 * np.sin(phases))
