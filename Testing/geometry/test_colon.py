import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import transform_points
from Testing.geometry.random_poses import make_random_rigid_transform

seeds = st.integers(0, 9999)


def make_random_colon(seed):
    steps = np.random.default_rng(seed).normal([0, 0, 70], [40, 40, 10], (10, 3))
    return Colon.from_markers(np.zeros(3), steps.cumsum(axis=0)[::-1])


def make_straight_colon(length):
    return Colon.from_centerline(np.array([[0, 0, 0], [0, 0, length]], dtype=float))


@given(seeds)
def test_marker_weights_interpolate_and_keep_the_anus_fixed(seed):
    colon = make_random_colon(seed)
    np.testing.assert_allclose(
        colon.compute_marker_weights(colon.marker_arcs_mm), np.eye(10), atol=1e-9
    )
    np.testing.assert_allclose(colon.deformed_centerline(colon.markers + 9)[0], colon.anus)
    np.testing.assert_allclose(colon.deformed_centerline(colon.markers), colon.centerline)


@given(seeds)
def test_deformation_commutes_with_rigid_transforms(seed):
    colon, transform = make_random_colon(seed), make_random_rigid_transform(seed)
    displaced = colon.markers + np.random.default_rng(seed).normal(0, 10, (10, 3))
    transformed_first = colon.apply_transform(transform).deformed_centerline(
        transform_points(transform, displaced)
    )
    expected = transform_points(transform, colon.deformed_centerline(displaced))
    np.testing.assert_allclose(transformed_first, expected, atol=1e-6)


@given(seeds)
def test_a_colon_round_trips_through_json(seed):
    stored = make_random_colon(seed).to_json()
    assert Colon.from_json(json.loads(json.dumps(stored))).to_json() == stored


def test_a_long_colon_gets_more_markers():
    assert [len(make_straight_colon(length).markers) for length in (800, 2250)] == [12, 23]


def test_segments_run_from_the_rectum_to_the_cecum():
    names = [make_straight_colon(1000).get_segment_name(arc) for arc in (-5, 200, 700, 1005)]
    assert names == ["Rectum", "Sigmoid", "Transverse", "Cecum"]


@pytest.mark.parametrize("field", ["marker_arcs_mm", "segment_ends_mm"])
def test_markers_or_boundaries_out_of_order_are_rejected(field):
    colon = make_straight_colon(1000)
    with pytest.raises(KSTMixerError, match="out of order"):
        replace(colon, **{field: getattr(colon, field)[::-1]})


@pytest.mark.parametrize("length", [1.2, 1e9, np.nan])
def test_an_out_of_range_length_is_rejected(length):
    with pytest.raises(KSTMixerError, match="millimeters"):
        make_straight_colon(length)
