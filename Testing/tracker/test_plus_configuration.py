from xml.etree import ElementTree

import pytest

from KSTMixerLib.base.resources import get_resource_path
from KSTMixerLib.recording.scope_layout import SCOPE_PRESETS
from KSTMixerLib.recording.sensor_setup import get_default_sensor_names
from KSTMixerLib.tracker.defaults import DEFAULT_PORT

FILE_NAMES = {
    "tip": "PlusDeviceSet_Aurora_TipSensor.xml",
    "aurora-6": "PlusDeviceSet_Aurora_SixSensors.xml",
    "coils-12": "PlusDeviceSet_Aurora_TwelveSensors.xml",
}
BX_BYTES_PER_TOOL = 42
"""Handle, handle status, eight floats, port status and frame number in NDI's BX reply."""
SERIAL_BITS_PER_BYTE = 10


@pytest.mark.parametrize("preset", SCOPE_PRESETS)
def test_plus_configuration_sends_default_names_of_preset(preset):
    root = ElementTree.parse(get_resource_path("PLUS", FILE_NAMES[preset]))
    device, server = root.find("DataCollection/Device"), root.find("PlusOpenIGTLinkServer")
    tools, channel = device.findall("DataSources/*"), device.find("OutputChannels/OutputChannel")
    produced = tuple(f"{tool.get('Id')}To{device.get('ToolReferenceFrame')}" for tool in tools)
    sent = tuple(transform.get("Name") for transform in server.iter("Transform"))
    assert produced == sent == get_default_sensor_names(len(SCOPE_PRESETS[preset].spacings_mm) + 1)
    assert [source.get("Id") for source in channel] == [tool.get("Id") for tool in tools]
    assert server.get("OutputChannelId") == channel.get("Id")
    assert int(server.get("ListeningPort")) == DEFAULT_PORT

    channels_and_ports = {divmod(int(tool.get("PortName")), 100) for tool in tools}
    assert len(channels_and_ports) == len(tools)
    assert {channel_index for channel_index, _ in channels_and_ports} <= {0, 1}
    bytes_per_second = BX_BYTES_PER_TOOL * len(tools) * int(device.get("AcquisitionRate"))
    assert SERIAL_BITS_PER_BYTE * bytes_per_second < int(device.get("BaudRate"))
