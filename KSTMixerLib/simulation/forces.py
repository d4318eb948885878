"""The forces between scope, colon and surroundings, linearized for one Gauss-Newton step.

Each ring of the colon has two points: its center, and the point where the scope crosses it. The
scope's energy depends on its shape alone, so it slides through the rings, and its material points
are found afterward by distance from the tip. Vectors are (3, R) and matrices (3, 3, R).
"""

from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.simulation.banded_system import POINTS_PER_RING, BandedSystem

CENTER, SCOPE = range(POINTS_PER_RING)
WALL_STIFFNESS = 1.5
"""N/mm per ring, once the scope touches the wall."""
FOLD_STIFFNESS = 0.04
"""N/mm per ring, of the folds that center the scope in the lumen."""
PLEAT_STIFFNESS = 3.0
"""N/mm between rings that are closer than `MIN_PLEAT_FRACTION` of their rest distance."""
MIN_PLEAT_FRACTION = 0.45
TETHER_DOUBLING_MM = 60.0
"""The displacement at which a tether's secant stiffness has doubled."""
STEERED_LENGTH_MM = 120.0
"""The scope's distal section, which the operator steers along the lumen: its stiffness is lower."""
SLIP_RAMP_MM = 50.0
"""The distance behind the tip at which a tether's anchor has slipped fully."""
DOWN = np.array([0.0, -1.0, 0.0])
"""The direction of gravity in RAS, for a supine phantom."""
_DIAGONAL = np.arange(3)


@dataclass(frozen=True, eq=False)
class RingParameters:
    """Per-ring arrays of one or more concatenated colons; the ring index is the last axis."""

    rest_centers: Floats
    slips: Floats
    rest_edges: Floats
    """From each ring to the next; zero for a colon's last ring."""
    rest_lengths: Floats
    gaps: Floats
    clearances: Floats
    tethers: Floats
    shear_stiffnesses: Floats
    stretch_stiffnesses: Floats
    bending_stiffnesses: Floats
    contact_stiffnesses: Floats
    scope_weights: Floats
    rings_to_tip: Floats
    """Negative ahead of the tip. This and the following fields change with each step."""
    tensions: Floats
    """N in the scope from each ring to the next; negative under compression."""
    obstacle_normals: Floats
    obstacle_offsets: Floats
    """A center is free while `normal . center >= offset`."""


def add_forces(system: BandedSystem, points: Floats, rings: RingParameters) -> None:
    """Add all energy terms at `points` (2, 3, R) to `system`."""
    _add_supports(system, points[CENTER], rings)
    _add_wall(system, points[CENTER], rings)
    edges = np.diff(points[SCOPE])
    lengths = _compute_norms(edges)
    directions = edges / lengths
    # The derivative of an edge's direction with respect to its distal end.
    projections = _add_identity(_compute_outer(directions, -directions / lengths), 1 / lengths)
    _add_bending(system, directions, lengths, projections, rings)
    _add_tension(system, directions, lengths, projections, rings)
    _add_lumen_contact(system, points, directions, rings)
    system.add_gradient(SCOPE, -DOWN[:, None] * (rings.scope_weights * (rings.rings_to_tip >= 0)))


def _add_supports(system: BandedSystem, centers: Floats, rings: RingParameters) -> None:
    """Add the tethers, and contact with other loops and the abdominal wall."""
    slipped = np.clip(rings.rings_to_tip * rings.gaps / SLIP_RAMP_MM, 0.0, 1.0)
    displacements = centers - rings.rest_centers - slipped * rings.slips
    strains = displacements / TETHER_DOUBLING_MM
    secants = rings.tethers * (1 + _compute_dots(strains, strains))
    stiffnesses = _add_identity(_compute_outer(2 * rings.tethers * strains, strains), secants)

    normals = rings.obstacle_normals
    distances = _compute_dots(normals, centers) - rings.obstacle_offsets
    contacts = normals * (rings.contact_stiffnesses * (distances < 0))
    system.add_gradient(CENTER, secants * displacements + contacts * distances)
    system.add_stiffness(CENTER, CENTER, stiffnesses + _compute_outer(contacts, normals))


def _add_wall(system: BandedSystem, centers: Floats, rings: RingParameters) -> None:
    edges = np.diff(centers)
    lengths = _compute_norms(edges)
    directions = edges / lengths
    extensions = lengths - rings.rest_lengths[:-1]
    axial_stiffnesses = (extensions > 0) * rings.stretch_stiffnesses[:-1]
    tensions, shear = axial_stiffnesses * extensions, rings.shear_stiffnesses[:-1]
    forces = shear * (edges - rings.rest_edges[:, :-1]) + tensions * directions
    stiffnesses = _compute_outer(axial_stiffnesses * directions, directions)
    _add_identity(stiffnesses, shear + tensions / rings.gaps[:-1])
    system.add_springs(CENTER, CENTER + POINTS_PER_RING, forces, stiffnesses)


