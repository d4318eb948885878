"""Version 1 of the model file, which holds a `ShapeModel`. docs/file-formats.md has its layout."""

from typing import Any

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.feature_encoder import FeatureEncoder, count_features, count_sensor_slots
from KSTMixerLib.model.linear_residual import LinearResidualModel, count_linear_rows
from KSTMixerLib.model.lookup import LENGTH_STEP_MM, LengthLookup, RestResponse
from KSTMixerLib.model.mixer import Architecture, Mixer
from KSTMixerLib.model.model_archive import (
    MAX_BLOCKS,
    MAX_CHANNELS,
    Archive,
    pack_archive,
    parse_list,
    parse_provenance,
    parse_value,
    serialize_provenance,
)
from KSTMixerLib.model.shape_model import Calibration, ShapeModel
from KSTMixerLib.model.windows import RATE_HZ, WINDOW_FRAMES

_SAMPLING = {"rate_hz": RATE_HZ, "window_frames": WINDOW_FRAMES, "length_step_mm": LENGTH_STEP_MM}


def serialize_shape_model(model: ShapeModel) -> bytes:
    """Return the content of a version 1 file."""
    network = model.network
    if not isinstance(network, Mixer):
        raise KSTMixerError("Only a model with a trained KST-Mixer can be saved.")
    return pack_archive(_serialize_description(model, network), _collect_arrays(model, network))


def _serialize_description(model: ShapeModel, network: Mixer) -> dict[str, Any]:
    architecture = network.architecture
    return {
        "format_version": 1,
        "sampling": _SAMPLING,
        "colon": model.colon.to_json(),
        "spacings_mm": model.spacings_mm,
        "tightest_bend": model.min_chord_ratio,
        "architecture": {
            "sensor_slots": architecture.sensor_slots,
            "markers": architecture.markers,
            "channels": architecture.channels,
            "blocks": architecture.blocks,
            "token_units": architecture.token_units,
            "channel_units": architecture.channel_units,
            "length_units": architecture.length_units,
            "head_units": architecture.head_units,
            "linear_head": architecture.linear_head,
        },
        "provenance": serialize_provenance(model.provenance),
        "lookup": {},
        "coding": {
            "relative": model.encoder.relative,
            "length_unit_mm": model.encoder.length_unit_mm,
        },
        **({} if model.linear_residual is None else {"linear_path": {}}),
        "rest_response": {},
        "calibration": _serialize_calibration(model.calibration),
        "rest_calibration": _serialize_calibration(model.rest_calibration),
    }


def _serialize_calibration(calibration: Calibration) -> dict[str, Any]:
    """Return the scalar fields. `radii_mm` is null if there are no radii, else it is an array."""
    return {
        "network_gain": calibration.network_gain,
        "linear_gain": calibration.linear_gain,
        **({"radii_mm": None} if calibration.radii_mm is None else {}),
        "error_mm": calibration.error_mm,
        "simulated": calibration.simulated,
    }


def _collect_arrays(model: ShapeModel, network: Mixer) -> dict[str, Floats]:
    arrays = {
        **{f"weights/{name}": values for name, values in network.weights.items()},
        "lookup/sensors": model.lookup.sensors,
        "lookup/directions": model.lookup.directions,
        "lookup/markers": model.lookup.markers,
        "lookup/scope_spread_mm": model.lookup.scope_spread_mm,
        "coding/origin": model.encoder.origin,
        "coding/position_axes": model.encoder.position_axes,
        "coding/direction_axes": model.encoder.direction_axes,
        "coding/marker_axes": model.encoder.marker_axes,
        "linear_path/kernels": model.linear_residual.kernels if model.linear_residual else None,
        "linear_path/stand_ins": model.linear_residual.imputation_matrices
        if model.linear_residual
        else None,
        "rest_response/reference": model.rest_response.reference,
        "rest_response/markers": model.rest_response.markers,
        "rest_response/gains": model.rest_response.gains,
        "calibration/radii_mm": model.calibration.radii_mm,
        "rest_calibration/radii_mm": model.rest_calibration.radii_mm,
    }
    return {name: values for name, values in arrays.items() if values is not None}


