"""The module's logic, run by Qt timers. It needs no widget."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from KSTMixerLib.logic.module_logic import ModuleLogic
from KSTMixerLib.panel import preferences

_TICK_INTERVAL_MS = 4
_REFRESH_INTERVAL_MS = 125


class KSTMixerLogic(ModuleLogic, ScriptedLoadableModuleLogic):
    """Tracking continues in other modules, which may use the tip's transform, until `close`."""

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        ModuleLogic.__init__(self, slicer.mrmlScene, preferences.make_output_path)
        self.refresh_listeners: list[Callable[[], None]] = []
        self._tick_timer = _create_timer(_TICK_INTERVAL_MS, self._on_tick_timer)
        self._refresh_timer = _create_timer(_REFRESH_INTERVAL_MS, self.update)
        self._refresh_timer.start()

    def update(self) -> None:
        """Poll the job and the scene, run the tick timer if there is input, and call listeners."""
        if self.scene.IsBatchProcessing():
            return
        self.poll_job_and_scene()
        if not self.has_input:
            self._tick_timer.stop()
        elif not self._tick_timer.active:
            self._tick_timer.start()
        for listener in self.refresh_listeners:
            listener()

    def close(self) -> None:
        self._tick_timer.stop()
        self._refresh_timer.stop()
        super().close()

    def _on_tick_timer(self) -> None:
        self.call_and_report(self.tick)


def _create_timer(interval_ms: int, callback: Callable[[], None]) -> Any:
    timer = qt.QTimer()
    timer.setInterval(interval_ms)
    timer.timeout.connect(callback)
    return timer
