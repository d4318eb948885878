"""The window's File menu."""

from collections.abc import Callable
from pathlib import Path

import slicer
from PySide6.QtWidgets import QFileDialog, QMenu, QMessageBox, QWidget

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.standalone.scene_files import open_ct, open_scene, save_scene

_VOLUME_FILTER = (
    "Volumes (*.nrrd *.nhdr *.nii *.nii.gz *.mha *.mhd *.dcm *.stl *.vtp);;All files (*)"
)
_SCENE_FILTER = "Slicer scenes (*.mrb)"


class FileMenu(QMenu):
    def __init__(self, window: QWidget) -> None:
        super().__init__("&File", window)
        self._window = window
        self.addAction("Open &CT...", "Ctrl+O", self._open_ct)
        self.addAction("&Open scene...", "Ctrl+Shift+O", self._open_scene)
        self.addAction("&Save scene...", "Ctrl+S", self._save_scene)
        self.addAction("C&lose scene", "Ctrl+W", self._close_scene)
        self.addSeparator()
        self.addAction("&Quit", "Ctrl+Q", window.close)

    def _open_ct(self) -> None:
        self._run_file_action(open_ct, QFileDialog(self._window, "Open CT", "", _VOLUME_FILTER))

    def _open_scene(self) -> None:
        if confirm_discard_scene(self._window):
            self._run_file_action(
                open_scene, QFileDialog(self._window, "Open scene", "", _SCENE_FILTER)
            )

    def _save_scene(self) -> None:
        dialog = QFileDialog(self._window, "Save scene", "", _SCENE_FILTER)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("mrb")
        self._run_file_action(save_scene, dialog)

    def _close_scene(self) -> None:
        if confirm_discard_scene(self._window):
            slicer.mrmlScene.Clear(False)

    def _run_file_action(self, action: Callable[[Path], object], dialog: QFileDialog) -> None:
        try:
            if dialog.exec():
                action(Path(dialog.selectedFiles()[0]))
        except KSTMixerError as error:
            slicer.util.errorDisplay(str(error))
        finally:
            dialog.deleteLater()


def confirm_discard_scene(window: QWidget) -> bool:
    """Return True if the scene has no unsaved data, or the user agrees to discard it."""
    if not slicer.mrmlScene.GetStorableNodesModifiedSinceRead():
        return True
    buttons = QMessageBox.StandardButton
    question = "The scene has unsaved changes. Discard them?"
    choices = buttons.Discard | buttons.Cancel
    answer = QMessageBox.question(window, "KSTMixer", question, choices, buttons.Cancel)
    return answer == buttons.Discard
