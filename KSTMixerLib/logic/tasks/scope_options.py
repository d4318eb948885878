"""The user's overrides of a scope's sensors, layout and registration."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.recording.scope_layout import SCOPE_PRESETS, validate_spacings
from KSTMixerLib.recording.sensor_setup import MAX_SENSORS, SensorSetup, get_default_sensor_names
from KSTMixerLib.recording.transform_file import read_transform
from KSTMixerLib.simulation.sensor_layout import choose_spacings


@dataclass(frozen=True)
class ScopeOptions:
    """A field that is None keeps the recording's or the model's value."""

    registration: Path | None = None
    """The file with the tracker-to-CT transform."""
    names: tuple[str, ...] | None = None
    flipped: tuple[str, ...] | None = None
    tip_offset_mm: float | None = None
    reference: str | None = None
    spacings_mm: tuple[float, ...] | None = None
    """From each sensor to the next, tip first; a single value applies to every pair."""
    preset: str | None = None
    """A key of `SCOPE_PRESETS`, instead of `spacings_mm`."""

    def __post_init__(self) -> None:
        if self.preset is not None and self.preset not in SCOPE_PRESETS:
            raise KSTMixerError(
                f"--scope is '{self.preset}'. Choose among {', '.join(SCOPE_PRESETS)}, or give "
                "--spacing."
            )
        validate_spacings(self.spacings_mm or ())

    @property
    def has_layout(self) -> bool:
        return self.preset is not None or self.spacings_mm is not None

    @property
    def sensor_count(self) -> int | None:
        """The sensor count that the layout implies; None for no layout or a single spacing."""
        if self.preset is not None:
            return len(SCOPE_PRESETS[self.preset].spacings_mm) + 1
        return len(self.spacings_mm) + 1 if self.spacings_mm and self.spacings_mm[1:] else None

    def get_spacings(self, sensor_count: int) -> tuple[float, ...] | None:
        """Return the layout's spacings for a scope of `sensor_count` sensors, or None without one.

        The layout may have more sensors, which count as lost; with fewer, raise KSTMixerError.
        """
        if self.sensor_count is None:
            return self.spacings_mm and self.spacings_mm * (sensor_count - 1)
        if sensor_count > self.sensor_count:
            raise KSTMixerError(
                f"The scope has {sensor_count} sensors and the layout has {self.sensor_count}. "
                "Change --scope or --spacing, or select sensors with --names."
            )
        return self.spacings_mm if self.preset is None else SCOPE_PRESETS[self.preset].spacings_mm

    def choose_spacings(self, colon: Colon, sensor_count: int | None) -> tuple[float, ...]:
        """Return a complete layout; values that are not given are chosen to cover `colon`."""
        if self.preset is None:
            return choose_spacings(colon, sensor_count, self.spacings_mm)
        if sensor_count not in (None, self.sensor_count):
            raise KSTMixerError(
                f"--scope {self.preset} has {self.sensor_count} sensor(s), not {sensor_count}. "
                "Leave out --sensors."
            )
        return SCOPE_PRESETS[self.preset].spacings_mm

    def read_registration(self) -> Floats | None:
        """Return the (4, 4) tracker-to-CT matrix, or None if no file is given."""
        return read_transform(self.registration) if self.registration else None

    def apply_to_sensors(self, sensors: SensorSetup) -> SensorSetup:
        """Return `sensors` with the given fields replaced."""
        names = sensors.names if self.names is None else self.names
        inherited_flips = tuple(name for name in sensors.flipped if name in names)
        return SensorSetup(
            names,
            inherited_flips if self.flipped is None else self.flipped,
            sensors.tip_offset_mm if self.tip_offset_mm is None else self.tip_offset_mm,
            sensors.reference if self.reference is None else self.reference,
        )

    def apply_to_recording(self, recording: Recording) -> Recording:
        """Return `recording` with these options in its header."""
        header = recording.header
        # A misspelled name would count as a lost sensor; only a default name may be absent.
        known_names = {*header.tool_names, *get_default_sensor_names(MAX_SENSORS)}
        given_names = [*(self.names or ()), self.reference]
        if unknown_names := [name for name in given_names if name and name not in known_names]:
            raise KSTMixerError(
                f"{recording.name} has no tool {', '.join(unknown_names)}. Choose among its "
                f"tools: {', '.join(header.tool_names) or 'none'}."
            )
        header = replace(header, sensors=self.apply_to_sensors(header.sensors))
        if self.has_layout:
            header = replace(header, spacings_mm=self.get_spacings(len(header.sensors.names)))
        elif header.spacings_mm is not None and self.names is not None:
            header = replace(header, spacings_mm=_select_spacings(recording, self.names))
        if self.registration:
            header = replace(header, tracker_to_ct=self.read_registration(), registered=True)
        return replace(recording, header=header)


def _select_spacings(recording: Recording, names: tuple[str, ...]) -> tuple[float, ...] | None:
    """Return the recorded distances between `names`, or None unless they are in recorded order."""
    header = recording.header
    offsets_mm = dict(
        zip(header.sensors.names, accumulate(header.spacings_mm or (), initial=0.0), strict=False)
    )
    if not offsets_mm.keys() >= set(names):
        return None
    spacings_mm = tuple(offsets_mm[rear] - offsets_mm[front] for front, rear in pairwise(names))
    return spacings_mm if all(spacing > 0 for spacing in spacings_mm) else None
