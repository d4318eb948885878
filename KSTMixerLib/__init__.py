"""Live estimation of a colon's deformation from a colonoscope's tracked shape."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# The public API of docs/api.md. Each name is imported on first use, so that starting Slicer or the
# command line does not import NumPy.
_MODULE_BY_NAME = {
    "Colon": "geometry.colon",
    "Estimates": "navigation.estimates",
    "Estimator": "navigation.estimator",
    "KSTMixerError": "base.errors",
    "Recording": "recording.recording",
    "SensorSetup": "recording.sensor_setup",
    "TrackerReceiver": "tracker.receiver",
    "load_model": "model.model_file",
    "load_pretrained_model": "model.pretrained.pretrained_model",
    "predict": "navigation.estimator",
    "read_colon": "anatomy.curve_file",
    "read_recording": "recording.files",
    "save_model": "model.model_file",
    "simulate_runs": "simulation.runs",
    "train_model": "training.train",
    "write_colon": "anatomy.curve_file",
    "write_recording": "recording.files",
}
__all__ = [
    "Colon",
    "Estimates",
    "Estimator",
    "KSTMixerError",
    "Recording",
    "SensorSetup",
    "TrackerReceiver",
    "load_model",
    "load_pretrained_model",
    "predict",
    "read_colon",
    "read_recording",
    "save_model",
    "simulate_runs",
    "train_model",
    "write_colon",
    "write_recording",
]

if TYPE_CHECKING:
    from KSTMixerLib.anatomy.curve_file import read_colon, write_colon
    from KSTMixerLib.base.errors import KSTMixerError
    from KSTMixerLib.geometry.colon import Colon
    from KSTMixerLib.model.model_file import load_model, save_model
    from KSTMixerLib.model.pretrained.pretrained_model import load_pretrained_model
    from KSTMixerLib.navigation.estimates import Estimates
    from KSTMixerLib.navigation.estimator import Estimator, predict
    from KSTMixerLib.recording.files import read_recording, write_recording
    from KSTMixerLib.recording.recording import Recording
    from KSTMixerLib.recording.sensor_setup import SensorSetup
    from KSTMixerLib.simulation.runs import simulate_runs
    from KSTMixerLib.tracker.receiver import TrackerReceiver
    from KSTMixerLib.training.train import train_model
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
