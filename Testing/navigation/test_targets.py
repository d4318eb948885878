from itertools import groupby

import numpy as np
import pytest

from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.navigation.targets import TargetMonitor, TargetProximity

STRAIGHT = Colon.from_centerline(np.array([[0.0, 0, 0], [0, 0, 1000]]))
PASSING_SEQUENCE = [
    TargetProximity.FAR,
    TargetProximity.APPROACHING,
    TargetProximity.AT_TARGET,
    TargetProximity.PASSED,
    TargetProximity.FAR,
]


def make_monitor():
    return TargetMonitor(STRAIGHT, ["Polyp"], np.array([[15.0, 0, 500]]))


def list_proximities(arcs):
    monitor = make_monitor()
    return [
        proximity
        for proximity, _ in groupby(monitor.measure_targets(arc)[0].proximity for arc in arcs)
    ]


def test_the_distance_is_along_the_colon_and_positive_toward_the_cecum():
    assert make_monitor().measure_targets(420.0)[0].distance_mm == pytest.approx(80)
    assert make_monitor().measure_targets(530.0)[0].distance_mm == pytest.approx(-30)


@pytest.mark.parametrize("sign", [1, -1])
def test_proximities_follow_the_direction_of_travel(sign):
    assert list_proximities(np.arange(200.0, 800, 2)[::sign]) == PASSING_SEQUENCE


def test_a_passed_target_is_approached_again_after_a_reversal():
    arcs = np.concatenate([np.arange(450.0, 580), np.arange(580.0, 520, -1)])
    assert list_proximities(arcs)[-2:] == [TargetProximity.PASSED, TargetProximity.APPROACHING]


def test_jitter_is_no_reversal():
    resting = 560 + np.random.default_rng(0).uniform(-4, 4, 200)
    assert list_proximities(np.concatenate([np.arange(450.0, 560), resting]))[2:] == [
        TargetProximity.PASSED
    ]


def test_a_lost_tip_is_far_from_every_target():
    assert make_monitor().measure_targets(np.nan)[0].proximity is TargetProximity.FAR
