"""The module's logic: all use cases, and its response to the scene's events."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from KSTMixerLib.base.dependencies import PYIGTL, require_dependencies
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.use_cases.colon import ColonUseCases
from KSTMixerLib.logic.use_cases.exports import ExportUseCases
from KSTMixerLib.logic.use_cases.models import ModelUseCases
from KSTMixerLib.logic.use_cases.registration import RegistrationUseCases
from KSTMixerLib.logic.use_cases.scope import ScopeUseCases
from KSTMixerLib.scene.nodes import Scene
from KSTMixerLib.scene.point_lists import show_error_position

if TYPE_CHECKING:
    from KSTMixerLib.logic.demo import Demo

_logger = logging.getLogger(__name__)


class ModuleLogic(
    ColonUseCases, ModelUseCases, ScopeUseCases, RegistrationUseCases, ExportUseCases
):
    """Everything that the panel does, as methods. Each raises KSTMixerError for invalid input."""

    def __init__(self, scene: Scene, make_output_path: Callable[[str, str], Path]) -> None:
        """`make_output_path(stem, suffix)` returns a new path for automatically saved data."""
        super().__init__(scene)
        self.error_listeners: list[Callable[[str], None]] = []
        self.is_panel_visible = False
        self.demo: Demo | None = None
        self._make_output_path = make_output_path
        self._is_scene_replaced = False
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, self._on_scene_closing),
            scene.AddObserver(scene.StartImportEvent, self._on_scene_importing),
        ]

    @property
    def has_input(self) -> bool:
        """Whether a tracker is connected or a recording is open."""
        return self.live_source is not None or self.playback is not None

    @property
    def is_demo_connected(self) -> bool:
        return self.demo is not None and self.demo.is_input_of(self.scene_state.settings)

    @property
    def is_stream_simulated(self) -> bool:
        return bool(self.demo and self.is_demo_connected and self.demo.recording.header.simulated)

    def start_demo(
        self, recording_path: Path | None = None, model_path: Path | None = None
    ) -> None:
        """Close the scene, once any files have been read, and track a run served on loopback."""
        require_dependencies("The demo", PYIGTL)
        from KSTMixerLib.logic.demo import Demo

        demo = Demo(recording_path, model_path)
        self.scene.Clear(False)
        self.demo = demo
        demo.start_session(self)

    def call_and_report(self, action: Callable[[], object]) -> None:
        """Call `action`; log a KSTMixerError, mark its position and call `error_listeners`."""
        try:
            action()
        except KSTMixerError as error:
            _logger.warning("%s", error)
            for listener in self.error_listeners:
                listener(str(error))
            if error.position is not None:
                show_error_position(self.scene, error.position, "Problem")

    def tick(self) -> None:
        if self.demo is not None:
            self.demo.server.serve_clients()
        super().tick()

    def poll_job_and_scene(self) -> None:
        """Apply a finished job's result, and refresh unless the module is idle and not shown."""
        if self.job is not None:
            self.call_and_report(self.job.poll)
        if self.is_panel_visible or self.has_input or self._is_scene_replaced:
            self._is_scene_replaced = False
            self.call_and_report(self.refresh)

    def close(self) -> None:
        while self._observers:
            self.scene.RemoveObserver(self._observers.pop())
        self._close_demo_and_save_corrections()
        self.call_and_report(super().close)

    def _on_scene_closing(self, _scene: Scene, _event: str) -> None:
        """Stop. No node may change during this event, so the next refresh restores the 3D view."""
        self._is_scene_replaced = True
        self._close_demo_and_save_corrections()
        self.call_and_report(self.stop)

    def _on_scene_importing(self, scene: Scene, event: str) -> None:
        """End the demo: desktop Slicer merges a loaded scene, whose settings replace the demo's."""
        if self.demo is not None:
            self._on_scene_closing(scene, event)

    def _close_demo_and_save_corrections(self) -> None:
        """Slicer does not count corrections as unsaved data, so it has not asked about them."""
        demo, self.demo = self.demo, None
        if demo is not None:
            demo.server.close()
        if self.playback is not None and self.playback.has_unsaved_corrections:
            path = self._make_output_path(f"{self.playback.path.stem}-corrected", ".csv")
            self.call_and_report(lambda: self.export_corrections(path))
