"""Tasks on one recording or model file: predict, convert and describe."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.logic.tasks.inputs import apply_layout, resolve_model
from KSTMixerLib.logic.tasks.scope_options import ScopeOptions
from KSTMixerLib.model.description import get_model_metadata
from KSTMixerLib.model.model_file import is_model_file
from KSTMixerLib.model.pretrained.pretrained_model import PRETRAINED_NAME
from KSTMixerLib.model.pretrained.weights import load_bundled_weights
from KSTMixerLib.navigation.adaptation import adapt_to_recording
from KSTMixerLib.navigation.estimate_file import format_summary, write_estimates
from KSTMixerLib.navigation.estimator import estimate_recording
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.recording.recording import Recording


def predict_recording(
    model: str | Path,
    recording: Path,
    output: Path,
    scope: ScopeOptions,
    *,
    centerline: Path | None = None,
    force: bool = False,
) -> str:
    """Write one estimate for each frame of `recording`; `model` is as for `resolve_model`."""
    inputs = Path(model), recording, centerline, scope.registration
    check_output_path(output, OutputKind.ESTIMATES, inputs, force=force)
    run = scope.apply_to_recording(read_recording(recording))
    adapted = resolve_model(model, read_colon(centerline) if centerline else None, run.header.colon)
    if centerline is None:
        adapted = adapt_to_recording(adapted, run.header)
    adapted = apply_layout(adapted, scope.get_spacings(len(run.header.sensors.names)))
    estimates = estimate_recording(adapted, run)
    write_estimates(estimates, adapted, output)
    return format_summary(Counter(estimates.statuses), output)


def convert_recording(recording: Path, output: Path, *, force: bool = False) -> str:
    """Write `recording` in the format that the suffix of `output` selects."""
    check_output_path(output, OutputKind.RECORDING, [recording], force=force)
    run = read_recording(recording)
    write_recording(run, output)
    return f"Wrote {len(run):,} frames to {output}."


def describe_file(
    file: str | Path, *, centerline: Path | None = None, as_json: bool = False
) -> str:
    """Return the metadata of a recording or a model, as JSON or as one line for each field."""
    metadata: dict[str, Any]
    if file == PRETRAINED_NAME and centerline is None:
        count = sum(values.size for values in load_bundled_weights().values())
        metadata = {"kind": "model", "preset": PRETRAINED_NAME, "parameters": count}
    elif centerline or is_model_file(Path(file)):
        model = resolve_model(file, read_colon(centerline) if centerline else None)
        metadata = {"kind": "model", **get_model_metadata(model)}
    else:
        metadata = {"kind": "recording", **_get_recording_metadata(read_recording(Path(file)))}
    if as_json:
        return json.dumps(metadata, indent=2)
    return "\n".join(
        f"{name.replace('_', ' '):<20} {json.dumps(value, ensure_ascii=False).strip('[]{}')}"
        for name, value in metadata.items()
    )


def _get_recording_metadata(recording: Recording) -> dict[str, Any]:
    header, times_s = recording.header, recording.times_s
    duration_s = float(times_s[-1] - times_s[0]) if len(times_s) else 0.0
    tracked_counts = (~np.isnan(recording.poses[..., 0, 3])).sum(axis=0).tolist()
    return {
        "frames": len(recording),
        "duration_s": round(duration_s, 3),
        "rate_hz": round((len(times_s) - 1) / duration_s, 2) if duration_s else None,
        "frames_by_tool": dict(zip(header.tool_names, tracked_counts, strict=True)),
        "markers": 0 if recording.markers is None else recording.markers.shape[1],
        "colon_length_mm": header.colon and round(header.colon.length_mm, 1),
        "registered": header.registered,
        "simulated": header.simulated,
        "statuses": dict(Counter(recording.statuses or ())),
        "events": [{"time_s": time_s, "text": text} for time_s, text in recording.events],
        "notes": header.notes,
    }
