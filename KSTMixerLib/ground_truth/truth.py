"""Joining of measured markers to a recording, as its ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.ground_truth import plausibility
from KSTMixerLib.ground_truth.clock_alignment import check_clock
from KSTMixerLib.ground_truth.jumps import flag_jumps
from KSTMixerLib.ground_truth.live_truth import count_streamed_markers, extract_frame_markers
from KSTMixerLib.ground_truth.marker_table import MarkerTable, resample_markers
from KSTMixerLib.ground_truth.placeholders import remove_placeholders
from KSTMixerLib.ground_truth.rest_alignment import check_rest_alignment
from KSTMixerLib.ground_truth.scope_alignment import check_scope_alignment
from KSTMixerLib.ground_truth.scope_offsets import sample_scope
from KSTMixerLib.ground_truth.swaps import Swap, correct_swaps
from KSTMixerLib.recording.recording import Recording


@dataclass(frozen=True, eq=False)
class JoinedTruth:
    recording: Recording
    changes: list[str]
    """One message for each correction, replacement or gap."""
    flagged_frames: tuple[int, ...]
    """Indices of the frames in which a marker jumps. They are kept as measured."""


def join_truth(
    recording: Recording,
    table: MarkerTable,
    clock_offset_s: float = 0.0,
    camera_to_ct: Floats | None = None,
    trust_table: bool = False,
) -> JoinedTruth:
    """Return `recording` with the markers of `table`, or raise if they do not belong to it.

    `clock_offset_s` is added to the table's times to give the recording's. `trust_table` skips the
    statistical checks of the table's pose and clock.
    """
    table, changes = remove_placeholders(table)
    colon = recording.header.colon
    if colon is not None:
        plausibility.check_marker_count(table, colon)
    plausibility.check_units(table, colon)
    plausibility.check_time_units(table, recording)
    positions, swaps = correct_swaps(table.positions)
    if camera_to_ct is not None:
        positions = transform_points(camera_to_ct, positions)
    on_recording_clock = MarkerTable(table.times_s + clock_offset_s, positions)
    markers = resample_markers(on_recording_clock, recording.times_s)
    if np.isnan(markers).all():
        raise _make_overlap_error(recording, table, clock_offset_s)
    _check_alignment(recording, MarkerTable(table.times_s, positions), clock_offset_s, trust_table)

    changes += [_describe_swap(swap, table.times_s) for swap in swaps]
    changes += _describe_gaps_and_replacement(recording, markers)
    flagged = np.flatnonzero(flag_jumps(recording.times_s, markers).any(axis=1))
    return JoinedTruth(replace(recording, markers=markers), changes, tuple(flagged.tolist()))


def extract_streamed_table(recording: Recording) -> MarkerTable:
    """Return the markers that were recorded as tools, in the frames that have any."""
    count = count_streamed_markers(recording.header.tool_names)
    positions = extract_frame_markers(list(recording.frames()), count)
    has_markers = ~np.isnan(positions).all(axis=(1, 2))
    if not has_markers.any():
        raise KSTMixerError(
            f"{recording.name} has no streamed markers, such as Marker01. Give a marker table."
        )
    return MarkerTable(recording.times_s[has_markers], positions[has_markers])


def _check_alignment(
    recording: Recording, table: MarkerTable, clock_offset_s: float, trust_table: bool
) -> None:
    """Raise if `table`, in CT coordinates and on its own clock, contradicts `recording`."""
    colon, samples = recording.header.colon, sample_scope(recording)
    on_recording_clock = replace(table, times_s=table.times_s + clock_offset_s)
    if colon is not None:
        plausibility.check_marker_order(table.positions, colon)
        if not trust_table:
            check_rest_alignment(table, colon)
        plausibility.check_near_rest(table.positions, colon)
    elif samples is not None:
        plausibility.check_near_scope(table.positions, samples)
        if not trust_table:
            check_scope_alignment(on_recording_clock, samples)
    if samples is not None and not trust_table:
        check_clock(on_recording_clock, samples, colon, clock_offset_s)


def _describe_swap(swap: Swap, times_s: Floats) -> str:
    *others, last = (str(index + 1) for index in swap.markers)
    swap_times_s = times_s[swap.rows]
    return (
        f"Corrected the swapped labels of markers {', '.join(others)} and {last} "
        f"from {swap_times_s[0]:.2f} to {swap_times_s[-1]:.2f} s of the table."
    )


def _describe_gaps_and_replacement(recording: Recording, markers: Floats) -> Iterator[str]:
    missing = np.isnan(markers[..., 0])
    if blank_count := missing.all(axis=1).sum():
        yield f"Left {blank_count:,} of {len(markers):,} frames blank: the table has no data."
    if partial_count := missing.any(axis=1).sum() - blank_count:
        yield f"Left gaps in {partial_count:,} of {len(markers):,} frames with hidden markers."
    old = recording.markers
    if old is not None and not (
        old.shape == markers.shape and np.allclose(old, markers, atol=0.01, equal_nan=True)
    ):
        yield "Replaced the markers that the recording had."


def _make_overlap_error(
    recording: Recording, table: MarkerTable, clock_offset_s: float
) -> KSTMixerError:
    start, end = recording.times_s[[0, -1]]
    first, last = table.times_s[[0, -1]]
    return KSTMixerError(
        f"The times of the table's markers ({first + clock_offset_s:.2f} to "
        f"{last + clock_offset_s:.2f} s) do not overlap those of {recording.name} ({start:.2f} to "
        f"{end:.2f} s). Give a clock offset: {start - first:.3f} s would start them together."
    )
