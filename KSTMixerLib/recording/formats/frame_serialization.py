"""Serialization of markers, statuses and events, shared by the CSV and PLUS formats."""

from collections.abc import Sequence

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.recording.escaping import decode_cell
from KSTMixerLib.recording.limits import MAX_MAGNITUDE
from KSTMixerLib.recording.recording import Recording, RecordingHeader


def mask_incomplete_groups(groups: Floats) -> Floats:
    """Return `groups` (..., n) with NaN throughout each that has a NaN or out-of-range value."""
    return np.where((np.abs(groups) < MAX_MAGNITUDE).all(axis=-1, keepdims=True), groups, np.nan)


def group_events_by_frame(recording: Recording) -> dict[int, list[str]]:
    """Return the event texts by the index of the last frame at or before their time."""
    texts: dict[int, list[str]] = {}
    for time_s, text in recording.events:
        frame = int(np.searchsorted(recording.times_s, time_s, side="right")) - 1
        texts.setdefault(max(frame, 0), []).append(text)
    return texts


def make_recording_from_cells(
    header: RecordingHeader,
    times_s: Floats,
    poses: Floats,
    markers: Floats,
    status_cells: Sequence[str],
    event_cells: Sequence[str],
    name: str,
) -> Recording:
    """Return a recording from parsed cells; markers or statuses that are all blank become None."""
    statuses = {cell: "".join(decode_cell(cell)) for cell in set(status_cells)}
    events = (
        (float(times_s[frame]), text)
        for frame, cell in enumerate(event_cells)
        for text in decode_cell(cell)
    )
    return Recording(
        header,
        times_s,
        poses,
        None if np.isnan(markers).all() else markers,
        tuple(statuses[cell] for cell in status_cells) if any(statuses.values()) else None,
        tuple(events),
        name,
    )
