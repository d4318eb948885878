"""The number and spacing of a simulated scope's sensors."""

import math
from collections.abc import Sequence

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.scope_layout import validate_sensor_count, validate_spacings

DEFAULT_SENSOR_COUNT = 6
MAX_DEFAULT_SPACING_MM = 170.0
STRETCH_ALLOWANCE = 1.05
"""The inserted length over the colon's, when the scope bows the sigmoid."""


def choose_spacings(
    colon: Colon, sensor_count: int | None = None, spacings_mm: Sequence[float] | None = None
) -> tuple[float, ...]:
    """Return the distance from each sensor to the next; the defaults cover the colon.

    A single spacing applies to every pair.
    """
    if spacings_mm is None:
        if sensor_count is None:
            sensor_count = max(
                DEFAULT_SENSOR_COUNT, _count_covering_sensors(colon, MAX_DEFAULT_SPACING_MM)
            )
        validate_sensor_count(sensor_count)
        if sensor_count == 1:
            return ()
        spacings_mm = [10.0 * math.ceil(_compute_max_insertion_mm(colon) / (sensor_count - 1) / 10)]
    spacings = validate_spacings(spacings_mm)
    if len(spacings) == 1:
        if sensor_count is None:
            sensor_count = _count_covering_sensors(colon, spacings[0])
        validate_sensor_count(sensor_count)
        return spacings * (sensor_count - 1)
    if sensor_count not in (None, len(spacings) + 1):
        raise KSTMixerError(
            f"{len(spacings)} spacings make {len(spacings) + 1} sensors, not {sensor_count}. "
            "Give one spacing for all, or one for each pair of neighbors."
        )
    return spacings


def describe_layout(colon: Colon, spacings_mm: Sequence[float]) -> str:
    """Return a sentence that states the layout, and whether it covers `colon`."""
    if not spacings_mm:
        return "One sensor, at the tip."
    shown = spacings_mm[:1] if len(set(spacings_mm)) == 1 else spacings_mm
    span = sum(spacings_mm)
    layout = (
        f"{len(spacings_mm) + 1} sensors, {', '.join(f'{gap:g}' for gap in shown)} mm apart, "
        f"span {span:,.0f} mm"
    )
    if span >= _compute_max_insertion_mm(colon):
        return f"{layout} and cover this {colon.length_mm:,.0f} mm colon."
    return (
        f"{layout} and cannot cover this {colon.length_mm:,.0f} mm colon, which with loops can "
        f"take {_compute_max_insertion_mm(colon):,.0f} mm of scope."
    )


def _compute_max_insertion_mm(colon: Colon) -> float:
    return STRETCH_ALLOWANCE * colon.length_mm


def _count_covering_sensors(colon: Colon, spacing_mm: float) -> int:
    return math.ceil(_compute_max_insertion_mm(colon) / spacing_mm) + 1
