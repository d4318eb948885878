"""Version 2 of the model file, which holds a `PretrainedModel` with its network's weights."""

from typing import Any

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.lookup import LENGTH_STEP_MM, RestResponse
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
from KSTMixerLib.model.pretrained.correction import CorrectionTable, PhantomCorrection
from KSTMixerLib.model.pretrained.network import StationArchitecture
from KSTMixerLib.model.pretrained.pretrained_model import PretrainedModel


def serialize_pretrained_model(model: PretrainedModel) -> bytes:
    """Return the content of a version 2 file."""
    channels, hidden_units = model.weights["mlp_out0.kernel"].shape
    blocks = sum(name.startswith("mlp_out") for name in model.weights)
    description: dict[str, Any] = {
        "format_version": 2,
        "colon": model.colon.to_json(),
        "spacings_mm": model.spacings_mm,
        "architecture": {"channels": channels, "hidden_units": hidden_units, "blocks": blocks},
        "provenance": serialize_provenance(model.provenance),
        "correction": None,
    }
    arrays = {f"weights/{name}": model.weights[name] for name in sorted(model.weights)}
    if (correction := model.correction) is not None:
        description["correction"] = {
            "length_step_mm": LENGTH_STEP_MM,
            "simulated": correction.simulated,
            "table_error_mm": correction.table.error_mm,
            "rest_table_error_mm": correction.rest_table.error_mm,
        }
        arrays |= _collect_arrays("table", correction.table)
        arrays |= _collect_arrays("rest_table", correction.rest_table)
    return pack_archive(description, arrays)


def parse_pretrained_model(description: dict[str, Any], archive: Archive) -> PretrainedModel:
    """Return the model of a version 2 file, whose `model.json` is `description`."""
    colon, spacings = Colon.from_json(description["colon"]), description["spacings_mm"]
    spacings_mm = None if spacings is None else parse_list(spacings, float)
    channels, hidden_units, blocks = (
        parse_value(description["architecture"][key], int)
        for key in ("channels", "hidden_units", "blocks")
    )
    if not (0 < blocks <= MAX_BLOCKS and 0 < channels <= MAX_CHANNELS and all(spacings_mm or ())):
        raise ValueError("a size or spacing in model.json is out of range")
    shapes = StationArchitecture(channels, hidden_units, blocks).get_weight_shapes()
    weights = {name: archive.read_array(f"weights/{name}", shape) for name, shape in shapes.items()}
    correction = None
    if (stored := description["correction"]) is not None:
        if stored["length_step_mm"] != LENGTH_STEP_MM:
            raise ValueError(f"length_step_mm must be {LENGTH_STEP_MM}")
        correction = PhantomCorrection(
            table=_parse_table("table", stored, archive, len(colon.markers)),
            rest_table=_parse_table("rest_table", stored, archive, len(colon.markers)),
            simulated=parse_value(stored["simulated"], bool),
        )
    provenance = parse_provenance(description["provenance"])
    return PretrainedModel(colon, spacings_mm, weights, correction, provenance)


def _collect_arrays(key: str, table: CorrectionTable) -> dict[str, Floats]:
    return {
        f"{key}/reference": table.response.reference,
        f"{key}/markers": table.response.markers,
        f"{key}/rest_gains": table.response.gains,
        f"{key}/network_gains": table.network_gains,
        f"{key}/radius_scales": table.radius_scales,
    }


def _parse_table(
    key: str, stored: dict[str, Any], archive: Archive, marker_count: int
) -> CorrectionTable:
    def read_array(name: str, *shape: int) -> Floats:
        return archive.read_array(f"{key}/{name}", shape).astype(float)

    scales, error_mm = read_array("radius_scales", -1, marker_count), stored[f"{key}_error_mm"]
    if len(scales) < 2 or scales.min() < 0:
        raise ValueError(f"{key}/radius_scales needs 2 or more rows, and no negative value")
    return CorrectionTable(
        response=RestResponse(
            reference=read_array("reference", marker_count, 3),
            markers=read_array("markers", *scales.shape, 3),
            gains=read_array("rest_gains", *scales.shape, 3),
        ),
        network_gains=read_array("network_gains", *scales.shape),
        radius_scales=scales,
        error_mm=None if error_mm is None else parse_value(error_mm, float),
    )
