"""The module's inputs, read from the scene as plain values."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import vtk_to_numpy

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.model.model_file import deserialize_model
from KSTMixerLib.model.pretrained.pretrained_model import (
    Model,
    PretrainedModel,
    load_pretrained_model,
)
from KSTMixerLib.navigation.adaptation import adapt_model
from KSTMixerLib.recording.scope_layout import validate_spacings
from KSTMixerLib.scene.colon_nodes import read_colon_nodes
from KSTMixerLib.scene.embedded_model import get_embedded_model
from KSTMixerLib.scene.nodes import Node, Scene
from KSTMixerLib.scene.phantom_selection import PhantomSelection
from KSTMixerLib.scene.point_lists import Points, read_points
from KSTMixerLib.scene.registration_quality import (
    RegistrationQuality,
    read_registration_quality,
    write_registration_quality,
)
from KSTMixerLib.scene.settings import Coordinates, Role, Settings, SettingsStore
from KSTMixerLib.scene.transforms import get_world_matrix, read_rigid_matrix, store_transform
from KSTMixerLib.scene.volumes import is_in_lumen


class CachedValue[Value]:
    """A value that is recomputed only when its key changes, or the error from computing it."""

    def __init__(self) -> None:
        self.value: Value | None = None
        self.error: KSTMixerError | None = None
        self.key: Hashable = object()

    @property
    def error_message(self) -> str:
        return str(self.error or "")

    def update(self, key: Hashable, compute: Callable[[], Value | None]) -> None:
        if key != self.key:
            self.key, self.value, self.error = key, None, None
            try:
                self.value = compute()
            except KSTMixerError as error:
                self.error = error

    def get_value(self) -> Value | None:
        """Return the value, or raise the error from computing it."""
        if self.error is not None:
            raise self.error
        return self.value


class SceneState:
    """Polls the scene instead of observing it, so no callback runs on a partly loaded scene."""

    def __init__(self, scene: Scene, show_message: Callable[[str], None] = lambda _: None) -> None:
        self.store = SettingsStore(scene)
        self.phantom = PhantomSelection(self.store, show_message)
        self.stored_settings: CachedValue[Settings] = CachedValue()
        self.colon: CachedValue[Colon] = CachedValue()
        self.stated_spacings_mm: CachedValue[tuple[float, ...]] = CachedValue()
        """The spacings in the settings; None if they are to be measured from the stream."""
        self.trained_model: CachedValue[Model] = CachedValue()
        """The model file that the scene holds; None for the pretrained network."""
        self.model: CachedValue[Model] = CachedValue()
        """The model in use, adapted to the colon and the sensor layout."""
        self.tracker_to_ct: CachedValue[Floats] = CachedValue()
        self.camera_to_ct: CachedValue[Floats] = CachedValue()
        self.targets: CachedValue[Points] = CachedValue()
        self._unchecked_colon: CachedValue[Colon] = CachedValue()
        self._accepted_ct_pose: tuple[object, Hashable] = (None, None)
        self.refresh()

    @property
    def settings(self) -> Settings:
        return self.stored_settings.value or Settings()

    @property
    def registered(self) -> bool:
        return self.settings.coordinates is Coordinates.CT or self.tracker_to_ct.value is not None

    @property
    def spacings_mm(self) -> tuple[float, ...] | None:
        """The spacings of the named sensors; None if they are to be measured from the stream."""
        model, stated = self.trained_model.value, self.stated_spacings_mm.value
        if model is None or model.sensor_count != len(self.settings.sensors.names):
            return stated
        is_adjustable = isinstance(model, PretrainedModel) and stated is not None
        return stated if is_adjustable else model.spacings_mm

    def get_registration_quality(self) -> RegistrationQuality | None:
        node, matrix = self.store.get_node(Role.REGISTRATION), self.tracker_to_ct.value
        return None if node is None or matrix is None else read_registration_quality(node, matrix)

    def set_registration(self, tracker_to_ct: Floats, quality: RegistrationQuality) -> None:
        """Store a registration; a fit to the scope never overwrites one by landmarks."""
        name = "TrackerToCT" if quality.uses_landmarks else "TrackerToCT (scope)"
        node = store_transform(self.store, Role.REGISTRATION, name, tracker_to_ct)
        write_registration_quality(node, tracker_to_ct, quality)
        self.change_settings(coordinates=Coordinates.REGISTERED)

    def change_settings(self, **changes: Any) -> None:
        """Replace the named fields of `Settings` in the scene, and read the scene again."""
        self.stored_settings.update(self.store.parameter_node.GetMTime(), self.store.read_settings)
        self.store.write_settings(replace(self.settings, **changes))
        self.refresh()

    def refresh(self) -> None:
        """Recompute each value whose nodes have changed."""
        get_node = self.store.get_node
        self._read_settings_and_colon()
        if self.phantom.update_selection(self._unchecked_colon.value, self.settings):
            self._read_settings_and_colon()
        self._check_ct_pose()
        layout = (self.settings.scope_spacings_text, len(self.settings.sensors.names))
        self.stated_spacings_mm.update(layout, lambda: parse_spacings(*layout))
        embedded = get_embedded_model(self.store)
        self.trained_model.update(
            embedded and embedded.digest,
            lambda: deserialize_model(embedded.read_content(), embedded.name) if embedded else None,
        )
        self.model.update((self.trained_model.key, self.colon.key, layout), self._create_model)
        uses_node = self.settings.coordinates is Coordinates.REGISTERED
        _update_transform(self.tracker_to_ct, get_node(Role.REGISTRATION) if uses_node else None)
        _update_transform(self.camera_to_ct, get_node(Role.CAMERA_TO_CT))
        targets = get_node(Role.TARGETS)
        self.targets.update(_make_points_key(targets), lambda: read_points(targets))

    def _read_settings_and_colon(self) -> None:
        store, get_node = self.store, self.store.get_node
        self.stored_settings.update(store.parameter_node.GetMTime(), store.read_settings)
        roles = (Role.MARKERS, Role.SEGMENT_BOUNDARIES, Role.COLON_ENDS)
        point_keys = (_make_points_key(get_node(role)) for role in roles)
        key = (_make_curve_key(get_node(Role.CENTERLINE)), *point_keys)
        self._unchecked_colon.update(key, lambda: read_colon_nodes(store))

    def _check_ct_pose(self) -> None:
        """Update `colon`, which is an error while the CT is moved away from the centerline."""
        ct, unchecked = self.store.get_node(Role.CT), self._unchecked_colon
        pose = (
            (ct, self.phantom.revision),
            _make_transform_key(ct and ct.GetParentTransformNode()),
        )
        if pose[0] != self._accepted_ct_pose[0] or unchecked.value is None:
            self._accepted_ct_pose = pose  # PhantomSelection checks a newly selected CT.

        def check_colon() -> Colon | None:
            colon = unchecked.get_value()
            if is_moved and ct and colon and colon.traced and not is_in_lumen(colon.centerline, ct):
                raise KSTMixerError(
                    _(
                        "The CT has been moved, and the centerline is no longer in its lumen. "
                        "Apply the same transform to the centerline, or find it again."
                    )
                )
            self._accepted_ct_pose = pose
            return colon

        is_moved = pose != self._accepted_ct_pose
        self.colon.update((unchecked.key, pose[1], is_moved and pose[0]), check_colon)

    def _create_model(self) -> Model | None:
        trained, colon = self.trained_model.get_value(), self.colon.value
        if colon is None:
            return None
        model = load_pretrained_model(colon) if trained is None else adapt_model(trained, colon)
        if not isinstance(model, PretrainedModel):
            return model
        self.stated_spacings_mm.get_value()
        return replace(model, spacings_mm=self.spacings_mm)


def parse_spacings(text: str, sensor_count: int | None = None) -> tuple[float, ...] | None:
    """Return the spacings in mm that `text` lists, or None if it is blank.

    With `sensor_count`, a single value applies to all sensors, and the count is checked.
    """
    try:
        values = validate_spacings([float(cell) for cell in re.findall(r"[^\s,;]+", text)])
    except ValueError as error:
        message = _('The spacing "{text}" is not a list of numbers. Enter, for example, 125, 145.')
        raise KSTMixerError(message.format(text=text)) from error
    if sensor_count is None or not values:
        return () if sensor_count == 1 else values or None
    if len(values) not in (1, sensor_count - 1):
        message = _("{count} sensors need one spacing or {expected}, not {actual}. Correct either.")
        raise KSTMixerError(
            message.format(count=sensor_count, expected=sensor_count - 1, actual=len(values))
        )
    return values * (sensor_count - 1) if len(values) == 1 else values


def _update_transform(cached: CachedValue[Floats], node: Node | None) -> None:
    cached.update(_make_transform_key(node), lambda: node and read_rigid_matrix(node))


def _make_transform_key(node: Node | None) -> Hashable:
    """Return a key of the matrix: modification times also change on a rename, or in Save."""
    return node and (not node.IsTransformToWorldLinear() or get_world_matrix(node).tobytes())


def _make_points_key(node: Node | None) -> Hashable:
    points = read_points(node)
    return points.labels, points.positions.tobytes()


def _make_curve_key(curve: Node | None) -> Hashable:
    points = curve and curve.GetCurvePointsWorld()
    content = points and vtk_to_numpy(points.GetData()).tobytes()
    return curve and (curve.GetID(), curve.GetTransformNodeID(), content)
