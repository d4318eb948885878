"""Step 1: the CT and the colon's centerline."""

from slicer.i18n import tr as _

from KSTMixerLib.logic.use_cases.colon import END_LABELS
from KSTMixerLib.panel.sections.section import Section, show_text
from KSTMixerLib.scene import point_lists
from KSTMixerLib.scene.nodes import Node, get_nodes_by_class
from KSTMixerLib.scene.settings import Role


class ColonSection(Section):
    UI_NAME = "colon"

    def set_up_widgets(self) -> None:
        ui, logic = self.ui, self.logic
        self._pending_ends: Node | None = None
        self._volume_count = 0
        self.bind_node(ui.ct, Role.CT, logic.select_ct)
        self.bind_node(ui.centerline, Role.CENTERLINE)
        self.bind_node(ui.markers, Role.MARKERS)
        self.connect_signal(ui.clickEnds.clicked, self._place_ends)
        self.connect_signal(ui.findCenterline.clicked, logic.find_centerline)
        self.connect_signal(
            ui.spaceMarkers.clicked, lambda: logic.distribute_markers(ui.markerCount.value)
        )
        self.connect_signal(ui.clickMarkers.clicked, self._place_markers)

    def show_state(self) -> None:
        self._select_new_volume()
        ui, colon, get_node = self.ui, self.scene_state.colon.value, self.store.get_node
        end_count = len(point_lists.read_points(get_node(Role.COLON_ENDS)).labels)
        if self._pending_ends is not get_node(Role.COLON_ENDS):
            self._pending_ends = None  # The node was removed, possibly with its scene.
        if self._pending_ends and end_count >= len(END_LABELS):
            self._pending_ends = None
            self.run_action(self.logic.find_centerline)
        ui.clickEnds.enabled = get_node(Role.CT) is not None and not self.logic.is_busy
        ui.findCenterline.enabled = ui.clickEnds.enabled and end_count == len(END_LABELS)
        ui.spaceMarkers.enabled = ui.clickMarkers.enabled = bool(get_node(Role.CENTERLINE))
        note = self.scene_state.colon.error_message
        if self._pending_ends and end_count:
            note = _("In a slice view, click inside the lumen at the cecum.")
        elif self._pending_ends:
            note = _("In a slice view, click inside the lumen at the anus.")
        show_text(ui.note, note)
        summary = colon and _("{length} mm, {count} markers").format(
            length=f"{colon.length_mm:,.0f}", count=len(colon.markers)
        )
        self.set_header_summary(summary or "")

    def _select_new_volume(self) -> None:
        """Select a newly added volume as the CT, if none is selected."""
        volumes = get_nodes_by_class(self.logic.scene, "vtkMRMLScalarVolumeNode")
        if len(volumes) > self._volume_count and self.store.get_node(Role.CT) is None:
            self.logic.select_ct(volumes[-1])
        self._volume_count = len(volumes)

    def _place_ends(self) -> None:
        self._pending_ends = point_lists.get_or_create_point_list(self.store, Role.COLON_ENDS)
        point_lists.write_points(self._pending_ends, (), point_lists.NO_POINTS.positions)
        point_lists.start_placing(self._pending_ends, keep_placing=True)

    def _place_markers(self) -> None:
        markers = point_lists.create_point_list(self.store, Role.MARKERS)
        point_lists.start_placing(markers, keep_placing=True)
        self.logic.report_message(_("Click each marker, in any order. Right-click to finish."))
