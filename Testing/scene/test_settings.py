import json
from dataclasses import fields

import pytest
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.settings import Coordinates, InputKind, Role, Settings

CUSTOM_SETTINGS = Settings(
    input_kind=InputKind.LISTEN,
    host="localhost",
    port=2000,
    sensors=SensorSetup(('Tip "1" <é>', "Mid; 2%20"), ("Mid; 2%20",), 12.5, "Reference"),
    coordinates=Coordinates.REGISTERED,
    display=DisplayOptions(radii=True, surface=False),
)


def test_settings_and_selected_nodes_round_trip_through_a_saved_scene(scene, store, reopen_scene):
    store.write_settings(CUSTOM_SETTINGS)
    store.set_node(Role.REGISTRATION, scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "Mine"))
    reopen_scene()
    assert store.read_settings() == CUSTOM_SETTINGS
    assert store.read_settings().coordinates is Coordinates.REGISTERED
    assert store.get_node(Role.REGISTRATION).GetName() == "Mine"
    assert scene.GetNumberOfNodesByClass("vtkMRMLScriptedModuleNode") == 1


def test_closing_the_scene_resets_settings_and_keeps_the_observed_node(scene, store):
    observed = store.parameter_node
    store.write_settings(CUSTOM_SETTINGS)
    store.set_node(Role.CT, scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"))
    scene.Clear(False)
    scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    assert store.read_settings() == Settings()
    assert store.get_node(Role.CT) is None
    assert store.parameter_node is observed


def test_slicer_and_the_store_share_one_parameter_node(scene, store):
    class KSTMixerLogic(ScriptedLoadableModuleLogic):
        pass

    assert store.parameter_node.GetAttribute("ModuleName") == "KSTMixer"
    scene.Clear(False)
    assert store.parameter_node.GetAttribute("ModuleName") == "KSTMixer"
    assert KSTMixerLogic().getParameterNode() is store.parameter_node


def test_writing_emits_one_modified_event_per_change(store):
    events = []
    observer = store.parameter_node.AddObserver("ModifiedEvent", lambda *event: events.append(1))
    store.write_settings(CUSTOM_SETTINGS)
    store.write_settings(CUSTOM_SETTINGS)
    store.parameter_node.RemoveObserver(observer)
    assert len(events) == 1


def test_missing_settings_take_their_defaults(store):
    store.parameter_node.SetParameter("Settings", '{"port": 7, "display": {"radii": true}}')
    assert store.read_settings() == Settings(port=7, display=DisplayOptions(radii=True))


@pytest.mark.parametrize(
    ("name", "value", "expected_message"),
    [
        ("FormatVersion", "2", "newer"),
        ("Settings", "{", "damaged"),
        ("Settings", '{"input_kind": "pigeon"}', "damaged"),
        ("Settings", '{"sensors": {}}', "damaged"),
    ],
)
def test_unreadable_settings_are_rejected(store, name, value, expected_message):
    store.parameter_node.SetParameter(name, value)
    with pytest.raises(KSTMixerError, match=expected_message):
        store.read_settings()


def test_settings_are_read_and_written_with_the_keys_of_version_1(store):
    stored = {
        "input_kind": "listen",
        "host": "localhost",
        "port": 2000,
        "sensors": {"names": ["A", "B"], "flipped": ["B"], "tip_offset_mm": 4.0, "reference": "R"},
        "coordinates": "registered",
        "stylus": "Stylus",
        "display": {
            "surface": False,
            "radii": True,
            "truth": False,
            "ct_in_3d": False,
            "follow_tip": True,
            "endoscope": True,
        },
    }
    store.parameter_node.SetParameter("Settings", json.dumps(stored))
    store.write_settings(store.read_settings())
    written = json.loads(store.parameter_node.GetParameter("Settings"))
    assert {key: written[key] for key in stored} == stored


def test_every_field_of_the_settings_has_a_stored_key(store):
    store.write_settings(Settings())
    written = json.loads(store.parameter_node.GetParameter("Settings"))
    assert len(written) == len(fields(Settings))
    assert len(written["display"]) == len(fields(DisplayOptions))
