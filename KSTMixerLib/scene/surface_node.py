"""The colon's wall at rest, stored as a hidden model node so that it is saved with the scene."""

from dataclasses import replace

from KSTMixerLib.anatomy.surface import ColonSurface
from KSTMixerLib.anatomy.surface_file import convert_from_poly_data, convert_to_poly_data
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.scene.attached_points import (
    detach_points,
    read_world_positions,
    synchronize_points,
)
from KSTMixerLib.scene.settings import Role, SettingsStore

_RADIUS_TOLERANCE_MM = 10.0


def write_surface_node(store: SettingsStore, surface: ColonSurface) -> None:
    """Store `surface`, which is in world coordinates, as the colon's wall."""
    node = store.get_output_node(Role.SURFACE, "vtkMRMLModelNode", "Colon wall at rest")
    node.SetAndObserveTransformNodeID(None)
    node.SetAndObservePolyData(convert_to_poly_data(surface))
    node.CreateDefaultDisplayNodes()
    node.SetDisplayVisibility(False)
    store.set_node(Role.SURFACE, node)
    detach_points(node)


def read_surface_node(store: SettingsStore, colon: Colon) -> ColonSurface | None:
    """Return the wall in world coordinates, or None unless one surrounds `colon`'s centerline.

    The wall is first moved with the centerline's curve, if that was transformed without it.
    """
    node, curve = store.get_node(Role.SURFACE), store.get_node(Role.CENTERLINE)
    surface = node and convert_from_poly_data(node.GetPolyData())
    if not surface or (curve is not None and not synchronize_points(node, curve)):
        return None
    vertices = read_world_positions(node)
    distances_mm = compute_norms(vertices - colon.interpolate_centerline(surface.arcs_mm))
    if distances_mm.mean() > colon.radii_mm.mean() + _RADIUS_TOLERANCE_MM:
        return None
    return replace(surface, vertices=vertices)
