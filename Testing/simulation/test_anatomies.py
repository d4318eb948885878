import numpy as np
import pytest

from KSTMixerLib.geometry import curves
from KSTMixerLib.simulation.anatomies import MAX_LENGTH_MM, sample_anatomy, sample_marked_phantom


def sample_colons(redundancy):
    random = np.random.default_rng(0)
    return [sample_anatomy(random, redundancy) for _ in range(8)]


def test_redundancy_spans_short_phantoms_to_long_human_colons():
    short, long = (np.median([c.length_mm for c in sample_colons(each)]) for each in (0.0, 1.0))
    assert 600 < short < 900
    assert 1700 < long < MAX_LENGTH_MM


@pytest.mark.parametrize("redundancy", [0.2, 0.9])
def test_an_anatomy_has_no_kink_and_runs_from_left_to_right(redundancy):
    for colon in sample_colons(redundancy):
        tangents = curves.compute_tangents(colon.centerline)
        assert np.quantile(np.vecdot(tangents[1:], tangents[:-1]), 0.01) > 0.3
        descending = colon.interpolate_centerline(colon.segment_ends_mm[1:3].mean())
        assert descending[0] < colon.centerline[-1, 0]
        assert 4.0 <= colon.radii_mm.min() < colon.radii_mm.max() <= 40.0


def test_a_marked_phantom_is_an_untraced_curve_through_its_markers():
    colon = sample_marked_phantom(np.random.default_rng(1))
    assert not colon.traced
    assert curves.project_points(colon.centerline, colon.markers)[1].max() < 2.0
