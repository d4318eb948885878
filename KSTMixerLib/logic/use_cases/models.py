"""Use cases for models other than the pretrained network, and for optional packages."""

import importlib
from collections.abc import Callable, Sequence
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path

from slicer.i18n import tr as _

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.base.dependencies import OptionalDependency
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.jobs import Job, make_command_arguments
from KSTMixerLib.logic.session import Session
from KSTMixerLib.logic.use_cases.scope import resize_sensor_setup
from KSTMixerLib.model.model_file import load_model, save_model
from KSTMixerLib.model.pretrained.pretrained_model import PretrainedModel
from KSTMixerLib.model.scope_geometry import compute_neighbor_arcs
from KSTMixerLib.recording.sensor_setup import get_default_sensor_names
from KSTMixerLib.scene.colon_nodes import write_colon_nodes
from KSTMixerLib.scene.embedded_model import embed_model, get_embedded_model
from KSTMixerLib.scene.nodes import remove_node
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.volumes import is_in_lumen

type Paths = Sequence[Path | str]


class TrainingMethod(StrEnum):
    """What `train_model` trains."""

    CORRECTION = "correction"
    """A correction of the pretrained network for one phantom, from recordings."""
    PAPER = "paper"
    """The paper's network, from recordings."""
    PAPER_SIMULATED = "paper-simulated"
    """The paper's network, from runs simulated in the scene's colon and any recordings."""
    FINE_TUNE = "fine-tune"
    """The loaded model's correction, updated with more recordings."""

    @property
    def needs_tensorflow(self) -> bool:
        return self in (TrainingMethod.PAPER, TrainingMethod.PAPER_SIMULATED)


