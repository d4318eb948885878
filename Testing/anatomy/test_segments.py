import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.anatomy.segments import estimate_segment_ends
from KSTMixerLib.geometry import curves
from KSTMixerLib.simulation.phantom import make_demo_phantom
from Testing.geometry.random_poses import make_random_rigid_transform

COLON = make_demo_phantom().colon


@given(st.integers(0, 999))
def test_the_flexures_are_found_in_any_pose(seed):
    estimate = estimate_segment_ends(
        COLON.apply_transform(make_random_rigid_transform(seed)).centerline
    )
    np.testing.assert_allclose(estimate, COLON.segment_ends_mm, atol=25)


@given(st.integers(0, 999), st.integers(2, 30))
def test_any_line_gets_boundaries_in_order(seed, count):
    line = np.random.default_rng(seed).normal(0, 50, (count, 3))
    ends = [0, *estimate_segment_ends(line), curves.compute_arc_lengths(line)[-1]]
    assert (np.diff(ends) > 0).all()
