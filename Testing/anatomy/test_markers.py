import numpy as np
import pytest

from KSTMixerLib.anatomy.errors import LocatedError
from KSTMixerLib.anatomy.markers import assign_clicked_markers, distribute_markers_evenly
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.simulation.phantom import make_demo_phantom

COLON = make_demo_phantom().colon


def test_even_markers_run_from_the_cecum_to_one_gap_short_of_the_anus():
    arcs = distribute_markers_evenly(COLON, 4).marker_arcs_mm
    np.testing.assert_allclose(arcs / COLON.length_mm, [1, 0.75, 0.5, 0.25])


def test_markers_on_the_outer_wall_may_be_clicked_in_any_order():
    on_wall = COLON.markers + np.array([0, 14.0, 0])
    colon = assign_clicked_markers(COLON, np.random.default_rng(0).permutation(on_wall))
    np.testing.assert_array_equal(colon.markers, on_wall)
    np.testing.assert_allclose(colon.marker_arcs_mm, COLON.marker_arcs_mm, atol=20)


def test_a_marker_on_a_wide_loop_is_not_given_to_a_narrow_neighbor():
    hairpin = np.array([[0, 0, 0], [0, 0, 200], [45, 0, 200], [45, 0, 0.0]])
    colon = Colon.from_centerline(hairpin, np.array([8.0, 8, 28, 28]))
    marked = assign_clicked_markers(colon, np.array([[17.0, 0, 50], [0, 8, 100]]))
    np.testing.assert_allclose(marked.marker_arcs_mm, [395, 100], atol=3)


@pytest.mark.parametrize(
    ("point", "expected_message"),
    [([0, 300.0, 0], "from the colon's wall"), (COLON.markers[3], "same position")],
)
def test_a_distant_or_duplicate_marker_is_rejected_with_its_position(point, expected_message):
    with pytest.raises(LocatedError, match=expected_message) as caught:
        assign_clicked_markers(COLON, np.vstack([COLON.markers, point]))
    np.testing.assert_array_equal(caught.value.position, point)
