"""A model's metadata and accuracy, for the command line and the panel."""

from typing import Any

import numpy as np

from KSTMixerLib.model.model_archive import serialize_provenance
from KSTMixerLib.model.pretrained.pretrained_model import Model, PretrainedModel
from KSTMixerLib.model.shape_model import ShapeModel


def get_model_metadata(model: Model) -> dict[str, Any]:
    """Return the JSON-serializable fields that `kstmixer info` shows; None where one is unknown."""
    error_mm, spacings_mm = get_held_out_error_mm(model), model.spacings_mm
    network_gain, linear_gain = _get_gains(model)
    return {
        "sensors": model.sensor_count,
        "spacings_mm": None if spacings_mm is None else [round(each, 1) for each in spacings_mm],
        "markers": len(model.colon.markers),
        "colon_length_mm": round(model.colon.length_mm, 1),
        "held_out_error_mm": error_mm and round(error_mm, 2),
        "held_out_simulated": is_calibrated_on_simulation(model),
        "network_gain": round(network_gain, 2),
        "linear_gain": round(linear_gain, 2),
        **serialize_provenance(model.provenance),
    }


def describe_accuracy(model: Model) -> str:
    """Return one sentence on the model's held-out error and the data that it comes from."""
    error_mm = get_held_out_error_mm(model)
    if isinstance(model, PretrainedModel) and model.correction is None:
        return "Pretrained on simulated runs; expect larger errors on a real phantom."
    if error_mm is None:
        radii = "it has no error radii"
        if isinstance(model, PretrainedModel):
            radii = "its error radii come from simulated runs"
        return f"No run was held out, so its error is unknown and {radii}."
    if is_calibrated_on_simulation(model):
        return f"Held-out error {error_mm:.1f} mm (simulated; expect more on a real phantom)."
    return f"Held-out error {error_mm:.1f} mm on real runs."


def get_held_out_error_mm(model: Model) -> float | None:
    """Return the mean marker error on runs held out from training; None if there were none."""
    if isinstance(model, ShapeModel):
        return model.calibration.error_mm
    return model.correction.table.error_mm if model.correction else None


def is_calibrated_on_simulation(model: Model) -> bool:
    """Return whether the model's error radii come from simulated runs."""
    if isinstance(model, ShapeModel):
        return model.calibration.simulated
    correction = model.correction
    if correction is None or correction.table.error_mm is None:
        return model.colon.traced
    return correction.simulated


def _get_gains(model: Model) -> tuple[float, float]:
    """Return the gains of the network and the linear residual; of a correction, the median."""
    if isinstance(model, ShapeModel):
        return model.calibration.network_gain, model.calibration.linear_gain
    if model.correction is None:
        return 1.0, 0.0
    return float(np.median(model.correction.table.network_gains)), 0.0
