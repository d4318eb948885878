"""Optional: load, train or evaluate a model other than the pretrained network."""

import zlib
from pathlib import Path

import qt
from slicer.i18n import tr as _

from KSTMixerLib.logic.use_cases.models import TrainingMethod
from KSTMixerLib.model.description import describe_accuracy
from KSTMixerLib.model.model_file import MODEL_SUFFIX
from KSTMixerLib.panel import preferences
from KSTMixerLib.panel.dependencies import run_with_report_packages, run_with_tensorflow
from KSTMixerLib.panel.sections.section import (
    RECORDING_FILTER,
    Action,
    Section,
    bind_path,
    show_text,
)
from KSTMixerLib.scene.embedded_model import get_embedded_model

_MODEL_FILTER = _("KSTMixer models (*.kstm);;All files (*)")


class ModelSection(Section):
    UI_NAME = "model"

    def set_up_widgets(self) -> None:
        ui, logic = self.ui, self.logic
        self._recordings: tuple[str, ...] = ()
        bind_path(ui.python, preferences.get_training_python(), preferences.set_training_python)
        self.connect_signal(
            ui.load.clicked,
            lambda: self.open_file(_("Load a model"), _MODEL_FILTER, logic.load_model),
        )
        self.connect_signal(ui.save.clicked, self._save_model)
        self.connect_signal(ui.unload.clicked, logic.unload_model)
        self.connect_signal(ui.chooseRecordings.clicked, self._choose_recordings)
        self.connect_signal(ui.method.activated, self.show_state)
        self.connect_signal(ui.train.clicked, self._start_training)
        self.connect_signal(ui.evaluate.clicked, self._start_evaluation)

    @property
    def _method(self) -> TrainingMethod:
        return list(TrainingMethod)[int(self.ui.method.currentIndex)]

    def clear_phantom_state(self) -> None:
        self._recordings = ()

    def show_state(self) -> None:
        ui, state, is_idle = self.ui, self.scene_state, not self.logic.is_busy
        model, embedded = state.model.value, get_embedded_model(self.store)
        simulates = self._method is TrainingMethod.PAPER_SIMULATED
        ui.train.enabled = is_idle and bool(state.colon.value if simulates else self._recordings)
        ui.evaluate.enabled = is_idle and bool(self._recordings)
        ui.save.enabled = ui.unload.enabled = embedded is not None
        count = len(self._recordings)
        ui.recordings.text = _("{count} chosen").format(count=count) if count else _("None")
        if embedded is None:
            note = _("The pretrained network is in use. It needs no training.")
        else:
            note = describe_accuracy(model) if model else state.model.error_message
        show_text(ui.note, note)
        self.set_header_summary(embedded.name if embedded else _("pretrained"))

    def _save_model(self) -> None:
        embedded = get_embedded_model(self.store)
        assert embedded is not None
        path = preferences.get_output_directory() / Path(embedded.name).name
        self.save_file(_("Save the model"), path, _MODEL_FILTER, self.logic.export_model)

    def _choose_recordings(self) -> None:
        caption, directory = _("Recordings with ground truth"), preferences.get_output_directory()
        self._recordings = tuple(
            qt.QFileDialog.getOpenFileNames(self.widget, caption, str(directory), RECORDING_FILTER)
        )

    def _run_when_installed(self, action: Action, needs_tensorflow: bool = True) -> None:
        if preferences.get_training_python():
            action()
        elif needs_tensorflow:
            run_with_tensorflow(self.logic, action)
        else:
            run_with_report_packages(self.logic, action)

    def _start_training(self) -> None:
        path = preferences.make_output_path("model", MODEL_SUFFIX)
        recordings, method = self._recordings, self._method
        if not method.needs_tensorflow:
            self.logic.train_model(path, recordings, method)
        else:
            python = preferences.get_training_python()
            self._run_when_installed(
                lambda: self.logic.train_model(path, recordings, method, python)
            )

    def _start_evaluation(self) -> None:
        # The same recordings give the same directory, so a canceled evaluation resumes.
        checksum = zlib.crc32(repr(sorted(self._recordings)).encode())
        directory = preferences.get_output_directory() / f"evaluation-{checksum:08x}"
        all_methods, python = self.ui.allMethods.checked, preferences.get_training_python()
        self._run_when_installed(
            lambda: self.logic.evaluate_methods(
                self._recordings, directory, all_methods, python, open_in_browser
            ),
            needs_tensorflow=all_methods,
        )


def open_in_browser(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
