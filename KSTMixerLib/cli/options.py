"""The options and value parsers that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

MATRIX_FILE_HELP = "a transform file saved by Slicer, or a text file with a 4 x 4 matrix in RAS"
_SCOPE_PREFIX = "scope."


def add_output_options(parser: ArgumentParser, metavar: str, description: str) -> None:
    """Add `-o` and `--force`."""
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar=metavar, help=description)
    add_force_option(parser)


def add_force_option(parser: ArgumentParser) -> None:
    description = "replace an existing file even if it is a recording or another kind of file"
    parser.add_argument("--force", action="store_true", help=description)


def add_centerline_option(parser: Any, description: str) -> None:
    """Add `--centerline` to a parser or an argument group."""
    parser.add_argument("--centerline", type=Path, metavar="X.mrk.json", help=description)


def add_seed_option(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


def add_layout_options(parser: ArgumentParser, default: str, sensor_count: bool = False) -> None:
    """Add `--spacing` and `--scope`, and `--sensors` if `sensor_count` is set."""
    group = parser.add_argument_group("sensor layout", f"Default: {default}.")
    if sensor_count:
        group.add_argument(
            "--sensors", dest="sensor_count", type=int, metavar="N", help="from 1 to 64"
        )
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--spacing",
        dest="scope.spacings_mm",
        type=parse_numbers,
        metavar="MM[,MM...]",
        help="along the scope from each sensor to the next, tip first, or one value for all",
    )
    add("--scope", dest="scope.preset", metavar="PRESET", help="tip, aurora-6 or coils-12")


def add_sensor_options(parser: ArgumentParser) -> None:
    """Add the options that convert a tracker's tools to a scope in CT coordinates."""
    group = parser.add_argument_group("sensors", "Default: a recording's own settings.")
    for option, field, parse_value, metavar, description in (
        ("--registration", "registration", Path, "FILE", f"tracker to CT: {MATRIX_FILE_HELP}"),
        ("--names", "names", parse_names, "A,B,...", "the sensors' tool names, tip first"),
        ("--flipped", "flipped", parse_names, "A,...", "sensors whose +Z points away from the tip"),
        ("--tip-offset", "tip_offset_mm", float, "MM", "from the first sensor to the tip"),
        ("--reference", "reference", str, "NAME", "a tool that is fixed to the phantom"),
    ):
        dest = _SCOPE_PREFIX + field
        group.add_argument(option, dest=dest, type=parse_value, metavar=metavar, help=description)


def group_scope_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` with its `scope.*` entries combined into one `ScopeOptions`, `scope`."""
    others = {key: value for key, value in arguments.items() if not key.startswith(_SCOPE_PREFIX)}
    fields = {key.removeprefix(_SCOPE_PREFIX): arguments[key] for key in arguments.keys() - others}
    if not fields:
        return others
    from KSTMixerLib.logic.tasks.scope_options import ScopeOptions  # It imports NumPy.

    return others | {"scope": ScopeOptions(**fields)}


def parse_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def parse_numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise ArgumentTypeError(f"'{text}' is not a list of numbers, such as 125,140") from None


def parse_point(text: str) -> tuple[float, ...]:
    try:
        if len(point := parse_numbers(text)) == 3 and all(map(math.isfinite, point)):
            return point
    except ArgumentTypeError:
        pass
    raise ArgumentTypeError(f"'{text}' is not three numbers, such as -12,3.5,40")
