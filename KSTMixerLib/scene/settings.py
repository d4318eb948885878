"""The module's settings and selected nodes, saved with the scene."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import slicer
from slicer.util import NodeModify

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import parse_json
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.nodes import Node, Scene, add_owned_node, get_node_tag
from KSTMixerLib.tracker.defaults import DEFAULT_HOST, DEFAULT_PORT

FORMAT_VERSION = 1
_MODULE = "KSTMixer"
_NODE_CLASS = "vtkMRMLScriptedModuleNode"
_DAMAGED_MESSAGE = (
    "The KSTMixer settings in this scene are damaged. Choose them again in the panel."
)


class InputKind(StrEnum):
    CONNECT = "connect"
    LISTEN = "listen"
    SCENE = "scene"


class Coordinates(StrEnum):
    """How the tracker's coordinates relate to the CT's."""

    UNKNOWN = "unknown"
    CT = "ct"
    REGISTERED = "registered"


class Role(StrEnum):
    """What a node is used for. Saved scenes hold these values, so they never change."""

    CT = "CT"
    COLON_ENDS = "ColonEnds"
    CENTERLINE = "Centerline"
    MARKERS = "Markers"
    SEGMENT_BOUNDARIES = "SegmentBoundaries"
    TARGETS = "Targets"
    LANDMARKS = "Landmarks"
    REGISTRATION = "Registration"
    STYLUS_TIP = "StylusTip"
    CAMERA_TO_CT = "CameraToCT"
    MODEL = "Model"
    SURFACE = "Surface"
    REVIEW = "Review"


@dataclass(frozen=True)
class Settings:
    """The panel's settings. A field that a saved scene lacks takes its default value."""

    input_kind: InputKind = InputKind.CONNECT
    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    sensors: SensorSetup = field(default_factory=SensorSetup)
    coordinates: Coordinates = Coordinates.UNKNOWN
    stylus: str = ""
    """The tool that touches landmarks; empty for the scope's tip."""
    scope_sensor_count: int = 0
    """The stated number of the scope's sensors; 0 if it is not stated."""
    scope_spacings_text: str = ""
    """The stated sensor spacings in mm, separated by commas; empty if they are not stated."""
    display: DisplayOptions = field(default_factory=DisplayOptions)


class SettingsStore:
    """Stateless accessor of the module's singleton parameter node."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @property
    def parameter_node(self) -> Node:
        node = self.scene.GetSingletonNode(_MODULE, _NODE_CLASS)
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetName(_MODULE)
            node.SetSingletonTag(_MODULE)
            node = self.scene.AddNode(node)
        # Closing the scene clears the attribute, and scenes of version 1 lack it.
        if node.GetAttribute("ModuleName") != _MODULE:
            node.SetAttribute("ModuleName", _MODULE)
        return node

    def read_settings(self) -> Settings:
        node = self.parameter_node
        version = node.GetParameter("FormatVersion") or str(FORMAT_VERSION)
        if parse_json(version, int, _DAMAGED_MESSAGE) > FORMAT_VERSION:
            raise KSTMixerError(
                "This scene was saved by a newer KSTMixer. Update the extension to use it."
            )
        return parse_json(node.GetParameter("Settings") or "{}", _parse_settings, _DAMAGED_MESSAGE)

    def write_settings(self, settings: Settings) -> None:
        node = self.parameter_node
        with NodeModify(node):
            node.SetParameter("FormatVersion", str(FORMAT_VERSION))
            node.SetParameter("Settings", json.dumps(_serialize_settings(settings)))

    def get_node(self, role: Role) -> Node | None:
        return self.parameter_node.GetNodeReference(role.value)

    def set_node(self, role: Role, node: Node | None) -> None:
        self.parameter_node.SetNodeReferenceID(role.value, None if node is None else node.GetID())

    def get_output_node(self, role: Role, class_name: str, name: str) -> Node:
        """Return the node selected for `role` if its tag is `name`, else a new tagged node."""
        node = self.get_node(role)
        return node if get_node_tag(node) == name else add_owned_node(self.scene, class_name, name)


def _serialize_settings(settings: Settings) -> dict[str, Any]:
    """Return the JSON value of `settings`. Saved scenes hold these keys, so they never change."""
    display = settings.display
    return {
        "input_kind": settings.input_kind,
        "host": settings.host,
        "port": settings.port,
        "sensors": settings.sensors.to_json(),
        "coordinates": settings.coordinates,
        "stylus": settings.stylus,
        "training_sensor_count": settings.scope_sensor_count,
        "training_spacing": settings.scope_spacings_text,
        "display": {
            "surface": display.surface,
            "radii": display.radii,
            "truth": display.truth,
            "ct_in_3d": display.ct_in_3d,
            "follow_tip": display.follow_tip,
            "endoscope": display.endoscope,
        },
    }


def _parse_settings(stored: dict[str, Any]) -> Settings:
    """Invert `_serialize_settings`; a key that `stored` lacks takes its default value."""
    defaults = _serialize_settings(Settings())
    values = defaults | stored
    display = defaults["display"] | values["display"]
    return Settings(
        input_kind=InputKind(values["input_kind"]),
        host=str(values["host"]),
        port=int(values["port"]),
        sensors=SensorSetup.from_json(values["sensors"]),
        coordinates=Coordinates(values["coordinates"]),
        stylus=str(values["stylus"]),
        scope_sensor_count=int(values["training_sensor_count"]),
        scope_spacings_text=str(values["training_spacing"]),
        display=DisplayOptions(
            surface=bool(display["surface"]),
            radii=bool(display["radii"]),
            truth=bool(display["truth"]),
            ct_in_3d=bool(display["ct_in_3d"]),
            follow_tip=bool(display["follow_tip"]),
            endoscope=bool(display["endoscope"]),
        ),
    )
