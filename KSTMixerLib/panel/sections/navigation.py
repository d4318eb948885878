"""Step 4: the tracking status, the tip's position and the targets."""

import math
from dataclasses import asdict, replace

from slicer.i18n import tr as _

from KSTMixerLib.logic.tracking import Tracking
from KSTMixerLib.model.description import is_calibrated_on_simulation
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.navigation.targets import TargetReading
from KSTMixerLib.panel import colors
from KSTMixerLib.panel.plots import paint_colon_strip
from KSTMixerLib.panel.sections.section import Section, fill_table, show_text
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.point_lists import get_or_create_point_list, start_placing
from KSTMixerLib.scene.settings import Role, Settings

_UNKNOWN = "\N{EN DASH}"
_TRACKED, _LOST = "\N{BLACK CIRCLE}", "\N{WHITE CIRCLE}"


class NavigationSection(Section):
    UI_NAME = "navigation"

    def set_up_widgets(self) -> None:
        ui = self.ui
        self._check_boxes = {name: getattr(ui, f"show_{name}") for name in asdict(DisplayOptions())}
        self.bind_node(ui.targetList, Role.TARGETS)
        self.connect_signal(ui.start.clicked, self._toggle_tracking)
        self.connect_signal(
            ui.markTarget.clicked,
            lambda: start_placing(get_or_create_point_list(self.store, Role.TARGETS)),
        )
        self.connect_signal(ui.arrived.clicked, self._log_arrival)
        self.connect_signal(ui.resetViews.clicked, self._reset_views)
        for check_box in self._check_boxes.values():
            self.connect_signal(check_box.clicked, self._change_display)

    def show_settings(self, settings: Settings) -> None:
        for name, check_box in self._check_boxes.items():
            check_box.checked = getattr(settings.display, name)

    def show_state(self) -> None:
        ui, tracking, model = self.ui, self.logic.tracking, self.scene_state.model.value
        ui.start.text = _("Start") if tracking is None else _("Stop")
        ui.start.enabled = tracking is not None or model is not None
        ui.markTarget.enabled = self.scene_state.colon.value is not None
        is_simulated = model is not None and is_calibrated_on_simulation(model)
        ui.show_radii.text = _("90% radii (simulated)") if is_simulated else _("90% radii")
        ui.readings.visible = tracking is not None
        readings = [] if tracking is None else tracking.read_targets()
        ui.arrived.enabled = bool(readings) and self.logic.playback is None
        if tracking is not None:
            self._show_status(tracking)
            self._show_readings(tracking, readings)

    def _show_status(self, tracking: Tracking) -> None:
        ui, source, is_ok = self.ui, self.logic.live_source, tracking.status is Status.OK
        is_looped = is_ok and tracking.is_looped
        ui.status.text = (
            _("Tracking: the scope has looped") if is_looped else tracking.status.reason
        )
        style = colors.format_banner_style(
            colors.GOOD if is_ok and not is_looped else colors.CAUTION
        )
        if ui.status.styleSheet != style:
            ui.status.styleSheet = style
        show_text(ui.connection, source.source.state.message if source else "")
        ui.rate.text = f"{source.rate_hz:.0f} Hz" if source else _("replay")
        present = [] if tracking.newest is None else tracking.newest.track.present[-1]
        is_live = tracking.status is not Status.STALE
        ui.sensors.text = " ".join(_TRACKED if flag and is_live else _LOST for flag in present)

    def _show_readings(self, tracking: Tracking, readings: list[TargetReading]) -> None:
        ui, is_ok = self.ui, tracking.status is Status.OK
        ui.insertion.text = _format_length(tracking.insertion_mm)
        ui.tip.text = _format_tip_position(tracking)
        ui.tip.enabled = ui.insertion.enabled = ui.targets.enabled = is_ok
        paint_colon_strip(ui.strip, tracking)
        rows: list[tuple[str, ...]] = [
            (row.label, _format_length(row.distance_mm, "+"), str(row.proximity) if is_ok else "")
            for row in readings
        ]
        fill_table(ui.targets, rows)

    def _toggle_tracking(self) -> None:
        if self.logic.tracking is None:
            self.start_live_input(self.logic.start)
        elif self.confirm_close_replay():
            self.logic.stop()

    def _change_display(self) -> None:
        options = {name: check_box.checked for name, check_box in self._check_boxes.items()}
        self.scene_state.change_settings(display=DisplayOptions(**options))

    def _reset_views(self) -> None:
        options = replace(self.scene_state.settings.display, endoscope=False)
        self.scene_state.change_settings(display=options)
        self.logic.refresh()
        self.logic.display.reset_views()

    def _log_arrival(self) -> None:
        message = _("{arrival}. It is logged in the table Arrivals.")
        self.logic.report_message(message.format(arrival=self.logic.log_arrival()))


def _format_length(length_mm: float, sign: str = "") -> str:
    return _UNKNOWN if math.isnan(length_mm) else f"{length_mm:{sign},.0f} mm"


def _format_tip_position(tracking: Tracking) -> str:
    """Return the tip's segment and arc length, with its error radius if the model gives one."""
    arc_mm, radius_mm = tracking.tip_arc_mm, tracking.tip_radius_mm
    if math.isnan(arc_mm):
        return _UNKNOWN
    radius = "" if math.isnan(radius_mm) else f" \N{PLUS-MINUS SIGN} {radius_mm:.0f}"
    return f"{tracking.model.colon.get_segment_name(arc_mm)}, {arc_mm:,.0f}{radius} mm"
