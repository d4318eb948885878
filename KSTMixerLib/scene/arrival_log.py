"""A table node with one row for each arrival that the user reports at a target."""

from datetime import datetime

from slicer.util import NodeModify

from KSTMixerLib.navigation.status import Status
from KSTMixerLib.navigation.targets import TargetReading
from KSTMixerLib.recording.escaping import encode_cell
from KSTMixerLib.scene.nodes import Scene, get_or_create_owned_node

ARRIVALS = "Arrivals"


def log_arrival(
    scene: Scene, reading: TargetReading, time_s: float, status: Status, recording_name: str
) -> None:
    cells = {
        "clock": datetime.now().isoformat(timespec="seconds"),
        "time_s": f"{time_s:.3f}",
        "target": encode_cell([reading.label]),
        "error_mm": f"{reading.distance_mm:.1f}",
        "status": str(status),
        "recording": encode_cell([recording_name]),
    }
    table = get_or_create_owned_node(scene, "vtkMRMLTableNode", ARRIVALS)
    with NodeModify(table):
        for name in cells:
            if table.GetColumnIndex(name) < 0:
                table.AddColumn().SetName(name)
        row = table.AddEmptyRow()
        for name, text in cells.items():
            table.SetCellText(row, table.GetColumnIndex(name), text)