class ModelUseCases(Session):
    def load_model(self, path: Path | str) -> None:
        """Copy a model file into the scene and use it. It supplies the colon if there is none."""
        path = Path(path)
        model = load_model(path)
        embed_model(self.store, path.name, path.read_bytes())
        self.scene_state.refresh()
        settings, count = self.scene_state.settings, model.sensor_count
        sensors = settings.sensors
        has_default_names = sensors.names == get_default_sensor_names(len(sensors.names))
        keeps_layout = isinstance(model, PretrainedModel) and settings.scope_sensor_count > 0
        if count and count != len(sensors.names) and has_default_names and not keeps_layout:
            self.scene_state.change_settings(
                sensors=resize_sensor_setup(sensors, count),
                scope_sensor_count=0,
                scope_spacings_text="",
            )
        if self.store.get_node(Role.CENTERLINE) is None:
            ct = self.store.get_node(Role.CT)
            if ct and not is_in_lumen(model.colon.centerline, ct):
                raise KSTMixerError(
                    _(
                        "The model's colon does not lie in this CT's lumen. Click the anus and the "
                        "cecum: the same phantom in a new pose is then aligned."
                    )
                )
            write_colon_nodes(self.store, model.colon)
            self.report_message(_("The centerline is the model's own. Check that it fits the CT."))
        self.refresh()

    def unload_model(self) -> None:
        """Use the pretrained network again, and remove the model's copy from the scene."""
        if (node := self.store.get_node(Role.MODEL)) is not None:
            self.store.set_node(Role.MODEL, None)
            remove_node(node)
        self.refresh()

    def train_model(
        self,
        output_path: Path | str,
        recordings: Paths = (),
        method: TrainingMethod | str = "correction",
        python: str = "",
    ) -> Job:
        """Start a job that trains a model, writes it to `output_path` and loads it.

        Args:
            output_path: The `.kstm` file to write.
            recordings: Recordings with ground truth.
            method: A `TrainingMethod` or its value.
            python: An interpreter to use instead of Slicer's, such as one with TensorFlow.
        """
        self.refresh()
        method, output_path = TrainingMethod(method), Path(output_path).absolute()
        if not recordings and method is not TrainingMethod.PAPER_SIMULATED:
            raise KSTMixerError(_("This method needs recordings with ground truth. Choose some."))
        job, inputs = self._create_job(_("Training")), self._get_colon_and_model_key()

        def apply_result(text: str) -> None:
            if self._get_colon_and_model_key() != inputs:
                message = _(
                    "The scene's centerline or model was replaced during training, so the new "
                    "model is not in use. To use it, load {path}."
                )
                raise KSTMixerError(message.format(path=output_path))
            self.load_model(output_path)
            self.report_message(text)

        options = self._write_training_inputs(method, job.directory, bool(recordings))
        argv = ("train", *_make_absolute(recordings), *options, "-o", output_path)
        job.start(make_command_arguments(*argv), apply_result, python)
        return job

    def evaluate_methods(
        self,
        recordings: Paths,
        output_directory: Path | str,
        all_methods: bool = False,
        python: str = "",
        on_success: Callable[[Path], object] = str,
    ) -> Job:
        """Start a job that runs `kstmixer evaluate`; `on_success` receives the report's path."""
        report_path = Path(output_directory).absolute() / "report.html"

        def apply_result(_text: str) -> None:
            self.report_message(_("The report is {path}.").format(path=report_path))
            on_success(report_path)

        options = ["--methods", "all"] if all_methods else []
        argv = ("evaluate", *_make_absolute(recordings), "-o", report_path.parent, *options)
        job = self._create_job(_("Evaluating"))
        job.start(make_command_arguments(*argv), apply_result, python)
        return job

    def install_dependencies(
        self, dependencies: Sequence[OptionalDependency], on_success: Callable[[], object] = str
    ) -> Job:
        """Start a job that installs `dependencies` into Slicer's Python with pip."""

        def apply_result(_text: str) -> None:
            importlib.invalidate_caches()
            on_success()

        # Pinning the installed versions keeps pip from replacing those that Slicer was built with.
        pins = [f"{name}=={version(name)}" for name in ("numpy", "scipy")]
        requirements = [dependency.requirement for dependency in dependencies]
        names = ", ".join(dependency.package for dependency in dependencies)
        job = self._create_job(
            _("Installing {packages}").format(packages=names),
            _("Installing {packages} failed: {reason}").format(packages=names, reason="{reason}"),
        )
        arguments = ["pip", "install", "--disable-pip-version-check", *requirements, *pins]
        job.start(arguments, apply_result)
        return job

    def _get_colon_and_model_key(self) -> object:
        embedded = get_embedded_model(self.store)
        return self.store.get_node(Role.CENTERLINE), embedded and embedded.digest

    def _write_training_inputs(
        self, method: TrainingMethod, directory: Path, has_recordings: bool
    ) -> list[object]:
        """Write the files that `method` needs to `directory`; return the arguments of `train`."""
        if method is TrainingMethod.CORRECTION:
            return []
        if method is TrainingMethod.PAPER:
            return ["--preset", "paper"]
        if method is TrainingMethod.FINE_TUNE:
            if self.store.get_node(Role.MODEL) is None:
                raise KSTMixerError(_("There is no model to fine-tune. Train or load one first."))
            save_model(self.require_model(), directory / "start.kstm")
            return ["--fine-tune", directory / "start.kstm"]
        if (colon := self.scene_state.colon.get_value()) is None:
            raise KSTMixerError(_("Simulating runs needs a colon. Find its centerline first."))
        write_colon(colon, directory / "colon.mrk.json")
        layout = [] if has_recordings else self._format_layout_options()
        return [directory / "colon.mrk.json", "--preset", "paper", *layout]

    def _format_layout_options(self) -> list[str]:
        """Return the options for the stated layout, or else for that of the connected scope."""
        settings = self.scene_state.settings
        spacings_mm = self.scene_state.stated_spacings_mm.get_value()
        frames = self.live_source.get_recent_frames()[-1:] if self.live_source else []
        track = settings.sensors.track_from_frames(frames)
        if spacings_mm is None and frames and track.present.all():
            spacings_mm = tuple(compute_neighbor_arcs(track.positions[0], track.directions[0]))
        if spacings_mm:
            values = ",".join(f"{mm:.0f}" for mm in spacings_mm)
            return [f"--sensors={len(spacings_mm) + 1}", f"--spacing={values}"]
        count = settings.scope_sensor_count
        return [f"--sensors={count}"] if count else []


def _make_absolute(paths: Paths) -> list[Path]:
    return [Path(path).absolute() for path in paths]
