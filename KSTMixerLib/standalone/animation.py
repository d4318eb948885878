"""Records the window as an animated GIF."""

from pathlib import Path

from PIL import Image
from PySide6.QtCore import QTimer
from PySide6.QtGui import QImage

from KSTMixerLib.base.files import write_atomically
from KSTMixerLib.standalone.main_window import MainWindow

_WIDTH = 960
_FRAME_INTERVAL_MS = 100
_MAX_FRAMES = 100
_PALETTE_FRAMES = 6


class Animation:
    """Captures the window for `seconds`. Beyond 10 seconds, the GIF is a time-lapse."""

    def __init__(self, window: MainWindow, seconds: float) -> None:
        self._window = window
        self._frames: list[Image.Image] = []
        self._timer = QTimer(
            window, interval=max(_FRAME_INTERVAL_MS, round(1000 * seconds / _MAX_FRAMES))
        )
        self._timer.timeout.connect(self._add_frame)
        self._timer.start()
        self._add_frame()

    def save(self, path: Path) -> None:
        self._timer.stop()
        # With one palette and no dithering, unchanged pixels are stored only once.
        palette = self._compute_shared_palette()
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in self._frames)
        with write_atomically(path) as temporary_path:
            first.save(
                temporary_path,
                "GIF",
                save_all=True,
                append_images=rest,
                duration=_FRAME_INTERVAL_MS,
                loop=0,
            )

    def _add_frame(self) -> None:
        image = self._window.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
        frame = Image.frombytes("RGBA", image.size().toTuple(), bytes(image.constBits()))
        size = (_WIDTH, _WIDTH * frame.height // frame.width)
        self._frames.append(frame.convert("RGB").resize(size, Image.Resampling.HAMMING))

    def _compute_shared_palette(self) -> Image.Image:
        samples = self._frames[:: max(1, len(self._frames) // _PALETTE_FRAMES)]
        height = samples[0].height
        montage = Image.new("RGB", (_WIDTH, height * len(samples)))
        for row, sample in enumerate(samples):
            montage.paste(sample, (0, row * height))
        # Octree keeps rare, saturated colors. One entry is reserved for transparency.
        return montage.quantize(255, Image.Quantize.FASTOCTREE)