def parse_shape_model(description: dict[str, Any], archive: Archive) -> ShapeModel:
    """Return the model of a version 1 file, whose `model.json` is `description`."""

    def read_array(name: str, *shape: int) -> Floats:
        return archive.read_array(name, shape).astype(float)

    def parse_calibration(key: str) -> Calibration:
        stored = description[key]
        has_radii = "radii_mm" not in stored
        if stored.get("radii_mm") is not None:
            raise ValueError(f"{key}.radii_mm must be null or absent")
        return Calibration(
            network_gain=parse_value(stored["network_gain"], float),
            linear_gain=parse_value(stored["linear_gain"], float),
            radii_mm=read_array(f"{key}/radii_mm", row_count, markers) if has_radii else None,
            error_mm=None if stored["error_mm"] is None else parse_value(stored["error_mm"], float),
            simulated=parse_value(stored["simulated"], bool),
        )

    colon = Colon.from_json(description["colon"])
    spacings = parse_list(description["spacings_mm"], float)
    architecture = _parse_architecture(description["architecture"])
    length_unit_mm = parse_value(description["coding"]["length_unit_mm"], float)
    scope_spread_mm = read_array("lookup/scope_spread_mm", -1)
    row_count, sensors, markers = len(scope_spread_mm), len(spacings) + 1, len(colon.markers)
    if (
        description["sampling"] != _SAMPLING
        or (architecture.sensor_slots, architecture.markers)
        != (count_sensor_slots(sensors), markers)
        or max(architecture.blocks, len(architecture.head_units)) > MAX_BLOCKS
        or architecture.channels > MAX_CHANNELS
        or min(row_count - 1, architecture.channels, length_unit_mm, *spacings) <= 0
    ):
        raise ValueError("the sizes in model.json are inconsistent")
    linear_path = None
    if "linear_path" in description:
        features = count_features(sensors)
        linear_path = LinearResidualModel(
            kernels=read_array(
                "linear_path/kernels", count_linear_rows(row_count), features, 3 * markers
            ),
            imputation_matrices=read_array(
                "linear_path/stand_ins", count_linear_rows(row_count), features, features
            ),
        )
    shapes = architecture.weight_shapes()
    weights = {key: archive.read_array(f"weights/{key}", shape) for key, shape in shapes.items()}
    return ShapeModel(
        colon=colon,
        spacings_mm=spacings,
        min_chord_ratio=parse_value(description["tightest_bend"], float),
        lookup=LengthLookup(
            sensors=read_array("lookup/sensors", row_count, sensors, 3),
            directions=read_array("lookup/directions", row_count, sensors, 3),
            markers=read_array("lookup/markers", row_count, markers, 3),
            scope_spread_mm=scope_spread_mm,
        ),
        encoder=FeatureEncoder(
            relative=parse_value(description["coding"]["relative"], bool),
            length_unit_mm=length_unit_mm,
            origin=read_array("coding/origin", 3),
            position_axes=read_array("coding/position_axes", 3, 3),
            direction_axes=read_array("coding/direction_axes", 3, 3),
            marker_axes=read_array("coding/marker_axes", 3, 3),
        ),
        rest_response=RestResponse(
            reference=read_array("rest_response/reference", markers, 3),
            markers=read_array("rest_response/markers", row_count, markers, 3),
            gains=read_array("rest_response/gains", row_count, markers, 3),
        ),
        network=Mixer(architecture, weights),
        linear_residual=linear_path,
        calibration=parse_calibration("calibration"),
        rest_calibration=parse_calibration("rest_calibration"),
        provenance=parse_provenance(description["provenance"]),
    )


def _parse_architecture(stored: dict[str, Any]) -> Architecture:
    return Architecture(
        sensor_slots=parse_value(stored["sensor_slots"], int),
        markers=parse_value(stored["markers"], int),
        channels=parse_value(stored["channels"], int),
        blocks=parse_value(stored["blocks"], int),
        token_units=parse_value(stored["token_units"], int),
        channel_units=parse_value(stored["channel_units"], int),
        length_units=parse_list(stored["length_units"], int),
        head_units=parse_list(stored["head_units"], int),
        linear_head=parse_value(stored["linear_head"], bool),
    )
