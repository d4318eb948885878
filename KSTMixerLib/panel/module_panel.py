"""The module's panel: its sections, the next step, the job's progress and the message banner."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from KSTMixerLib.base.resources import get_resource_path
from KSTMixerLib.panel import colors
from KSTMixerLib.panel.dependencies import run_with_openigtlink
from KSTMixerLib.panel.next_step import Stage, get_next_step
from KSTMixerLib.panel.sections.colon import ColonSection
from KSTMixerLib.panel.sections.model import ModelSection
from KSTMixerLib.panel.sections.navigation import NavigationSection
from KSTMixerLib.panel.sections.recording import RecordingSection
from KSTMixerLib.panel.sections.registration import RegistrationSection
from KSTMixerLib.panel.sections.section import Section, show_text
from KSTMixerLib.panel.sections.tracker import TrackerSection
from KSTMixerLib.panel.sections.truth import TruthSection
from KSTMixerLib.panel.slicer_logic import KSTMixerLogic
from KSTMixerLib.scene.nodes import has_user_data

_STATUS_TIMEOUT_MS = 20_000


class ModulePanel:
    def __init__(self, layout: Any, logic: KSTMixerLogic) -> None:
        self.logic = self.session = logic
        self.widget = slicer.util.loadUI(str(get_resource_path("UI", "panel.ui")))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.colon = ColonSection(logic, self.run_action)
        self.tracker = TrackerSection(logic, self.run_action)
        self.registration = RegistrationSection(logic, self.run_action)
        self.navigation = NavigationSection(logic, self.run_action)
        self.recording = RecordingSection(logic, self.run_action)
        self.model = ModelSection(logic, self.run_action)
        self.truth = TruthSection(logic, self.run_action)
        self._sections: list[Section] = [self.colon, self.tracker, self.registration]
        self._sections += [self.navigation, self.recording, self.model, self.truth]
        for section in self._sections:
            self.ui.sections.layout().addWidget(section.widget)
        layout.addWidget(self.widget)

        self._stage: Stage | None = None
        self.ui.demo.clicked.connect(self._on_demo_clicked)
        self.ui.cancel.clicked.connect(self._on_cancel_clicked)
        logic.message_listeners.append(self.show_message)
        logic.error_listeners.append(lambda text: self.show_message(text, colors.ERROR))
        logic.refresh_listeners.append(self._refresh_widgets)
        self.show_message("")

    def enter(self) -> None:
        self.logic.is_panel_visible = True
        self.logic.update()

    def exit(self) -> None:
        self.logic.is_panel_visible = False

    def start_demo(
        self, recording_path: Path | None = None, model_path: Path | None = None
    ) -> None:
        """Start the demo, and show it without waiting for the next refresh."""
        self.logic.start_demo(recording_path, model_path)
        self.logic.update()

    def run_action(self, action: Callable[[], object]) -> None:
        """Call `action`, show any KSTMixerError in the message banner, then refresh the panel."""
        self.show_message("")
        self.logic.call_and_report(action)
        self.logic.update()

    def show_message(self, text: str, color: str = colors.NOTICE) -> None:
        """Show `text` in the banner, and in the status bar, which does not scroll out of view."""
        if text or self.ui.message.text:
            slicer.util.showStatusMessage(" ".join(text.split()), _STATUS_TIMEOUT_MS)
        self.ui.message.styleSheet = colors.format_banner_style(color)
        show_text(self.ui.message, text)

    def _refresh_widgets(self) -> None:
        if self.logic.is_panel_visible:
            self._show_next_step()
            self._show_job()
            for section in self._sections:
                self.logic.call_and_report(section.refresh)

    def _show_next_step(self) -> None:
        """Show the advice. When the stage changes, expand its section and collapse the others."""
        stage, advice = get_next_step(self.logic)
        self.ui.advice.text = self.logic.scene_state.stored_settings.error_message or advice
        self.ui.demo.text = _("End the demo") if self.logic.demo else _("Try the demo")
        if stage is self._stage:
            return
        self._stage = stage
        self.colon.ui.section.collapsed = stage is not Stage.COLON
        self.tracker.ui.section.collapsed = stage is not Stage.TRACKER
        if stage is not Stage.READY:  # A new registration's residuals stay visible.
            self.registration.ui.section.collapsed = stage is not Stage.REGISTRATION
        if stage is Stage.MODEL:
            self.model.ui.section.collapsed = False

    def _show_job(self) -> None:
        ui, job = self.ui, self.logic.job
        ui.job.visible = self.logic.is_busy
        if job is not None and job.is_running:
            ui.jobTitle.text = job.step or job.title
            ui.progress.maximum = 0 if job.fraction is None else 100
            ui.progress.value = round(100 * (job.fraction or 0))

    def _on_demo_clicked(self) -> None:
        self.run_action(self._toggle_demo)

    def _on_cancel_clicked(self) -> None:
        self.run_action(self.logic.cancel_job)

    def _toggle_demo(self) -> None:
        logic = self.logic
        question = _("This closes the current scene, and its unsaved changes are lost. Continue?")
        if has_user_data(logic.scene) and not slicer.util.confirmOkCancelDisplay(question):
            return
        if logic.demo is not None:
            logic.scene.Clear(False)
        else:
            run_with_openigtlink(logic, logic.start_demo)
