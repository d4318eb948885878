import pytest

from Benchmarks.measurement import Measurement


@pytest.mark.parametrize(
    ("measurement", "expected"),
    [
        (Measurement("tick", 3.0, "ms", maximum=3), True),
        (Measurement("tick", 3.01, "ms", maximum=3), False),
        (Measurement("rate", 19.9, "frames/s", minimum=20), False),
        (Measurement("lost", 1, "frames", maximum=0), False),
        (Measurement("lost", float("nan"), "frames", maximum=0), False),
        (Measurement("reading", 1.0, "s", tenfold_value=10.0), True),
        (Measurement("reading", 1.0, "s", maximum=2, tenfold_value=30.0), False),
        (Measurement("reading", 1.0, "s"), None),
    ],
)
def test_a_value_is_checked_against_its_target_and_its_growth(measurement, expected):
    assert measurement.to_json()["meets_target"] is expected
    assert ("MISSED" in measurement.format_row()) is (expected is False)


def test_a_row_shows_the_value_with_its_target_and_its_growth():
    row = Measurement("tick", 2.5, "ms", maximum=3, tenfold_value=5).format_row()
    assert " ".join(row.split()) == "tick 2.5 ms at most 3 5 ms 2 x ok"
