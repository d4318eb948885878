"""Use cases that write files. None replaces a recording, a registration or an unknown file."""

from pathlib import Path

from slicer.i18n import tr as _

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_writable, write_atomically
from KSTMixerLib.base.outputs import OutputExistsError, OutputKind, check_output_path
from KSTMixerLib.logic.jobs import Job, make_command_arguments
from KSTMixerLib.logic.session import Session
from KSTMixerLib.model.model_file import save_model
from KSTMixerLib.navigation.estimator import estimate_recording
from KSTMixerLib.recording.files import write_recording
from KSTMixerLib.recording.transform_file import write_transform
from KSTMixerLib.scene.embedded_model import get_embedded_model
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.sequences import check_size, export_to_sequences


class ExportUseCases(Session):
    def export_model(self, path: Path | str) -> None:
        """Write the scene's copy of the loaded model to `path`."""
        if (embedded := get_embedded_model(self.store)) is None:
            raise KSTMixerError(_("No model is loaded. The pretrained network needs no file."))
        with write_atomically(_check_export_path(path, OutputKind.MODEL)) as temporary_path:
            temporary_path.write_bytes(embedded.read_content())

    def export_registration(self, path: Path | str) -> None:
        """Write the tracker-to-CT transform to the new `.tfm` or `.h5` file `path`."""
        path = Path(path)
        if (tracker_to_ct := self.scene_state.tracker_to_ct.get_value()) is None:
            raise KSTMixerError(_("There is no registration to save. Register first."))
        require_writable(path)
        if path.exists() and path.stat().st_size:
            cause = _("{path} already exists, and may be a measurement.").format(path=path)
            raise _make_exists_error(cause)
        write_transform(tracker_to_ct, path)

    def export_corrections(self, path: Path | str) -> None:
        """Write the replayed recording, with its corrected true markers, to the new file `path`."""
        playback = self.require_playback()
        path = _check_export_path(path, OutputKind.RECORDING, playback.path)
        write_recording(playback.recording, path)
        playback.has_unsaved_corrections = False
        self.report_message(_("The corrected recording is saved as {path}.").format(path=path))

    def export_recording(self, path: Path | str) -> Job:
        """Start a job that converts the replayed recording to the format of `path`'s suffix."""
        source_path = self.require_playback().path.absolute()
        path = _check_export_path(path, OutputKind.RECORDING, source_path)
        job = self._create_job(_("Exporting"))
        job.start(make_command_arguments("convert", source_path, "-o", path), self.report_message)
        return job

    def export_estimates(self, path: Path | str) -> Job:
        """Start a job that writes the estimates of each replayed frame to the CSV file `path`."""
        source_path = self.require_playback().path.absolute()
        path = _check_export_path(path, OutputKind.ESTIMATES, source_path)
        model = self.tracking.model if self.tracking else self.require_model()
        job = self._create_job(_("Exporting"))
        save_model(model, job.directory / "model.kstm")
        argv = ("predict", job.directory / "model.kstm", source_path, "-o", path)
        job.start(make_command_arguments(*argv), self.report_message)
        return job

    def export_sequences(self) -> Node:
        """Put the replayed poses and their estimates in sequence nodes; return the browser node."""
        recording, tracking = self.require_playback().recording, self.tracking
        check_size(recording, tracking is not None)  # Before estimating, which can take a minute.
        if tracking is None:
            browser = export_to_sequences(self.scene, recording)
        else:
            estimates = estimate_recording(tracking.model, recording)
            browser = export_to_sequences(
                self.scene,
                recording,
                estimates.markers,
                colon=tracking.model.colon,
                displacements=estimates.displacements,
            )
        message = _("{name} is now in the Sequences module.")
        self.report_message(message.format(name=browser.GetName()))
        return browser


def _check_export_path(path: Path | str, kind: OutputKind, *inputs: Path) -> Path:
    """Return `path` as an absolute path, if it is new or holds a derived file of `kind`."""
    try:
        check_output_path(Path(path), kind, inputs)
    except OutputExistsError as error:
        raise _make_exists_error(error.cause) from error
    return Path(path).absolute()


def _make_exists_error(cause: str) -> KSTMixerError:
    message = _("{cause} Nothing was written. Choose another file name, or delete that file first.")
    return KSTMixerError(message.format(cause=cause))
