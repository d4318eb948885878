import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import make_rigid_transform, transform_points
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.registration.touch import measure_scope_tip, measure_stylus_tip
from Testing.geometry.random_poses import make_random_rigid_transform

POSE = make_random_rigid_transform(1)


def test_the_scope_point_includes_the_tip_offset():
    sensors = SensorSetup(("A",), flipped=("A",), tip_offset_mm=10.0)
    touched = measure_scope_tip([Frame(0, {"A": POSE})], sensors)
    np.testing.assert_allclose(touched, transform_points(POSE, np.array([0, 0, -10.0])))


def test_the_stylus_point_is_relative_to_the_reference():
    sensors, tip = SensorSetup(reference="Phantom"), np.array([1.0, 2, 150])
    for phantom in (make_random_rigid_transform(2), make_random_rigid_transform(3)):
        frames = [Frame(0, {"Stylus": phantom @ POSE, "Phantom": phantom})]
        touched = measure_stylus_tip(
            frames, sensors, "Stylus", make_rigid_transform(np.eye(3), tip)
        )
        np.testing.assert_allclose(touched, transform_points(POSE, tip))


def test_a_moving_or_lost_tool_is_rejected():
    moving = [
        Frame(x, {"A": make_rigid_transform(np.eye(3), np.array([x, 0, 0]))}) for x in range(30)
    ]
    with pytest.raises(KSTMixerError, match="A was moving"):
        measure_scope_tip(moving, SensorSetup(("A",)))
    with pytest.raises(KSTMixerError, match="B is not being tracked"):
        measure_scope_tip(moving, SensorSetup(("B",)))
