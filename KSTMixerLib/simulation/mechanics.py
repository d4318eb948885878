"""The constants of scope and wall, in newtons and millimeters, and how runs differ in them."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Floats

LOG_VARIATION = 0.35
"""Standard deviation of the logarithm of each constant, from run to run."""


@dataclass(frozen=True)
class Mechanics:
    bending_stiffness: float = 20_000.0
    """Of the scope's shaft, N mm^2."""
    shear_stiffness: float = 0.2
    """The coupling of a ring's displacement to its neighbors', N."""
    stretch_stiffness: float = 12.0
    """N per unit of strain beyond the rest length. Shortening only folds the wall."""
    pull_friction: float = 0.0065
    """N per mm of scope on withdrawal."""
    push_friction: float = 0.001
    """N per mm of scope on insertion."""
    tip_force: float = 0.35
    """N of friction at the tip."""
    hand_force: float = 3.3
    """The maximum total friction, N; beyond it the operator eases the scope."""
    scope_weight: float = 0.0015
    """N per mm of scope. The colon's own weight is already in its rest shape."""
    contact_stiffness: float = 0.004
    """N per mm of colon and mm of penetration into another loop or the abdominal wall."""

    def sample_variation(self, random: np.random.Generator) -> Self:
        """Return these constants, each multiplied by a log-normal factor."""
        factors = {field.name: random.lognormal(sigma=LOG_VARIATION) for field in fields(self)}
        return replace(self, **{name: getattr(self, name) * by for name, by in factors.items()})

    def compute_tensions(self, drag: float, edge_count: int, gap_mm: float) -> Floats:
        """Return the tension (edge_count,) in the scope from the anus on: the friction ahead."""
        friction = self.push_friction if drag > 0 else self.pull_friction
        at_anus = min(friction * gap_mm * edge_count, self.hand_force)
        fractions = np.arange(edge_count - 1, -1, -1) / max(edge_count - 1, 1)
        return -drag * (self.tip_force + at_anus * fractions)
