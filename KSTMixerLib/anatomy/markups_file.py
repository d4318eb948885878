"""Reads and writes Slicer's markups files (.mrk.json and .fcsv), in millimeters RAS."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import parse_json, require_file, require_suffix, write_text
from KSTMixerLib.geometry.transforms import LPS_SIGNS

MAX_BYTES = 50_000_000
SUFFIX = ".mrk.json"
# An identifier from which Slicer takes the format's version; nothing fetches it.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)
_TO_RAS = {"LPS": LPS_SIGNS, "RAS": np.ones(3)}
_IS_DEFINED = {"defined": True, "undefined": False, "preview": False, "missing": False}


@dataclass(frozen=True, eq=False)
class Markup:
    points: Floats
    """(P, 3): the defined control points."""
    point_values: dict[str, Floats]
    """The control point values of each measurement that has them, by lowercase name."""
    descriptions: dict[str, str]
    """The description of each measurement, by lowercase name."""


def read_markup(path: Path, kind: str) -> Markup:
    """Return the file's only markup of type `kind`, such as "Curve" or "Fiducial"."""
    require_file(path, "markups", MAX_BYTES)
    if path.suffix.lower() == ".fcsv":
        return Markup(_read_fcsv_points(path), {}, {})
    content = path.read_bytes()
    if b'"markups"' not in content and not path.name.lower().endswith(SUFFIX):
        raise KSTMixerError(
            f"{path} is not in a supported format. Save it from Slicer as {SUFFIX} or .fcsv."
        )
    return parse_json(
        content,
        lambda stored: _parse_markup(_select_markup(stored["markups"], kind, path)),
        f"{path} is damaged: it is not valid markups JSON. Save it from Slicer as {SUFFIX}.",
    )


def _select_markup(markups: list[dict[str, Any]], kind: str, path: Path) -> dict[str, Any]:
    matches = [markup for markup in markups if markup["type"] == kind]
    if len(matches) != 1:
        name = "point list" if kind == "Fiducial" else f"open {kind.lower()}"
        raise KSTMixerError(f"{path} holds {len(matches)} {name}s. Save one {name} to a file.")
    units = matches[0].get("coordinateUnits", "mm")
    if (units if isinstance(units, str) else units[0]) != "mm":
        raise KSTMixerError(f"{path} has coordinateUnits {units!r}. Save it in millimeters.")
    return matches[0]


def _read_fcsv_points(path: Path) -> Floats:
    """Return the RAS points of a markups CSV file. As in Slicer, the default system is RAS."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    match = re.search(r"^#\s*CoordinateSystem\s*=\s*(\w+)", text, re.MULTILINE | re.IGNORECASE)
    system = match[1].upper() if match else "RAS"
    system = {"0": "RAS", "1": "LPS"}.get(system, system)
    if system not in _TO_RAS:
        raise KSTMixerError(f"{path} has CoordinateSystem {system}. Save it in LPS or RAS.")
    lines = [line for line in text.splitlines() if line.strip(", \t") and line[0] != "#"]
    try:
        # Column 14 is Slicer's position status, in which 2 means defined.
        rows = [row for row in csv.reader(lines) if row[14:15] not in (["0"], ["1"], ["3"])]
        points = np.array([row[1:4] for row in rows], dtype=float).reshape(len(rows), 3)
        return np.asarray_chkfinite(points) * _TO_RAS[system]
    except (ValueError, csv.Error) as error:
        raise KSTMixerError(
            f"{path} has a row that does not begin with id,x,y,z. Save it from Slicer again."
        ) from error


def _parse_markup(markup: dict[str, Any]) -> Markup:
    controls = markup.get("controlPoints", [])
    defined_indices = [
        index
        for index, control in enumerate(controls)
        if _IS_DEFINED[control.get("positionStatus", "defined")]
    ]
    positions = np.array([controls[index]["position"] for index in defined_indices], dtype=float)
    points = (
        positions.reshape(len(defined_indices), 3) * _TO_RAS[markup.get("coordinateSystem", "LPS")]
    )
    if not np.isfinite(points).all():
        raise ValueError("a position is not a number")
    measurements = {entry["name"].lower(): entry for entry in markup.get("measurements", [])}
    point_values = {
        name: np.array(entry["controlPointValues"], dtype=float).ravel()
        for name, entry in measurements.items()
        if entry.get("controlPointValues")
    }
    descriptions = {name: entry.get("description", "") for name, entry in measurements.items()}
    return Markup(points, point_values, descriptions)


def write_curve(
    path: Path, points: Floats, labels: Sequence[str], measurements: list[dict[str, Any]]
) -> None:
    """Write an open curve through the RAS `points` (P, 3) to a .mrk.json file, in LPS."""
    require_suffix(path, SUFFIX)
    positions = np.round(points * LPS_SIGNS, 4).tolist()
    curve = {
        "type": "Curve",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": [
            {"id": str(number), "label": label, "position": position, "positionStatus": "defined"}
            for number, (label, position) in enumerate(zip(labels, positions, strict=True), 1)
        ],
        "measurements": measurements,
        "display": {"glyphScale": 1.0, "pointLabelsVisibility": True},
    }
    write_text(path, json.dumps({"@schema": _SCHEMA, "markups": [curve]}, indent=1) + "\n")
