"""Step 3: the registration of the tracker's coordinates to the CT's."""

from slicer.i18n import tr as _

from KSTMixerLib.logic.use_cases.registration import LandmarkTouches
from KSTMixerLib.panel import preferences
from KSTMixerLib.panel.sections.section import Section, escape_mnemonics, fill_table, show_text
from KSTMixerLib.scene.point_lists import get_or_create_point_list, start_placing
from KSTMixerLib.scene.settings import Coordinates, Role, Settings

_COORDINATES = (Coordinates.UNKNOWN, Coordinates.REGISTERED, Coordinates.CT)


class RegistrationSection(Section):
    UI_NAME = "registration"

    def set_up_widgets(self) -> None:
        ui, logic = self.ui, self.logic
        self.bind_node(ui.transform, Role.REGISTRATION, logic.select_registration)
        self.bind_node(ui.landmarks, Role.LANDMARKS)
        self.bind_node(ui.stylusTip, Role.STYLUS_TIP)
        self.connect_signal(
            ui.coordinates.activated,
            lambda: logic.set_coordinates(_COORDINATES[ui.coordinates.currentIndex]),
        )
        self.connect_signal(
            ui.stylus.editingFinished,
            lambda: self.scene_state.change_settings(stylus=ui.stylus.text.strip()),
        )
        self.connect_signal(ui.markLandmarks.clicked, self._place_landmarks)
        self.connect_signal(ui.touch.clicked, self._touch_landmark)
        self.connect_signal(ui.fitScope.clicked, logic.register_scope)
        self.connect_signal(ui.refine.clicked, lambda: logic.register_scope(refine=True))
        self.connect_signal(ui.export.clicked, self._save_registration)

    def show_settings(self, settings: Settings) -> None:
        self.ui.coordinates.currentIndex = _COORDINATES.index(settings.coordinates)
        self.ui.stylus.text = settings.stylus

    def show_state(self) -> None:
        ui, state, is_connected = self.ui, self.scene_state, self.logic.live_source is not None
        touches = self.logic.get_landmark_touches()
        labels, selected_index = touches.labels, self._get_selected_index()
        ui.controls.enabled = not self.logic.is_recording
        ui.touch.enabled = is_connected and bool(labels)
        index = touches.next_index if selected_index is None else selected_index
        text = _("Touch {label}").format(label=labels[index]) if labels else _("Touch")
        ui.touch.text = escape_mnemonics(text)
        ui.fitScope.enabled = is_connected and state.model.value is not None
        ui.refine.enabled = ui.fitScope.enabled and state.registered
        ui.export.enabled = state.tracker_to_ct.value is not None
        rows = enumerate(labels)
        fill_table(ui.touches, [(label, _format_touch(touches, row)) for row, label in rows])
        quality = state.get_registration_quality()
        errors = quality.format_summary() if quality else ""
        show_text(ui.note, state.tracker_to_ct.error_message or errors)
        summary = (errors.partition(",")[0] or _("done")) if state.registered else ""
        is_ct = state.settings.coordinates is Coordinates.CT
        self.set_header_summary(_("not needed") if is_ct else summary)

    def _get_selected_index(self) -> int | None:
        row = int(self.ui.touches.currentRow())
        return row if 0 <= row < len(self.logic.get_landmark_touches().labels) else None

    def _place_landmarks(self) -> None:
        start_placing(get_or_create_point_list(self.store, Role.LANDMARKS), keep_placing=True)
        message = _("Click four or more widely spaced landmarks on the CT, then touch each.")
        self.logic.report_message(message)

    def _touch_landmark(self) -> None:
        self.logic.touch_landmark(self._get_selected_index())
        self.ui.touches.setCurrentCell(-1, -1)

    def _save_registration(self) -> None:
        path = preferences.make_output_path("TrackerToCT", ".tfm")
        caption, file_filter = _("Save the registration"), _("Transforms (*.tfm *.h5)")
        self.save_file(caption, path, file_filter, self.logic.export_registration)


def _format_touch(touches: LandmarkTouches, index: int) -> str:
    """Return the landmark's residual if there is a fit, and otherwise whether it was touched."""
    if touches.fit is not None and index < len(touches.fit.residuals_mm):
        return f"{touches.fit.residuals_mm[index]:.1f} mm"
    return _("touched") if index in touches.positions else ""
