import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.simulation.sensor_layout import choose_spacings, describe_layout


def make_straight_colon(length_mm):
    return Colon.from_centerline(np.array([[0.0, 0.0, 0.0], [0.0, 0.0, length_mm]]))


@given(st.floats(60.0, 9000.0))
def test_the_default_layout_covers_any_colon(length_mm):
    colon = make_straight_colon(length_mm)
    spacings = choose_spacings(colon)
    assert sum(spacings) > length_mm
    assert "cannot" not in describe_layout(colon, spacings)


@pytest.mark.parametrize(
    ("count", "spacings", "expected"),
    [
        (None, None, (160.0,) * 5),
        (1, None, ()),
        (3, None, (400.0,) * 2),
        (None, [100], (100.0,) * 8),
        (3, [100], (100.0,) * 2),
        (None, [100, 120], (100.0, 120.0)),
    ],
)
def test_what_is_not_given_is_chosen_to_cover_the_colon(count, spacings, expected):
    assert choose_spacings(make_straight_colon(750.0), count, spacings) == expected


@pytest.mark.parametrize(
    ("count", "spacings", "cause"),
    [
        (0, None, "1 to 64 sensors"),
        (10**12, [100], "1 to 64 sensors"),
        (None, [0.14], "millimeters"),
        (None, [100, float("nan")], "not nan"),
        (6, [100, 120], "make 3 sensors"),
    ],
)
def test_an_impossible_layout_is_refused(count, spacings, cause):
    with pytest.raises(KSTMixerError, match=cause):
        choose_spacings(make_straight_colon(750.0), count, spacings)
