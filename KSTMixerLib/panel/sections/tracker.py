"""Step 2: the connection, the scope's layout, and which tools are its sensors."""

from itertools import zip_longest

import numpy as np
from slicer.i18n import tr as _

from KSTMixerLib.logic.live_source import BufferedFrameSource
from KSTMixerLib.logic.scene_state import parse_spacings
from KSTMixerLib.model.scope_geometry import compute_neighbor_arcs
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.panel.sections.section import Section, fill_table, show_text
from KSTMixerLib.recording.scope_layout import SCOPE_PRESETS
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.scene.settings import InputKind, Settings

_INPUT_KINDS = (InputKind.CONNECT, InputKind.LISTEN, InputKind.SCENE)
_MAX_SPACING_DEVIATION = 0.1
_MEASURED_INDEX, _CUSTOM_INDEX = 0, len(SCOPE_PRESETS) + 1
"""The items of the scope combo box before and after those of `SCOPE_PRESETS`."""


class TrackerSection(Section):
    UI_NAME = "tracker"

    def set_up_widgets(self) -> None:
        ui = self.ui
        self.connect_signal(ui.scope.activated, self._select_scope)
        self.connect_signal(ui.sensorCount.editingFinished, self._change_sensor_count)
        self.connect_signal(ui.spacing.editingFinished, self._change_spacings)
        for signal in (ui.input.activated, ui.host.editingFinished, ui.port.editingFinished):
            self.connect_signal(signal, self._change_connection)
        self.connect_signal(ui.connectButton.clicked, self._toggle_connection)
        for field in (ui.names, ui.reference, ui.tipOffset):
            self.connect_signal(field.editingFinished, self._change_sensors)
        self.connect_signal(ui.detect.clicked, self.logic.detect_sensors)
        self.connect_signal(ui.reverse.clicked, self.logic.reverse_sensors)

    @property
    def _sensors(self) -> SensorSetup:
        return self.scene_state.settings.sensors

    def show_settings(self, settings: Settings) -> None:
        ui, sensors = self.ui, settings.sensors
        ui.input.currentIndex = _INPUT_KINDS.index(settings.input_kind)
        ui.host.text, ui.port.value = settings.host, settings.port
        ui.names.text, ui.reference.text = ", ".join(sensors.names), sensors.reference or ""
        ui.tipOffset.value = sensors.tip_offset_mm
        ui.sensorCount.value = len(sensors.names) if settings.scope_sensor_count else 0
        ui.spacing.text = settings.scope_spacings_text
        presets = [preset.spacings_mm for preset in SCOPE_PRESETS.values()]
        spacings_mm = self.scene_state.stated_spacings_mm.value
        if not (settings.scope_sensor_count or settings.scope_spacings_text):
            ui.scope.currentIndex = _MEASURED_INDEX
        elif spacings_mm is not None and spacings_mm in presets:
            ui.scope.currentIndex = presets.index(spacings_mm) + 1
        else:
            ui.scope.currentIndex = _CUSTOM_INDEX

    def show_state(self) -> None:
        ui, source, is_editable = self.ui, self.logic.live_source, not self.logic.is_recording
        uses_network = self.scene_state.settings.input_kind is not InputKind.SCENE
        has_fixed_layout = isinstance(self.scene_state.trained_model.value, ShapeModel)
        ui.input.enabled = ui.setup.enabled = is_editable
        ui.host.enabled = ui.port.enabled = uses_network and is_editable
        for widget in (ui.scope, ui.sensorCount, ui.spacing):
            widget.enabled = is_editable and not has_fixed_layout
        ui.connectButton.text = _("Disconnect") if source else _("Connect")
        ui.detect.enabled = source is not None
        state = source and source.source.state
        summary = _("connected") if state and state.connected else _("not connected")
        self.set_header_summary(summary if state else "")
        if ui.section.collapsed:
            return
        layout_note = self.scene_state.stated_spacings_mm.error_message
        if has_fixed_layout:
            layout_note = _("The loaded model sets the layout. Unload it to use another scope.")
        show_text(ui.layoutNote, layout_note)
        show_text(ui.note, state.message if state else "")
        received_names = source.received_names if source else ()
        names = ", ".join(name for name in received_names if name not in self._sensors.tool_names)
        show_text(ui.otherNames, _("Also received: {names}").format(names=names) if names else "")
        fill_table(ui.sensors, self._format_sensor_rows(source) if source else [])

    def _format_sensor_rows(self, source: BufferedFrameSource) -> list[tuple[str, ...]]:
        frames = source.get_recent_frames()[-1:]
        states = dict.fromkeys(source.received_names, _("lost"))
        states |= dict.fromkeys(frames[0].poses if frames else (), _("tracked"))
        track, model = self._sensors.track_from_frames(frames), self.scene_state.trained_model.value
        measured = compute_neighbor_arcs(track.positions, track.directions).ravel()
        expected = self.scene_state.spacings_mm or (model and model.spacings_mm) or ()
        names = self._sensors.tool_names
        rows = zip_longest(names, measured, expected[: len(measured)], fillvalue=np.nan)
        return [
            (str(name), states.get(str(name), _("never seen")), _format_spacing(*map(float, mm)))
            for name, *mm in rows
        ]

    def _select_scope(self) -> None:
        index = self.ui.scope.currentIndex
        if index == _MEASURED_INDEX:
            self.logic.set_scope_layout()
        elif index != _CUSTOM_INDEX:
            self.logic.set_scope_preset(list(SCOPE_PRESETS)[index - 1])
        else:
            self.ui.setup.collapsed = False

    def _change_sensor_count(self) -> None:
        """Set the count, and discard a list of spacings that is for another count."""
        count, spacings_mm = self.ui.sensorCount.value, parse_spacings(self.ui.spacing.text) or ()
        self.logic.set_scope_layout(
            count, spacings_mm if len(spacings_mm) in (1, count - 1) else ()
        )

    def _change_spacings(self) -> None:
        """Set the spacings; a list of several also sets the count."""
        spacings_mm = parse_spacings(self.ui.spacing.text) or ()
        count = 0 if len(spacings_mm) > 1 else self.ui.sensorCount.value
        self.logic.set_scope_layout(count, spacings_mm)

    def _change_connection(self) -> None:
        ui = self.ui
        kind = _INPUT_KINDS[ui.input.currentIndex]
        self.logic.set_connection(ui.host.text.strip(), ui.port.value, kind)

    def _toggle_connection(self) -> None:
        if self.logic.live_source is not None:
            self.logic.stop()
        else:
            self._change_connection()
            self.start_live_input(self.logic.connect)

    def _change_sensors(self) -> None:
        names = tuple(name.strip() for name in self.ui.names.text.split(",") if name.strip())
        flipped = tuple(name for name in self._sensors.flipped if name in names)
        reference = self.ui.reference.text.strip() or None
        self.logic.set_sensors(SensorSetup(names, flipped, self.ui.tipOffset.value, reference))


def _format_spacing(measured_mm: float, expected_mm: float) -> str:
    """Return the table cell for one spacing; a deviation suggests that metal distorts the field."""
    if np.isnan(measured_mm) or np.isnan(expected_mm):
        return "" if np.isnan(measured_mm) else f"{measured_mm:.0f} mm"
    text = _("{measured} of {expected} mm")
    if abs(measured_mm / expected_mm - 1) > _MAX_SPACING_DEVIATION:
        text = _("{measured} of {expected} mm: distorted?")
    return text.format(measured=f"{measured_mm:.0f}", expected=f"{expected_mm:.0f}")
