import json

import numpy as np
import pytest

from KSTMixerLib.anatomy.curve_file import LAYOUT, read_colon, write_colon
from KSTMixerLib.anatomy.markers import assign_clicked_markers
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.simulation.phantom import make_demo_phantom

SHIFT = np.array([0.0, 0, 20])


def write_shifted_curve(path, shift, has_anchors):
    """Write a colon with markers on its wall, shift only its curve, and return the markers."""
    colon = make_demo_phantom().colon
    colon = assign_clicked_markers(colon, colon.markers + np.array([0, 12, 0]))
    write_colon(colon, path)
    content = json.loads(path.read_text())
    curve = content["markups"][0]
    for point in curve["controlPoints"]:
        point["position"] = (point["position"] + shift).tolist()
    if not has_anchors:
        measurement = next(each for each in curve["measurements"] if each["name"] == LAYOUT)
        layout = json.loads(measurement["description"])
        del layout["anchors_ras"]
        measurement["description"] = json.dumps(layout)
    path.write_text(json.dumps(content))
    return colon.markers


@pytest.mark.parametrize(("shift", "has_anchors"), [(SHIFT, True), (0 * SHIFT, False)])
def test_markers_keep_their_position_relative_to_the_curve(tmp_path, shift, has_anchors):
    markers = write_shifted_curve(tmp_path / "c.mrk.json", shift, has_anchors)
    moved = read_colon(tmp_path / "c.mrk.json").markers
    np.testing.assert_allclose(moved, markers + shift, atol=0.01)


def test_a_shifted_curve_without_anchors_is_rejected(tmp_path):
    write_shifted_curve(tmp_path / "c.mrk.json", SHIFT, has_anchors=False)
    with pytest.raises(KSTMixerError, match="without its markers"):
        read_colon(tmp_path / "c.mrk.json")