def _add_tension(
    system: BandedSystem,
    directions: Floats,
    lengths: Floats,
    projections: Floats,
    rings: RingParameters,
) -> None:
    """Add the scope's tension, and the resistance of rings that are stacked on the scope."""
    tensions = rings.tensions[:-1]
    overlaps = lengths - MIN_PLEAT_FRACTION * rings.gaps[:-1]
    stacking = PLEAT_STIFFNESS * ((overlaps < 0) & (rings.rings_to_tip[:-1] > 0))
    # Compression has negative lateral stiffness; its absolute value keeps the matrix definite.
    stiffnesses = np.abs(tensions) * projections + _compute_outer(stacking * directions, directions)
    forces = (tensions + stacking * overlaps) * directions
    system.add_springs(SCOPE, SCOPE + POINTS_PER_RING, forces, stiffnesses)


def _add_bending(
    system: BandedSystem,
    directions: Floats,
    lengths: Floats,
    projections: Floats,
    rings: RingParameters,
) -> None:
    """Add stiffness x (2 tan(angle / 2))^2 / (2 x length) for each joint of the scope.

    The tangent is unbounded, so a loop under tension cannot close into a kink.
    """
    spans = (lengths[1:] + lengths[:-1]) / 2
    bends = np.diff(directions)
    squared_cosines = np.maximum(1 - _compute_dots(bends, bends) / 4, 1e-2)
    steering = np.clip((rings.rings_to_tip[:-2] - 1) * rings.gaps[:-2] / STEERED_LENGTH_MM, 0, 1)
    weights = steering * np.sqrt(rings.bending_stiffnesses[:-2] / (spans * squared_cosines))
    residuals = weights * bends

    def compute_jacobians(edges: slice, sign: int) -> Floats:
        projection = projections[..., edges]
        rates = np.einsum("ijr,jr->ir", projection, bends) / (4 * squared_cosines)
        rates += sign * directions[:, edges] / (4 * spans)
        return weights * projection + _compute_outer(residuals, rates)

    proximal, distal = compute_jacobians(slice(-1), 1), compute_jacobians(slice(1, None), -1)
    jacobians = (proximal, -proximal - distal, distal)
    joint_points = range(SCOPE, SCOPE + 3 * POINTS_PER_RING, POINTS_PER_RING)
    for row, (row_point, jacobian) in enumerate(zip(joint_points, jacobians, strict=True)):
        system.add_gradient(row_point, np.einsum("kir,kr->ir", jacobian, residuals))
        for column in range(row + 1):
            blocks = np.einsum("kir,kjr->ijr", jacobian, jacobians[column])
            system.add_stiffness(row_point, joint_points[column], blocks)


def _add_lumen_contact(
    system: BandedSystem, points: Floats, directions: Floats, rings: RingParameters
) -> None:
    """Keep the scope's point in each ring's plane, and within the ring's wall."""
    scope_edges = directions * (rings.rings_to_tip[:-1] > 0)
    axes = np.zeros_like(points[SCOPE])
    axes[:, :-1] += scope_edges
    axes[:, 1:] += scope_edges
    axes /= _compute_norms(axes)
    offsets = points[SCOPE] - points[CENTER]
    axial = _compute_dots(offsets, axes) * axes
    radial = offsets - axial
    distances, clearances = _compute_norms(radial), rings.clearances
    outward = radial * ((distances > clearances) / distances)
    holds_scope = rings.rings_to_tip >= 0
    wall = WALL_STIFFNESS * holds_scope
    secants = FOLD_STIFFNESS * holds_scope + wall * (1 - np.minimum(clearances / distances, 1))
    stiffnesses = _compute_outer(wall * axes, axes) + _compute_outer(wall * outward, outward)
    forces = wall * axial + secants * radial
    system.add_springs(CENTER, SCOPE, forces, _add_identity(stiffnesses, secants))


def _compute_dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ir,ir->r", first, second)


def _compute_norms(vectors: Floats) -> Floats:
    return np.sqrt(_compute_dots(vectors, vectors) + 1e-18)


def _compute_outer(first: Floats, second: Floats) -> Floats:
    return first[:, None] * second


def _add_identity(matrices: Floats, factors: Floats) -> Floats:
    for axis in _DIAGONAL:
        matrices[axis, axis] += factors
    return matrices
