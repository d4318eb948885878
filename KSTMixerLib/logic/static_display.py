"""The displayed nodes that estimates do not move: the rest shape, the targets and the handles."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from KSTMixerLib.anatomy.markers import MAX_WALL_DISTANCE_MM
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.logic.tracking import Tracking
from KSTMixerLib.scene.colon_nodes import show_colon_nodes
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.point_lists import Points
from KSTMixerLib.scene.settings import Role, SettingsStore
from KSTMixerLib.scene.surface_node import read_surface_node
from KSTMixerLib.scene.tracking_display import TrackingDisplay


@dataclass(frozen=True)
class TargetSelection:
    points: Points
    excluded_labels: tuple[str, ...] = ()


def select_targets(targets: Points, colon: Colon | None) -> TargetSelection:
    """Exclude targets over `MAX_WALL_DISTANCE_MM` from the wall; an untraced colon has no wall."""
    if colon is None or not colon.traced:
        return TargetSelection(targets)
    arcs, distances = curves.project_points(colon.centerline, targets.positions)
    is_near = distances - np.interp(arcs, colon.arcs_mm, colon.radii_mm) <= MAX_WALL_DISTANCE_MM
    points = Points(tuple(compress(targets.labels, is_near)), targets.positions[is_near])
    return TargetSelection(points, tuple(compress(targets.labels, ~is_near)))


class StaticDisplay:
    """Each method is called on every refresh, and changes the scene only for a new argument."""

    def __init__(self, store: SettingsStore, display: TrackingDisplay) -> None:
        self._store, self._display = store, display
        self._shown: dict[str, object] = {"colon": None}

    def invalidate_views(self) -> None:
        """Make the next calls reset the camera and the handles' visibility, for a new phantom."""
        self._shown.pop("has colon", None)
        self._shown.pop("handles", None)

    def show_colon(self, colon: Colon | None) -> None:
        if self._update_value("colon", colon):
            surface = None if colon is None else read_surface_node(self._store, colon)
            self._display.set_colon(colon, surface)
        if self._update_value("has colon", colon is not None) and colon is not None:
            self._display.reset_views()

    def show_targets(self, targets: Points, tracking: Tracking | None) -> None:
        if self._update_value("targets", (targets, tracking)):
            self._display.set_targets(targets)
            if tracking is not None:
                tracking.target_monitor.set_targets(targets.labels, targets.positions)

    def show_options(self, options: DisplayOptions) -> None:
        """Apply `options`. Without a CT volume, the slice in 3D would be a plain colored plane."""
        ct = self._store.get_node(Role.CT)
        has_volume = ct is not None and bool(ct.IsA("vtkMRMLVolumeNode"))
        self._display.set_options(replace(options, ct_in_3d=options.ct_in_3d and has_volume))

    def show_handles(self, visible: bool) -> None:
        if self._update_value("handles", visible):
            show_colon_nodes(self._store, visible)

    def _update_value(self, name: str, value: object) -> bool:
        """Store `value` under `name`, and return whether it differs from the stored one."""
        is_changed = name not in self._shown or self._shown[name] != value
        self._shown[name] = value
        return is_changed
