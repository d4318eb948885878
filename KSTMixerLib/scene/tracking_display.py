"""Displays each estimate over the CT, as ordinary scene nodes."""

import math
from dataclasses import replace

import numpy as np
import slicer

from KSTMixerLib.anatomy.surface import ColonSurface, make_tube_surface
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import make_rigid_transform, normalize_vectors
from KSTMixerLib.scene import slices
from KSTMixerLib.scene.display_nodes import DisplayNodes, DisplayState
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.nodes import Node, Scene
from KSTMixerLib.scene.point_lists import NO_POINTS, Points
from KSTMixerLib.scene.three_d_view import Caption, Endoscope, reset_3d_view
from KSTMixerLib.scene.transforms import write_matrix

_TANGENT_HALF_SPAN_MM = 12.0
_POSE_STEP_MM = 0.25


class TrackingDisplay:
    """Updates the display nodes and the views.

    It observes no events: each frame checks that its nodes exist, and recreates deleted ones.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._options = DisplayOptions()
        self._targets = NO_POINTS
        self._state = DisplayState()
        self._colon: Colon | None = None
        self._surface: ColonSurface | None = None
        self._tip_poses: Floats = np.eye(4)[None]
        self._tip_to_ct: Floats = np.eye(4)
        self._nodes: DisplayNodes | None = None
        self._caption = Caption()
        self._endoscope = Endoscope()

    @property
    def tip_to_ct_node(self) -> Node | None:
        """The tip's pose on the CT, with +Z toward the cecum; unchanged while the tip is lost."""
        return None if self._nodes is None else self._nodes.tip_to_ct

    def set_colon(self, colon: Colon | None, surface: ColonSurface | None = None) -> None:
        """Show `colon` at rest, with `surface` or a tube as its wall. None removes the nodes."""
        if colon is None:
            if self._nodes is not None:
                self._nodes.remove_nodes()
            self.close()
            return
        self._colon, self._surface, self._nodes = colon, surface or make_tube_surface(colon), None
        self._tip_poses = compute_tip_poses(colon)
        self._tip_to_ct = self._tip_poses[0]
        self.draw_frame()

    def set_targets(self, targets: Points) -> None:
        self._targets = targets
        with slicer.util.RenderBlocker():
            if self._nodes is not None:
                self._nodes.set_targets(targets)
            self._update_nodes()

    def set_options(self, options: DisplayOptions) -> None:
        if options != self._options:
            self._options = options
            with slicer.util.RenderBlocker():
                self._update_nodes()
                self._apply_view_options()

    def draw_frame(
        self,
        markers: Floats | None = None,
        scope: Floats | None = None,
        tip_arc_mm: float = math.nan,
        radii_mm: Floats | None = None,
        truth: Floats | None = None,
        status_message: str | None = None,
        *,
        displacements: Floats | None = None,
    ) -> None:
        """Draw one frame, in the CT's millimeters RAS. An argument that is None or NaN is hidden.

        Args:
            markers: (M, 3) the estimated markers.
            scope: (P, 3) the scope's axis, tip first.
            tip_arc_mm: The tip's distance from the anus along the rest centerline.
            radii_mm: (M,) the error radii of `markers`.
            truth: (M, 3) the true markers.
            status_message: Why the estimate is unreliable. If set, the frame is drawn in gray.
            displacements: (K, 3) at `Colon.station_arcs_mm`; they move the centerline, the wall
                and the targets.
        """
        colon = self._colon
        if scope is not None:
            scope = scope[np.isfinite(scope).all(axis=1)]
        if truth is not None and (colon is None or truth.shape != colon.markers.shape):
            truth = None
        self._state = DisplayState(
            displacements=_get_if_finite(displacements),
            scope=scope if scope is not None and len(scope) else None,
            tip_arc_mm=tip_arc_mm,
            markers=_get_if_finite(markers),
            radii_mm=radii_mm,
            truth=truth if truth is not None and np.isfinite(truth).any() else None,
            is_unreliable=bool(status_message),
        )
        with slicer.util.RenderBlocker():  # An overdue render would show a partial update.
            self._caption.set_text(status_message or "")
            self._update_nodes()

    def reset_views(self) -> None:
        """Fit the 3D view to the colon from anterior, and center the slices on the colon."""
        if self._colon is not None and self._surface is not None:
            self._endoscope.restore_camera()
            reset_3d_view(self._surface.vertices)
            slices.fit_empty_slices(self._scene, self._surface.vertices)
            line = self._colon.centerline
            slices.center_slices(self._scene, (line.min(axis=0) + line.max(axis=0)) / 2)
            self._apply_view_options()

    def close(self) -> None:
        """Restore the 3D view's camera, and leave the nodes showing the colon at rest."""
        if self._nodes is not None and self._nodes.are_nodes_intact():
            self._nodes.draw_state(DisplayState(), replace(self._options, endoscope=False))
        self._colon = self._surface = self._nodes = None
        self._caption.set_text("")
        self._endoscope.restore_camera()

    def _update_nodes(self) -> None:
        colon, surface = self._colon, self._surface
        if colon is None or surface is None or self._scene.IsBatchProcessing():
            return
        if self._nodes is not None and not self._nodes.are_nodes_intact():
            self._nodes.remove_orphaned_nodes()
            self._nodes = None
        if self._nodes is None:
            self._nodes = DisplayNodes(self._scene, colon, surface, self._targets)
            write_matrix(self.tip_to_ct_node, self._tip_to_ct)
            slices.refresh_projections(self._scene)
            self._apply_view_options()
        self._nodes.draw_state(self._state, self._options)
        if math.isfinite(self._state.tip_arc_mm):
            fraction = min(max(self._state.tip_arc_mm / colon.length_mm, 0.0), 1.0)
            self._set_tip_pose(self._tip_poses[round(fraction * (len(self._tip_poses) - 1))])

    def _set_tip_pose(self, tip_to_ct: Floats) -> None:
        if not np.array_equal(tip_to_ct, self._tip_to_ct):
            self._tip_to_ct = tip_to_ct
            write_matrix(self.tip_to_ct_node, tip_to_ct)
            self._move_views_to_tip()

    def _apply_view_options(self) -> None:
        if self._colon is not None:
            options = self._options
            slices.show_slice_in_3d(self._scene, options.ct_in_3d and not options.endoscope)
            if not options.endoscope:
                self._endoscope.restore_camera()
            self._move_views_to_tip()

    def _move_views_to_tip(self) -> None:
        if self._options.follow_tip:
            slices.offset_slices(self._scene, self._tip_to_ct[:3, 3])
        if self._options.endoscope:
            self._endoscope.set_camera_pose(self._tip_to_ct)


def compute_tip_poses(colon: Colon) -> Floats:
    """Return tip_to_ct (N, 4, 4) at even arcs of the rest centerline, from anus to cecum.

    +Z points toward the cecum, and parallel transport minimizes the roll.
    """
    arcs = curves.compute_even_arcs(colon.length_mm, _POSE_STEP_MM)
    z = normalize_vectors(
        colon.interpolate_centerline(arcs + _TANGENT_HALF_SPAN_MM)
        - colon.interpolate_centerline(arcs - _TANGENT_HALF_SPAN_MM)
    )
    normals = curves.compute_transport_normals(colon.centerline)
    y = normalize_vectors(np.cross(z, curves.interpolate_points(normals, arcs, colon.arcs_mm)))
    rotations = np.stack([np.cross(y, z), y, z], axis=-1)
    return make_rigid_transform(rotations, colon.interpolate_centerline(arcs))


def _get_if_finite(values: Floats | None) -> Floats | None:
    return values if values is not None and np.isfinite(values).all() else None
