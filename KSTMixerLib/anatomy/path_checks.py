"""Checks that a path through the air mask is the colon's centerline, and their errors."""

import numpy as np

from KSTMixerLib.anatomy.errors import LocatedError
from KSTMixerLib.anatomy.lumen import AirMask
from KSTMixerLib.anatomy.ridge import Ridge
from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import compute_norms

MIN_CLEARANCE_MM = 2.5
END_ZONE_MM = 30.0
VALVE_ZONE_MM = 100.0
"""The maximum distance from the cecum at which the small bowel may join the colon."""
MAX_SIDE_BRANCH_MM = 60.0
_MIN_BRANCH_WIDTH_RATIO = 0.4
_SHELL_MM = 8.0


def make_outside_lumen_error(name: str, position: Floats) -> LocatedError:
    """Return the error for the end point `name`, "anus" or "cecum", outside the lumen."""
    return LocatedError(
        f"The {name} point is outside the lumen, or the colon is not inflated there. Move the "
        "point into the lumen, or segment the colon and use the segmentation.",
        position,
    )


def make_disconnected_error(air_mask: AirMask, ridge: Ridge) -> LocatedError:
    """Return the error for unconnected end points, located where the lumen ends."""
    anus, cecum = ridge.ends
    if air_mask.is_in_room_air(ridge.points[[cecum]])[0]:
        return make_outside_lumen_error("cecum", ridge.points[cecum])
    name, distances = "anus", ridge.compute_source_distances(anus)[0]
    if air_mask.is_in_room_air(ridge.points[distances >= 0][::200][:500]).any():
        name, distances = "cecum", ridge.compute_source_distances(cecum)[0]
    return LocatedError(
        f"The lumen ends {distances.max():,.0f} mm from the {name}: the colon is collapsed, "
        "blocked or not inflated there. Inflate it and scan again, or segment it across the gap.",
        ridge.points[distances.argmax()],
    )


def mask_external_air(air_mask: AirMask, ridge: Ridge) -> Ridge:
    """Return `ridge` without the paths that leave an open anus into room air."""
    shell = _find_anus_shell(ridge)
    return ridge.disconnect_nodes(shell[air_mask.is_in_room_air(ridge.points[shell])])


def check_anus_not_in_room_air(air_mask: AirMask, ridge: Ridge) -> None:
    """Raise LocatedError if the anus point is in room air, unless it is at the lumen's opening."""
    anus = ridge.points[ridge.ends[0]]
    pinholes = (ridge.clearances_mm < MIN_CLEARANCE_MM) & (
        compute_norms(ridge.points - anus) > _SHELL_MM
    )
    shell = _find_anus_shell(ridge.disconnect_nodes(np.flatnonzero(pinholes)))
    if len(shell) and air_mask.is_in_room_air(ridge.points[shell]).all():
        raise make_outside_lumen_error("anus", anus)


def _find_anus_shell(ridge: Ridge) -> Ints:
    """Return the nodes at a path distance of `END_ZONE_MM` to `END_ZONE_MM + _SHELL_MM`."""
    distances = ridge.compute_source_distances(ridge.ends[0], END_ZONE_MM + _SHELL_MM)[0]
    return np.flatnonzero(distances > END_ZONE_MM)


def find_path_error(air_mask: AirMask, ridge: Ridge, path: Ints) -> LocatedError | None:
    """Return the error for a leak, a narrow gap or a fork along `path`, or None if it is valid."""
    return (
        _find_leak(air_mask, ridge, path)
        or _find_narrow_gap(ridge, path)
        or _find_bypassed_lumen(ridge, path)
    )


def _find_leak(air_mask: AirMask, ridge: Ridge, path: Ints) -> LocatedError | None:
    points = ridge.points[path]
    outside = air_mask.is_in_room_air(points)
    from_anus, from_cecum = compute_norms(points - points[0]), compute_norms(points - points[-1])
    is_leaking = outside & (np.minimum(from_anus, from_cecum) > END_ZONE_MM)
    if not is_leaking.any():
        return None
    if outside[from_cecum < END_ZONE_MM].all():
        return make_outside_lumen_error("cecum", points[-1])
    arcs = curves.compute_arc_lengths(points)
    entry_indices = np.flatnonzero(
        np.abs(arcs - arcs[is_leaking][-1] - END_ZONE_MM / 2) < END_ZONE_MM
    )
    hole = entry_indices[ridge.clearances_mm[path[entry_indices]].argmin()]
    return LocatedError(
        "The lumen leaks into the air around the colon. Segment the lumen and close the hole, or "
        "draw the centerline.",
        points[hole],
    )


def _find_narrow_gap(ridge: Ridge, path: Ints) -> LocatedError | None:
    arcs = curves.compute_arc_lengths(ridge.points[path])
    middle = path[np.minimum(arcs, arcs[-1] - arcs) > END_ZONE_MM]
    if not (ridge.clearances_mm[middle] < MIN_CLEARANCE_MM).any():
        return None
    return LocatedError(
        "The only path to the cecum is a gap a few millimeters wide: a collapsed section, or a "
        "leak past one. Inflate the colon and scan again, or segment it across the gap.",
        ridge.points[middle[ridge.clearances_mm[middle].argmin()]],
    )


def _find_bypassed_lumen(ridge: Ridge, path: Ints) -> LocatedError | None:
    """Return an error if a wide branch longer than `MAX_SIDE_BRANCH_MM` leaves `path`."""
    clearances = ridge.clearances_mm
    narrow = clearances < _MIN_BRANCH_WIDTH_RATIO * np.median(clearances[path])
    ridge = ridge.disconnect_nodes(np.flatnonzero(narrow))
    distances, sources = ridge.compute_source_distances(path)
    arcs = curves.compute_arc_lengths(ridge.points[path])
    valve_zone = np.clip(arcs[-1] / 10, END_ZONE_MM, VALVE_ZONE_MM)
    after_anus = np.isin(sources, path[arcs > END_ZONE_MM])
    before_cecum = np.isin(sources, path[arcs < arcs[-1] - valve_zone])
    # The lumen may extend beyond either end point, but must not connect the two by a second path.
    is_candidate = after_anus & before_cecum
    first, second = ridge.edges
    is_candidate[first[after_anus[first] != after_anus[second]]] = True
    distances[~is_candidate] = 0
    if distances.max() <= MAX_SIDE_BRANCH_MM:
        return None
    fork = ridge.points[sources[distances.argmax()]]
    return LocatedError(
        "The lumen forks, so a path would skip part of it: there is a leak, or two loops have no "
        "wall between them. Segment the lumen and cut the connection, or draw the centerline.",
        fork,
    )
