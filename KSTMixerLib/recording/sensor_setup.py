"""The selection and mounting of the scope's sensors among a tracker's tools."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import invert_rigid_transform, normalize_vectors
from KSTMixerLib.recording.frames import Frame, ScopeTrack, stack_poses

MAX_SENSORS = 64
MAX_TIP_OFFSET_MM = 200.0


def get_default_sensor_name(number: int) -> str:
    return f"Sensor{number}ToTracker"


def get_default_sensor_names(count: int) -> tuple[str, ...]:
    return tuple(map(get_default_sensor_name, range(1, count + 1)))


def find_default_sensors(tool_names: Sequence[str]) -> tuple[str, ...]:
    """Return the default sensor names up to the highest-numbered one in `tool_names`."""
    names = get_default_sensor_names(MAX_SENSORS)
    numbers = [number for number, name in enumerate(names, start=1) if name in tool_names]
    return names[: max(numbers, default=0)]


@dataclass(frozen=True)
class SensorSetup:
    """The tools that are the scope's sensors, and their orientation on the scope."""

    names: tuple[str, ...] = get_default_sensor_names(6)
    """Tool names, tip first."""
    flipped: tuple[str, ...] = ()
    """The sensors whose local +Z points away from the tip."""
    tip_offset_mm: float = 0.0
    """The distance from the first sensor forward to the scope's tip."""
    reference: str | None = None
    """A tool fixed to the phantom. With one, "tracker" coordinates are that tool's."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.names) <= MAX_SENSORS:
            raise KSTMixerError(f"Name 1 to {MAX_SENSORS} sensors, not {len(self.names)}.")
        for name in self.tool_names:
            if self.tool_names.count(name) > 1:
                raise KSTMixerError(f"The tool {name} is named twice. Use unique names.")
        if unknown_names := [name for name in self.flipped if name not in self.names]:
            raise KSTMixerError(
                f"The flipped {', '.join(unknown_names)} is not a sensor. Choose among "
                f"{', '.join(self.names)}."
            )
        if not abs(self.tip_offset_mm) <= MAX_TIP_OFFSET_MM:
            raise KSTMixerError(
                f"The tip offset is {self.tip_offset_mm:g}. Give at most {MAX_TIP_OFFSET_MM:g} mm "
                "either way."
            )

    @property
    def tool_names(self) -> tuple[str, ...]:
        """The sensor names, followed by the reference's if there is one."""
        return (*self.names, self.reference) if self.reference else self.names

    def convert_poses_to_track(
        self, times_s: Floats, poses: Floats, tracker_to_ct: Floats | None = None
    ) -> ScopeTrack:
        """Return the scope track for `poses` (T, K, 4, 4) of `tool_names`.

        Every sensor is NaN in a frame in which the reference is lost.
        """
        if self.reference:
            poses = invert_rigid_transform(poses[:, -1:]) @ poses[:, :-1]
        if tracker_to_ct is not None:
            poses = tracker_to_ct @ poses
        signs = np.array([[-1.0 if name in self.flipped else 1.0] for name in self.names])
        return ScopeTrack(times_s, poses[..., :3, 3], signs * normalize_vectors(poses[..., :3, 2]))

    def track_from_frames(
        self, frames: Sequence[Frame], tracker_to_ct: Floats | None = None
    ) -> ScopeTrack:
        """Return the scope's track; `tracker_to_ct` defaults to that of the frames' recording."""
        header = frames[0].header if frames else None
        if tracker_to_ct is None and header is not None:
            tracker_to_ct = header.tracker_to_ct
        times_s = np.array([frame.time_s for frame in frames])
        track = self.convert_poses_to_track(
            times_s, stack_poses(frames, self.tool_names), tracker_to_ct
        )
        return replace(track, tip_offset_mm=self.tip_offset_mm, header=header)

    def to_json(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "flipped": self.flipped,
            "tip_offset_mm": self.tip_offset_mm,
            "reference": self.reference,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            names=tuple(map(str, stored["names"])),
            flipped=tuple(map(str, stored["flipped"])),
            tip_offset_mm=float(stored["tip_offset_mm"]),
            reference=str(stored["reference"]) if stored["reference"] else None,
        )
