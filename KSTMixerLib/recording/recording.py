"""A recorded run of the scope: poses, ground truth and metadata."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from KSTMixerLib.base.arrays import Bools, Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import make_poses
from KSTMixerLib.recording.frames import Frame, ScopeTrack
from KSTMixerLib.recording.sensor_setup import SensorSetup, get_default_sensor_names


@dataclass(frozen=True, eq=False)
class RecordingHeader:
    """The metadata that is constant over a recording."""

    tool_names: tuple[str, ...]
    sensors: SensorSetup = field(default_factory=SensorSetup)
    spacings_mm: tuple[float, ...] | None = None
    """Distance along the scope from each sensor to the next; None if it was never stated."""
    tracker_to_ct: Floats | None = None
    """The 4 x 4 registration; None if the poses are in CT coordinates."""
    registered: bool = True
    """False if the run was recorded while its coordinates were known not to be the CT's."""
    colon: Colon | None = None
    """The colon's rest shape at the time of the recording."""
    simulated: bool = False
    notes: str = ""


@dataclass(frozen=True, eq=False)
class Recording:
    """T frames of K tracked tools, with optional ground truth for M markers.

    `len(recording)` is T. Indexing with a slice, an index array or a Boolean mask returns a
    recording of those frames.

    Args:
        header: The tool names, sensor setup, registration and rest shape.
        times_s: (T,) non-decreasing times in seconds.
        poses: (T, K, 4, 4) tool-to-tracker matrices in millimeters, in the order of
            `header.tool_names`; NaN where a tool is lost.
        markers: (T, M, 3) ground truth in the CT's RAS millimeters, cecum first; NaN where a
            marker is hidden.
        statuses: The status that was displayed for each frame.
        events: Pairs of a time in seconds and a text.
        name: The name used in messages and reports; `read_recording` sets the file's name.
    """

    header: RecordingHeader
    times_s: Floats
    poses: Floats
    markers: Floats | None = None
    statuses: tuple[str, ...] | None = None
    events: tuple[tuple[float, str], ...] = ()
    name: str = "recording"

    @classmethod
    def from_scope_track(
        cls,
        track: ScopeTrack,
        markers: Floats | None = None,
        colon: Colon | None = None,
        spacings_mm: tuple[float, ...] | None = None,
        simulated: bool = False,
        name: str = "recording",
    ) -> Self:
        """Create a recording with the default sensor names from a track in CT coordinates.

        Args:
            track: T frames of N sensors, tip first, in millimeters.
            markers: (T, M, 3) ground truth in millimeters, cecum first.
            colon: The rest shape.
            spacings_mm: The N - 1 distances along the scope between adjacent sensors.
            simulated: Whether the data comes from a simulation.
            name: The name used in messages and reports.

        Returns:
            A recording whose poses have the track's directions as their Z axes.

        Raises:
            KSTMixerError: If N is not from 1 to 64.
        """
        names = get_default_sensor_names(track.positions.shape[1])
        header = RecordingHeader(
            names, SensorSetup(names), spacings_mm, colon=colon, simulated=simulated
        )
        poses = make_poses(track.positions, track.directions)
        return cls(header, track.times_s, poses, markers, name=name)

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, frames: slice | Ints | Bools) -> Self:
        times_s = self.times_s[frames]
        selected_times = set(times_s.tolist()) if self.events else set()
        rows = np.arange(len(self))[frames]
        return replace(
            self,
            times_s=times_s,
            poses=self.poses[frames],
            markers=None if self.markers is None else self.markers[frames],
            statuses=self.statuses and tuple(self.statuses[row] for row in rows),
            events=tuple(event for event in self.events if event[0] in selected_times),
        )

    def frames(self) -> Iterator[Frame]:
        """Yield each frame with the 4 x 4 poses of its tracked tools, in tracker coordinates."""
        names = self.header.tool_names
        for time_s, poses in zip(self.times_s.tolist(), self.poses, strict=True):
            tracked = np.flatnonzero(~np.isnan(poses[:, 0, 3]))
            yield Frame(time_s, {names[tool]: poses[tool] for tool in tracked}, self.header)

    def replace_header(self, **changes: object) -> Self:
        """Return a copy in which the given fields of `RecordingHeader` are replaced."""
        return replace(self, header=replace(self.header, **changes))  # type: ignore[arg-type]

    def compute_scope_track(self) -> ScopeTrack:
        """Apply the header's sensor setup and registration to the poses.

        Returns:
            The positions (T, N, 3) in the CT's RAS millimeters and the unit directions (T, N, 3)
            of the N sensors, tip first; NaN where a sensor is lost or was not recorded.

        Raises:
            KSTMixerError: If none of the header's sensors is among the recorded tools.
        """
        sensors, names = self.header.sensors, self.header.tool_names
        if not set(sensors.names) & set(names):
            raise KSTMixerError(
                f"{self.name} has none of the sensors {', '.join(sensors.names)}; its tools are "
                f"{', '.join(names) or 'none'}. Name the scope's sensors, tip first."
            )
        poses = np.full((len(self), len(sensors.tool_names), 4, 4), np.nan)
        for column, name in enumerate(sensors.tool_names):
            if name in names:
                poses[:, column] = self.poses[:, names.index(name)]
        return sensors.convert_poses_to_track(self.times_s, poses, self.header.tracker_to_ct)
