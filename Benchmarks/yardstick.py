"""Runs from the first release's simulator, a fixed reference that later tuning cannot change."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from shutil import unpack_archive

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.recording import Recording

COMMIT = "9e27c624cbc022aadfbe5fb9332536474642833a"
RUN_INDICES = range(24, 32)
"""Of seed 0: the runs on which that release's per-colon models were scored."""

# It runs in that commit's tree, so it uses that commit's names.
_SIMULATE = """
import numpy, sys, time
from pathlib import Path
from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.recording.files import write_recording
from KSTMixerLib.simulation import runs
colon, directory = read_colon(Path(sys.argv[1])), Path(sys.argv[2])
spacings, seconds = tuple(map(float, sys.argv[4:])), 0.0
make_recording = runs._recording
def save_tip_arcs(track, motion, *rest):
    arcs = numpy.interp(track.times_s, motion.times_s, motion.tips) * motion.tissue.gap_mm
    numpy.save(directory / f"{index}.npy", arcs)
    return make_recording(track, motion, *rest)
runs._recording = save_tip_arcs
for index in map(int, sys.argv[3].split(",")):
    start = time.process_time()
    run = runs._simulate_run(colon, spacings, runs.seeded_random(0, index), index % 2 == 1)
    seconds += time.process_time() - start
    write_recording(run, directory / f"{index}.csv")
print(seconds)
"""


def simulate_yardstick_runs(
    curve_path: Path, spacings_mm: Sequence[float], directory: Path
) -> tuple[list[Recording], list[Floats], float]:
    """Return the runs in `curve_path`, their true tip arcs, and the processor time in seconds."""
    archive, tree = directory / "release.tar", directory / "release"
    repository = Path(__file__).parents[1]
    subprocess.run(["git", "archive", "-o", archive, COMMIT], cwd=repository, check=True)
    unpack_archive(archive, tree, filter="data")
    arguments = [curve_path.resolve(), directory, ",".join(map(str, RUN_INDICES)), *spacings_mm]
    command = [sys.executable, "-E", "-c", _SIMULATE, *map(str, arguments)]
    seconds = float(subprocess.check_output(command, cwd=tree))
    runs = [read_recording(directory / f"{index}.csv") for index in RUN_INDICES]
    return runs, [np.load(directory / f"{index}.npy") for index in RUN_INDICES], seconds
