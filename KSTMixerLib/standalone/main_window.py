"""The window: a module's panel on the left, the views on the right."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import (
    QApplication,
    QMainWindow,
    QScrollArea,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import write_atomically
from KSTMixerLib.standalone.desktop.strict_qt import wrap_value
from KSTMixerLib.standalone.file_menu import FileMenu, confirm_discard_scene
from KSTMixerLib.standalone.views.view_layout import ViewLayout

_WIDTH, _HEIGHT, _PANEL_WIDTH = 1440, 860, 420


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        # slicer.util.mainWindow() finds the window by this name.
        super().__init__(objectName="qSlicerMainWindow", windowTitle="KSTMixer")
        self.asks_before_closing = False
        self.views = ViewLayout()
        self._panel_area = QScrollArea(widgetResizable=True, frameShape=QScrollArea.Shape.NoFrame)
        splitter = QSplitter(Qt.Orientation.Horizontal)
        splitter.addWidget(self._panel_area)
        splitter.addWidget(self.views)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([_PANEL_WIDTH, _WIDTH - _PANEL_WIDTH])
        self.setCentralWidget(splitter)
        self.menuBar().addMenu(FileMenu(self))
        self.statusBar()  # Created now, so that the first message does not resize the views.
        self.resize(_WIDTH, _HEIGHT)

    def replace_panel(self, panel: QWidget | None = None) -> Any:
        """Show `panel` or a new widget, and return it as a `qt` widget with a layout."""
        panel = panel or QWidget()
        QVBoxLayout(panel).setContentsMargins(4, 4, 4, 4)
        self._panel_area.setWidget(panel)
        return wrap_value(panel)

    def grab_image(self) -> QImage:
        QApplication.processEvents()
        self.views.draw_dirty_views()
        return self.grab().toImage()

    def save_screenshot(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            if not self.grab_image().save(str(temporary_path)):
                raise KSTMixerError(
                    f"Cannot write {path}. Choose a .png file in a writable directory."
                )

    def closeEvent(self, event: Any) -> None:
        event.setAccepted(not self.asks_before_closing or confirm_discard_scene(self))
