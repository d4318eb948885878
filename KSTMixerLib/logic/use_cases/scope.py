"""Use cases for the connection settings and the scope's sensors."""

import re
from collections.abc import Sequence
from dataclasses import replace

from slicer.i18n import tr as _

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import find_unused_path
from KSTMixerLib.logic.scene_state import parse_spacings
from KSTMixerLib.logic.session import Session
from KSTMixerLib.recording.scope_layout import (
    SCOPE_PRESETS,
    validate_sensor_count,
    validate_spacings,
)
from KSTMixerLib.recording.sensor_setup import (
    SensorSetup,
    find_default_sensors,
    get_default_sensor_names,
)
from KSTMixerLib.registration.sensor_discovery import discover_sensors, reverse_sensor_order
from KSTMixerLib.scene.settings import Coordinates, InputKind, Role


class ScopeUseCases(Session):
    def set_connection(self, host: str, port: int, kind: InputKind | str = "connect") -> None:
        """Set the input: "connect" to a server, "listen" for a client, or read the "scene"."""
        self.scene_state.change_settings(input_kind=InputKind(kind), host=host, port=port)

    def set_scope_preset(self, name: str) -> None:
        """Set the sensor count and the spacings to those of `SCOPE_PRESETS[name]`."""
        if name not in SCOPE_PRESETS:
            message = _("There is no scope preset {name}. Choose one of {names}.")
            raise KSTMixerError(message.format(name=name, names=", ".join(SCOPE_PRESETS)))
        spacings_mm = SCOPE_PRESETS[name].spacings_mm
        self.set_scope_layout(len(spacings_mm) + 1, spacings_mm)

    def set_scope_layout(self, sensor_count: int = 0, spacings_mm: Sequence[float] = ()) -> None:
        """Set the number of sensors and their spacings.

        Args:
            sensor_count: 1 to 64; 0 takes it from `spacings_mm`, or else from the stream.
            spacings_mm: From each sensor to the next, tip first, or one value for all. Without
                any, they are measured from the stream.
        """
        text = ", ".join(f"{mm:g}" for mm in validate_spacings(spacings_mm))
        if not sensor_count and len(spacings_mm) > 1:
            sensor_count = len(spacings_mm) + 1
        self.scene_state.refresh()
        sensors = self.scene_state.settings.sensors
        if sensor_count:
            validate_sensor_count(sensor_count)
            parse_spacings(text, sensor_count)
            sensors = resize_sensor_setup(sensors, sensor_count)
        self.scene_state.change_settings(
            sensors=sensors, scope_sensor_count=sensor_count, scope_spacings_text=text
        )

    def set_sensors(self, sensors: SensorSetup) -> None:
        """Set the sensors' names and mounting. A new reference discards the registration."""
        self.scene_state.refresh()
        settings = self.scene_state.settings
        count, text = settings.scope_sensor_count, settings.scope_spacings_text
        if sensors.names != settings.sensors.names:
            count = len(sensors.names)
            try:
                parse_spacings(text, count)
            except KSTMixerError:
                text = ""  # The spacings were those of another scope.
        is_same_reference = sensors.reference == settings.sensors.reference
        self.scene_state.change_settings(
            sensors=sensors,
            scope_sensor_count=count,
            scope_spacings_text=text,
            coordinates=settings.coordinates if is_same_reference else Coordinates.UNKNOWN,
        )

    def detect_sensors(self) -> None:
        """Find the sensors, their order and their axis signs from the scope's current shape."""
        state = self.scene_state
        model = state.trained_model.value
        spacings_mm = (model and model.spacings_mm) or state.spacings_mm or None
        discovery = discover_sensors(self.get_recent_frames(), state.settings.sensors, spacings_mm)
        self.set_sensors(discovery.setup)
        self.report_message(discovery.note)

    def reverse_sensors(self) -> None:
        """Take the other end of the sensor chain as the tip."""
        self.set_sensors(reverse_sensor_order(self.scene_state.settings.sensors))

    def refresh(self) -> None:
        """Also split the recording when a sensor first appears: a file's columns are fixed."""
        super().refresh()
        writer, sensors = self.recorder.writer, self.scene_state.settings.sensors
        if writer is None or (count := self._count_streamed_sensors()) <= len(sensors.names):
            return
        self.scene_state.change_settings(sensors=resize_sensor_setup(sensors, count))
        super().refresh()
        stem = re.sub(r"-part\d+$", "", writer.path.stem)
        path = find_unused_path(lambda number: writer.path.with_stem(f"{stem}-part{number + 1}"))
        self.record(path, self.recorder.notes)
        message = _(
            "Sensor {count} has appeared, so the recording continues in {path}. To record a "
            "single file, choose your scope or enter its number of sensors first."
        )
        self.report_message(message.format(count=count, path=path))

    def _update_connection(self) -> None:
        """Name as many default sensors as the stream has, unless their number is stated."""
        sensors, count = self.scene_state.settings.sensors, self._count_streamed_sensors()
        if count not in (0, len(sensors.names)) and not self.is_recording:
            self.scene_state.change_settings(sensors=resize_sensor_setup(sensors, count))
        super()._update_connection()

    def _count_streamed_sensors(self) -> int:
        """Return the stream's number of default sensors; 0 if it is stated or not known yet."""
        settings, source = self.scene_state.settings, self.live_source
        sensors = settings.sensors
        is_automatic = (
            not (settings.scope_sensor_count or sensors.flipped)
            and self.store.get_node(Role.MODEL) is None
            and sensors.names == get_default_sensor_names(len(sensors.names))
        )
        if not is_automatic or source is None or not source.downsampled_history:
            return 0
        count = len(find_default_sensors(source.received_names))
        # A missing sensor may be late, so the count decreases only after a second of frames.
        return count if len(source.downsampled_history) > 2 or count > len(sensors.names) else 0


def resize_sensor_setup(sensors: SensorSetup, count: int) -> SensorSetup:
    """Return `sensors` truncated to `count` names, or extended with default names."""
    candidates = (*sensors.names, *get_default_sensor_names(count + 1))
    names = tuple(name for name in dict.fromkeys(candidates) if name != sensors.reference)[:count]
    flipped = tuple(name for name in sensors.flipped if name in names)
    return replace(sensors, names=names, flipped=flipped)
