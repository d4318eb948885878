"""Joins measured marker positions to a recording, as its ground truth."""

import math
from pathlib import Path

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.ground_truth import rest_markers
from KSTMixerLib.ground_truth.marker_table import MarkerTable, read_marker_table
from KSTMixerLib.ground_truth.truth import extract_streamed_table, join_truth
from KSTMixerLib.recording.files import read_recording, write_recording
from KSTMixerLib.recording.transform_file import read_transform

_MAX_LISTED_TIMES = 10


def add_ground_truth(
    recording: Path,
    markers: Path | None,
    output: Path,
    *,
    clock_offset_s: float = 0.0,
    centerline: Path | None = None,
    camera_to_ct: Path | None = None,
    fit_camera: bool = False,
    place_markers: bool = False,
    trust_table: bool = False,
    force: bool = False,
) -> str:
    """Write `recording` with the table `markers`, or else its streamed markers, to `output`."""
    inputs = recording, markers, centerline, camera_to_ct
    check_output_path(output, OutputKind.RECORDING, inputs, force=force)
    if not math.isfinite(clock_offset_s):
        raise KSTMixerError("The clock offset is not a number. Give it in seconds.")
    if fit_camera and place_markers:
        raise KSTMixerError(
            "--fit-camera needs the rest markers that --place-markers would move. Give only one."
        )
    run = read_recording(recording)
    table = read_marker_table(markers) if markers else extract_streamed_table(run)
    colon = read_colon(centerline) if centerline else run.header.colon
    if colon is None and (fit_camera or place_markers):
        raise KSTMixerError(f"{recording} holds no colon at rest. Add --centerline.")

    lines: list[str] = []
    transform = read_transform(camera_to_ct) if camera_to_ct else None
    if colon and fit_camera:
        transform, lines = _fit_camera_to_ct(table, colon)
    options = clock_offset_s, transform, trust_table
    if colon and place_markers:
        measured = join_truth(run.replace_header(colon=None), table, *options).recording
        colon = rest_markers.assign_measured_markers(colon, measured)
        lines.append(f"Placed {len(colon.markers)} rest markers where the table has them.")
    joined = join_truth(run.replace_header(colon=colon), table, *options)
    run = joined.recording
    write_recording(run, output)

    lines += joined.changes or ["Changed nothing."]
    if flagged := joined.flagged_frames:
        times = ", ".join(f"{run.times_s[index]:.2f}" for index in flagged[:_MAX_LISTED_TIMES])
        suffix = " and later" if len(flagged) > _MAX_LISTED_TIMES else ""
        lines.append(
            f"Frames flagged for a jump, and kept: {len(flagged):,}, at {times} s{suffix}."
        )
    lines.append(f"Wrote {len(run):,} frames to {output}.")
    if colon is None:
        lines.append(
            "It holds no colon at rest, which training needs. To add one, give --centerline."
        )
    return "\n".join(lines)


def _fit_camera_to_ct(table: MarkerTable, colon: Colon) -> tuple[Floats, list[str]]:
    """Return the (4, 4) camera-to-CT matrix, and the lines that report its residuals."""
    fit = rest_markers.fit_camera(table, colon)
    registration = fit.registration
    leave_one_out_mm = registration.leave_one_out_mm
    lines = [
        f"Fitted the camera at {fit.time_s:.1f} s of the table: RMS {registration.rms_mm:.2f} mm"
        + ("." if leave_one_out_mm is None else f", leave-one-out {leave_one_out_mm:.2f} mm.")
    ]
    for number, residual in zip(fit.marker_numbers, registration.residuals_mm, strict=True):
        lines.append(f"  marker {number:2d}: residual {residual:5.2f} mm")
    return registration.source_to_target, lines
