import numpy as np
from scipy.spatial.distance import cdist

from KSTMixerLib.geometry import curves
from KSTMixerLib.simulation.phantom import make_demo_phantom

PHANTOM = make_demo_phantom()
COLON = PHANTOM.colon


def test_the_phantom_has_anatomical_length_and_segment_positions():
    _, sigmoid_end, splenic, hepatic, cecum = COLON.interpolate_centerline(COLON.segment_ends_mm)
    transverse = COLON.interpolate_centerline(COLON.segment_ends_mm[2:4].mean())
    assert 1100 < COLON.length_mm < 1300
    assert max(sigmoid_end[0], splenic[0]) < COLON.anus[0] < min(hepatic[0], cecum[0])
    assert splenic[2] > hepatic[2] > transverse[2] > cecum[2] > COLON.anus[2]
    assert transverse[1] > max(splenic[1], hepatic[1]) + 50


def test_loops_do_not_intersect():
    gaps = cdist(COLON.centerline, COLON.centerline) - COLON.radii_mm - COLON.radii_mm[:, None]
    assert gaps[np.abs(COLON.arcs_mm - COLON.arcs_mm[:, None]) > 100].min() > 8


def test_each_polyp_is_on_the_wall_of_the_segment_in_its_name():
    assert len(PHANTOM.polyps) == 2
    for name, point in PHANTOM.polyps.items():
        arc, distance = curves.project_points(COLON.centerline, point)
        assert name.startswith(COLON.get_segment_name(arc))
        assert 0.8 < distance / np.interp(arc, COLON.arcs_mm, COLON.radii_mm) < 1
