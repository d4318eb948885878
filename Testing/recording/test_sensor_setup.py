import json

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.sensor_setup import SensorSetup
from Testing.geometry.random_poses import make_random_rigid_transform

SETUP = SensorSetup(("Tip", "Rear"), flipped=("Rear",), tip_offset_mm=5.0, reference="Phantom")
ON_PHANTOM = {
    "Tip": make_random_rigid_transform(1),
    "Rear": make_random_rigid_transform(2),
    "Phantom": np.eye(4),
}


def test_moving_the_phantom_with_its_reference_moves_no_sensor():
    moved = {name: make_random_rigid_transform(3) @ pose for name, pose in ON_PHANTOM.items()}
    track = SETUP.track_from_frames([Frame(0, moved)])
    assert track.positions[0, 0] == pytest.approx(ON_PHANTOM["Tip"][:3, 3])


def test_only_a_flipped_sensor_has_its_direction_reversed():
    tip, rear = SETUP.track_from_frames([Frame(0, ON_PHANTOM)]).directions[0]
    assert tip == pytest.approx(ON_PHANTOM["Tip"][:3, 2])
    assert rear == pytest.approx(-ON_PHANTOM["Rear"][:3, 2])


def test_lost_reference_loses_every_sensor():
    assert not SETUP.track_from_frames(
        [Frame(0, {"Tip": make_random_rigid_transform(1)})]
    ).present.any()


def test_json_round_trip_preserves_setup():
    assert SensorSetup.from_json(json.loads(json.dumps(SETUP.to_json()))) == SETUP


@pytest.mark.parametrize(
    ("names", "expected_message"), [((), "1 to 64"), (("Tip", "Phantom"), "twice")]
)
def test_no_sensors_or_a_repeated_name_is_rejected(names, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        SensorSetup(names, reference="Phantom")
