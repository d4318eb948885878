import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import compute_norms

polylines = st.builds(
    lambda seed, count: np.random.default_rng(seed).normal(0, 30, (count, 3)).cumsum(axis=0),
    st.integers(0, 9999),
    st.integers(2, 12),
)


@given(polylines, st.floats(1, 50))
def test_resampling_keeps_the_ends_and_the_step(line, step):
    resampled = curves.resample_polyline(line, step)
    np.testing.assert_allclose(resampled[[0, -1]], line[[0, -1]])
    assert np.diff(curves.compute_arc_lengths(resampled)).max() <= step + 1e-9


@given(polylines, st.floats(0, 1))
def test_a_point_on_the_line_projects_to_its_own_arc(line, fraction):
    arc = fraction * curves.compute_arc_lengths(line)[-1]
    np.testing.assert_allclose(
        curves.project_points(line, curves.interpolate_points(line, arc)), [arc, 0], atol=1e-6
    )


@given(polylines)
def test_the_projection_is_the_nearest_point(line):
    query = line.mean(axis=0) + 7
    assert (
        curves.project_points(line, query)[1]
        <= compute_norms(curves.resample_polyline(line, 0.5) - query).min() + 1e-9
    )


@given(polylines)
def test_a_smooth_curve_interpolates_points_with_a_duplicate(line):
    curve = curves.interpolate_smooth_curve(np.vstack([line[:1], line]), 0.5)
    assert curves.project_points(curve, line)[1].max() < 0.5


@given(polylines)
def test_radial_directions_are_unit_normals(line):
    directions = curves.compute_radial_directions(line, 5)
    np.testing.assert_allclose(compute_norms(directions), 1)
    np.testing.assert_allclose(
        np.vecdot(directions, curves.compute_tangents(line)[:, None]), 0, atol=1e-9
    )


def test_normals_have_unit_length_at_a_right_angle():
    corner = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0], [0, 1, 0], [0, 2, 0], [0, 3, 0.0]])
    np.testing.assert_allclose(compute_norms(curves.compute_transport_normals(corner)), 1)


@given(st.integers(0, 9999), st.sampled_from([None, 1, 2, 3]))
def test_monotonic_alignment_matches_exhaustive_search(seed, max_step):
    costs = np.random.default_rng(seed).random((4, 7))
    candidates = np.array(list(itertools.combinations_with_replacement(range(7), 4)))
    candidates = candidates[np.diff(candidates).max(axis=1) <= (max_step or 7)]
    expected = candidates[costs[range(4), candidates].sum(axis=1).argmin()]
    np.testing.assert_array_equal(curves.find_monotonic_alignment(costs, max_step), expected)


def test_ordered_projection_ignores_a_nearer_loop():
    hairpin = curves.resample_polyline(
        np.array([[0, 0, 0], [0, 0, 90], [10, 0, 90], [10, 0, 0.0]]), 1
    )
    queries = np.array([[6.0, 0, 20], [0, 0, 60], [10, 0, 30]])
    np.testing.assert_allclose(curves.project_ordered_points(hairpin, queries), [20, 60, 160])
