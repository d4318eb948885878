"""The results as JSON and CSV.

Users' programs read the keys that are written out here. They do not follow renamed fields.
"""

import csv
import io
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from KSTMixerLib.evaluation.results import MethodResult, Results
from KSTMixerLib.evaluation.scores import Metrics, Score
from KSTMixerLib.recording.escaping import encode_cell

FORMAT_VERSION = 1
_DECIMALS = 4


def format_results_json(results: Results) -> str:
    content = {
        "format_version": FORMAT_VERSION,
        "simulated": results.simulated,
        "seeds": results.seeds,
        "runs": [
            {"number": run.number, "name": run.name, "frames": run.frames}
            | {"simulated": run.simulated, "scored": run.scored, "sha256": run.sha256}
            for run in results.runs
        ],
        "methods": {name: _serialize_method(method) for name, method in results.methods.items()},
        "motionless_rest_shape": _serialize_score(results.motionless_rest_shape),
        "paired_p": results.paired_p,
        "published": [
            {"label": published.label, "med_mm": published.med_mm}
            | {"sd_mm": published.sd_mm, "estimate_ms": published.estimate_ms}
            for published in results.published
        ],
        "length_edges_mm": results.length_edges_mm,
        "examples": [
            {"percentile": example.percentile, "run_number": example.run_number}
            | {"frame": example.frame, "med_mm": example.med_mm, "scope": example.scope}
            | {"truth": example.truth, "estimate": example.estimate}
            for example in results.examples
        ],
        "versions": results.versions,
        "machine": results.machine,
    }
    return json.dumps(_convert_to_json(content), indent=1, allow_nan=False) + "\n"


def format_summary_csv(results: Results) -> str:
    return _format_csv(
        [
            {"protocol": protocol, "method": method, "simulated": results.simulated}
            | {"frames": score.frames, "med_mm": score.overall.med_mm, "sd_mm": score.sd_mm}
            | _serialize_metrics(score.overall)
            for protocol, method, _, score in _list_scores(results)
        ]
    )


def format_folds_csv(results: Results) -> str:
    return _format_csv(
        [
            {"protocol": protocol, "method": method, "seed": seed, "run_number": run.number}
            | {"run": run.name, "simulated": run.simulated}
            | _serialize_metrics(metrics)
            for protocol, method, seeds, score in _list_scores(results)
            for seed, by_run in zip(seeds, score.folds, strict=True)
            for run, metrics in zip(results.scored_runs, by_run, strict=True)
        ]
    )


def _serialize_method(method: MethodResult) -> dict[str, Any]:
    return {
        "label": method.label,
        "recipe": method.recipe,
        "seeds": method.seeds,
        "paper": _serialize_score(method.paper),
        "rest_known": _serialize_score(method.rest_known),
        "replay_med_mm": method.replay_med_mm,
        "training_s": method.training_s,
        "estimate_ms": method.estimate_ms,
    }


def _serialize_score(score: Score) -> dict[str, Any]:
    return {
        "overall": _serialize_metrics(score.overall),
        "sd_mm": score.sd_mm,
        "frames": score.frames,
        "med_by_run_mm": score.med_by_run_mm,
        "med_by_seed_mm": score.med_by_seed_mm,
        "med_by_marker_mm": score.med_by_marker_mm,
        "med_by_length_mm": score.med_by_length_mm,
        "folds": [[_serialize_metrics(metrics) for metrics in by_run] for by_run in score.folds],
    }


def _serialize_metrics(metrics: Metrics) -> dict[str, Any]:
    return {
        "med_mm": metrics.med_mm,
        "p95_mm": metrics.p95_mm,
        "radius_coverage": metrics.radius_coverage,
        "ok_share": metrics.ok_fraction,
        "tip_polyline_mean_mm": metrics.tip_polyline_mean_mm,
        "tip_polyline_p95_mm": metrics.tip_polyline_p95_mm,
        "tip_centerline_mean_mm": metrics.tip_centerline_mean_mm,
        "tip_centerline_p95_mm": metrics.tip_centerline_p95_mm,
    }


def _list_scores(results: Results) -> list[tuple[str, str, Sequence[int | None], Score]]:
    methods = results.methods.items()
    return [
        *(("paper", name, method.seeds, method.paper) for name, method in methods),
        *(("rest_known", name, method.seeds, method.rest_known) for name, method in methods),
        ("rest_known", "motionless_rest_shape", [None], results.motionless_rest_shape),
    ]


def _format_csv(rows: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(map(_format_cell, row.values()) for row in rows)])
    return text.getvalue()


def _format_cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else round(value, _DECIMALS)
    return encode_cell([value]) if isinstance(value, str) else value


def _convert_to_json(value: Any) -> Any:
    """Return `value` with arrays as lists and NaN as None."""
    if isinstance(value, dict):
        return {key: _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _convert_to_json(value.round(_DECIMALS).tolist())
    if isinstance(value, list):
        return [_convert_to_json(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
