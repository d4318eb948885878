"""Runs the window's event loop, and counts rendered frames."""

import signal
import time
from dataclasses import dataclass

from PySide6.QtCore import QEventLoop, QTimer

from KSTMixerLib.standalone.main_window import MainWindow

_POLL_INTERVAL_MS = 50


@dataclass(frozen=True)
class RenderStatistics:
    frames: int
    """The number of renders of the 3D view."""
    seconds: float

    @property
    def frames_per_second(self) -> float:
        return self.frames / self.seconds


def run_window(window: MainWindow, seconds: float | None) -> RenderStatistics:
    """Run the event loop until `seconds` have elapsed, `window` is closed or SIGINT arrives."""
    loop = QEventLoop()
    interrupts: list[int] = []  # Polled, because quit() before exec() has no effect.
    started_s, initial_frame_count = time.perf_counter(), window.views.three_d.rendered_frame_count

    def quit_if_finished() -> None:
        elapsed_s = time.perf_counter() - started_s
        if interrupts or not window.isVisible() or (seconds is not None and elapsed_s >= seconds):
            loop.quit()

    # Python handles SIGINT only while Python code runs, which this timer also ensures.
    timer = QTimer(loop, interval=_POLL_INTERVAL_MS)
    timer.timeout.connect(quit_if_finished)
    timer.start()
    previous_handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    loop.exec()
    signal.signal(signal.SIGINT, previous_handler)
    timer.stop()
    frames = window.views.three_d.rendered_frame_count - initial_frame_count
    return RenderStatistics(frames, time.perf_counter() - started_s)
