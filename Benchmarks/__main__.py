"""Measures speed and endurance on simulated inputs: `python -m Benchmarks [NAME...]`."""

import json
import os
import platform
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from Benchmarks.measurement import TABLE_HEADER
from Benchmarks.registry import BENCHMARKS, GROUPS
from Benchmarks.workload import SMALLEST_SIZES, Workload
from KSTMixerLib import __version__
from KSTMixerLib.base.dependencies import require_dependencies
from KSTMixerLib.base.errors import KSTMixerError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the benchmarks that `argv` names; return 1 if a target is missed without `--small`."""
    parser = ArgumentParser(prog="python -m Benchmarks", description=__doc__)
    add, choices = parser.add_argument, [*GROUPS, *BENCHMARKS]
    add("names", nargs="*", metavar="NAME", help=f"{', '.join(choices)} (default: speed)")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--full", action="store_true", help="add ten times each size, and the paper's training")
    add("--small", action="store_true", help="use the smallest sizes, as a smoke test")
    arguments = parser.parse_args(argv)
    if unknown_names := set(arguments.names) - set(choices):
        parser.error(f"unknown benchmark {', '.join(unknown_names)}; see --help")
    names = [name for each in arguments.names or ["speed"] for name in GROUPS.get(each, [each])]

    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    environment = f"KSTMixer {__version__}, Python {platform.python_version()}, {machine}"
    if not arguments.json:
        print(f"{environment}. Wall times.\n{TABLE_HEADER}", flush=True)
    results: dict[str, dict[str, Any]] = {}
    with TemporaryDirectory(prefix="KSTMixer-bench-") as directory:
        sizes = SMALLEST_SIZES if arguments.small else {}
        workload = Workload(Path(directory), arguments.full, **sizes)
        for name in names:
            try:
                require_dependencies(f"'{name}'", *BENCHMARKS[name].dependencies)
            except KSTMixerError as error:
                results[name], rows = {"skipped": str(error)}, [f"  Skipped. {error}"]
            else:
                measurements = BENCHMARKS[name].measure_in_new_process(workload)
                results[name] = {"measurements": [each.to_json() for each in measurements]}
                rows = [each.format_row() for each in measurements]
            if not arguments.json:
                print(name, *rows, sep="\n", flush=True)
    if arguments.json:
        print(json.dumps({"environment": environment, "benchmarks": results}, indent=2))
    entries = [entry for result in results.values() for entry in result.get("measurements", ())]
    return int(not arguments.small and any(entry["meets_target"] is False for entry in entries))


if __name__ == "__main__":
    sys.exit(main())
