"""Writes simulated data: the demo phantom's CT, and recordings with ground truth."""

import filecmp
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress, make_subrange_callback
from KSTMixerLib.logic.tasks.scope_options import ScopeOptions
from KSTMixerLib.recording.files import write_recording
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from KSTMixerLib.simulation.runs import DEFAULT_RUNS, make_run_names, simulate_runs
from KSTMixerLib.simulation.sensor_layout import describe_layout


def write_phantom_ct(output: Path, *, force: bool = False) -> str:
    """Write the demo phantom's CT; the summary lists its anus, cecum and polyps in RAS."""
    phantom = make_demo_phantom()
    volume = make_synthetic_ct(phantom.colon, phantom.polyps.values())
    if output.is_file() and not force:  # The CT is deterministic, so a copy of it may be replaced.
        with TemporaryDirectory() as directory, suppress(KSTMixerError):
            write_volume(volume, Path(directory, output.name))
            force = filecmp.cmp(output, Path(directory, output.name), shallow=False)
    check_output_path(output, OutputKind.VOLUME, force=force)
    write_volume(volume, output)
    points = {"Anus": phantom.colon.anus, "Cecum": phantom.colon.centerline[-1], **phantom.polyps}
    rows = (f"  {name}: {','.join(f'{mm:z.0f}' for mm in point)}" for name, point in points.items())
    return "\n".join([f"Wrote the synthetic CT {output}. In RAS:", *rows])


def write_simulated_runs(
    centerline: Path,
    output: Path,
    scope: ScopeOptions,
    *,
    run_count: int | None = None,
    sensor_count: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> str:
    """Simulate runs in `centerline`, and write one CSV file for each to the directory `output`."""
    count = DEFAULT_RUNS if run_count is None else run_count
    paths = [output / f"{name}.csv" for name in make_run_names(count, seed)]
    for path in paths:
        check_output_path(path, OutputKind.RECORDING, [centerline], force=force)
    colon = read_colon(centerline)
    spacings_mm = scope.choose_spacings(colon, sensor_count)
    runs = simulate_runs(colon, count, seed, spacings_mm, make_subrange_callback(progress, 0, 0.9))
    for index, (recording, path) in enumerate(zip(runs, paths, strict=True)):
        progress(0.9 + 0.1 * index / count, f"Writing {path.name}")
        write_recording(recording, path)
    return (
        f"{describe_layout(colon, spacings_mm)}\n"
        f"Wrote {count} simulated run(s), {sum(map(len, runs)):,} frames, to {output}."
    )
