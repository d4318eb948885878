"""The spacing of a scope's sensors: its limits, and presets for common hardware."""

from collections.abc import Sequence
from dataclasses import dataclass

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.sensor_setup import MAX_SENSORS

SPACING_LIMITS_MM = (10.0, 5000.0)


@dataclass(frozen=True)
class ScopePreset:
    label: str
    spacings_mm: tuple[float, ...]
    """Along the scope, from each sensor to the next, tip first."""


SCOPE_PRESETS = {
    "tip": ScopePreset("One sensor at the tip", ()),
    # Measured from the runs that Oda et al. published with this tool.
    "aurora-6": ScopePreset("Aurora shape tool, 6 sensors", (127.0, 146.0, 150.0, 152.0, 153.0)),
    "coils-12": ScopePreset("12 coils, 100 mm apart", (100.0,) * 11),
}


def validate_sensor_count(count: int) -> None:
    if not 1 <= count <= MAX_SENSORS:
        raise KSTMixerError(
            f"A scope has 1 to {MAX_SENSORS} sensors, and this would have {count}. "
            "Change their number or spacing."
        )


def validate_spacings(spacings_mm: Sequence[float]) -> tuple[float, ...]:
    """Return `spacings_mm` as a tuple, or raise KSTMixerError if they are beyond the limits."""
    validate_sensor_count(len(spacings_mm) + 1)
    minimum, maximum = SPACING_LIMITS_MM
    for spacing in spacings_mm:
        if not minimum <= spacing <= maximum:
            raise KSTMixerError(
                f"Sensors must be {minimum:.0f} to {maximum:,.0f} mm apart, not {spacing:g}. "
                "Give the spacing in millimeters."
            )
    return tuple(map(float, spacings_mm))
