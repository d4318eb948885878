"""Extracts a colon's centerline from a CT, a mask or a closed surface."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from KSTMixerLib.anatomy import labels, markups_file, surface_file
from KSTMixerLib.anatomy.centerline import trace_colon
from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.anatomy.lumen import compute_air_mask
from KSTMixerLib.anatomy.markers import assign_clicked_markers, distribute_markers_evenly
from KSTMixerLib.anatomy.surface import extract_lumen_surface
from KSTMixerLib.anatomy.volume_file import make_memory_error, read_layers
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_suffix
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress, make_subrange_callback


def extract_centerline(
    volume: Path,
    anus: Sequence[float],
    cecum: Sequence[float],
    output: Path,
    *,
    surface: Path | None = None,
    markers: int | Path | None = None,
    label_values: Sequence[int] = (),
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> str:
    """Write the centerline between two RAS points to `output`, and the wall to `surface`.

    `markers` is a count of evenly spaced markers, or a point list file.
    """
    marker_path = markers if isinstance(markers, Path) else None
    for path, suffix, kind in (
        (output, markups_file.SUFFIX, OutputKind.CURVE),
        (surface, surface_file.SUFFIX, OutputKind.SURFACE),
    ):
        if path:
            require_suffix(path, suffix)
            check_output_path(path, kind, [volume, marker_path], force=force)
    points = markups_file.read_markup(marker_path, "Fiducial").points if marker_path else None
    ends = np.array([anus, cecum])
    try:
        progress(0.0, "Reading the volume")
        layers = read_layers(volume)
        image = layers[0]
        if not labels.is_ct(image):
            image = labels.extract_colon_mask(layers, ends, label_values)
        elif label_values:
            raise KSTMixerError(f"{volume} is a CT and has no labels. Leave out --label.")
        progress(0.2, "Finding the lumen")
        air_mask = compute_air_mask(image, ends)
        colon = trace_colon(air_mask, ends[0], ends[1], make_subrange_callback(progress, 0.3, 1.0))
        if points is None:
            colon = distribute_markers_evenly(colon, markers if isinstance(markers, int) else None)
        else:
            colon = assign_clicked_markers(colon, points)
        write_colon(colon, output)
        if surface:
            surface_file.write_surface(extract_lumen_surface(air_mask, colon), surface)
    except MemoryError as error:
        raise make_memory_error(volume) from error
    return (
        f"Wrote {output}: {colon.length_mm:,.0f} mm long, median radius "
        f"{np.median(colon.radii_mm):.0f} mm, {len(colon.markers)} markers."
    )
