"""Estimates as CSV."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from KSTMixerLib import __version__
from KSTMixerLib.base.files import write_chunks
from KSTMixerLib.model.description import is_calibrated_on_simulation
from KSTMixerLib.model.pretrained.pretrained_model import Model
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording import columns

FORMAT_VERSION = 1
_CHUNK_ROWS = 2000


def write_estimates(estimates: Estimates, model: Model, path: Path) -> None:
    def iterate_chunks() -> Iterator[str]:
        yield format_header(model)
        for start in range(0, len(estimates), _CHUNK_ROWS):
            yield format_rows(estimates[start : start + _CHUNK_ROWS], model)

    write_chunks(Path(path), iterate_chunks())


def format_header(model: Model) -> str:
    count = len(model.colon.markers)
    names = [
        *(columns.TIME_COLUMN, columns.STATUS_COLUMN, "segment", "insertion_mm", "tip_arc_mm"),
        *(f"tip_ct_{axis}" for axis in columns.AXES),
        *columns.get_marker_columns(count),
        *(f"radius{number:02d}_mm" for number in range(1, count + 1)),
        "tip_radius_mm",
    ]
    notes = [f"KSTMixer {__version__} estimates format {FORMAT_VERSION} in millimetres RAS"]
    if is_calibrated_on_simulation(model):
        notes.append("Radii come from simulated runs only")
    return "".join(f"# {note}\n" for note in notes) + ",".join(names) + "\n"


def format_rows(estimates: Estimates, model: Model) -> str:
    colon, arcs = model.colon, estimates.tip_arcs_mm
    markers = estimates.markers.reshape(len(estimates), -1)
    numbers = np.column_stack(
        [
            estimates.insertion_mm,
            arcs,
            colon.interpolate_centerline(arcs),
            markers,
            estimates.radii_mm,
            estimates.tip_radii_mm,
        ]
    )
    row_format = ",%.3f" * numbers.shape[1]
    return "".join(
        f"{time_s:.6f},{status},{'' if np.isnan(arc) else colon.get_segment_name(arc)}"
        f"{(row_format % tuple(row)).replace('nan', '')}\n"
        for time_s, status, arc, row in zip(
            estimates.times_s.tolist(), estimates.statuses, arcs, numbers.tolist(), strict=True
        )
    )


def format_summary(statuses: Counter[Status], path: Path) -> str:
    lines = (
        f"\n  {count:,} {status}: {status.reason}"
        for status, count in statuses.most_common()
        if status is not Status.OK
    )
    total, ok_count = statuses.total(), statuses[Status.OK]
    return f"Wrote {total:,} estimates to {path}; {ok_count:,} are ok.{''.join(lines)}"
