import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from KSTMixerLib.anatomy.centerline import trace_colon
from KSTMixerLib.anatomy.errors import LocatedError, place_in_message
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.errors import KSTMixerError
from Testing.anatomy.shapes import RADIUS, Scan, compute_centerline_errors, make_omega_curve

LINE = make_omega_curve()
DEFECT_POSITION = LINE[300]


@pytest.fixture(scope="module")
def scan():
    return Scan(LINE)


def assert_traced(volume, line=LINE):
    colon = trace_colon(volume, line[0], line[-1])
    length_error, distance = compute_centerline_errors(line, colon)
    assert length_error < 0.015
    assert distance < 1.0
    assert np.median(colon.radii_mm) == pytest.approx(RADIUS, abs=0.7)
    np.testing.assert_allclose(colon.centerline[[0, -1]], line[[0, -1]], atol=0.1)


def get_error_position(volume, expected_message, anus=LINE[0], cecum=LINE[-1]):
    with pytest.raises(LocatedError, match=expected_message) as caught:
        trace_colon(volume, anus, cecum)
    position = caught.value.position
    np.testing.assert_allclose(
        place_in_message(f"kstmixer: {caught.value}\n"), position, atol=0.051
    )
    return position


def test_a_mask_gives_the_tubes_axis_and_radius(scan):
    assert_traced(scan.make_mask())


def test_a_noisy_low_dose_ct_is_traced(scan):
    assert_traced(scan.make_ct(scan.make_patient_ct(), noise=90))


@pytest.mark.parametrize(("wall", "wall_hu"), [(1.2, 100), (6.0, 400)])
def test_a_phantom_open_to_room_air_is_traced_inside(scan, wall, wall_hu):
    assert_traced(scan.make_ct(scan.make_phantom_ct(wall, wall_hu)))


def test_a_phantom_that_is_open_at_both_ends_is_traced_inside(scan):
    hounsfield = scan.make_phantom_ct()
    hounsfield[scan.nearest == len(LINE) - 1] = -1000
    assert_traced(scan.make_ct(hounsfield))


def test_an_oblique_anisotropic_left_handed_grid_is_traced():
    axes = Rotation.from_rotvec([0.3, 0.5, 0.2]).as_matrix() * [1, 1, -1]
    oblique = Scan(LINE, spacing=(0.9, 0.9, 3.0), rotation=axes, margin=22)
    assert_traced(oblique.make_mask())
    assert_traced(oblique.make_ct(oblique.make_phantom_ct()))


def test_tagged_fluid_is_lumen_even_where_it_fills_the_colon(scan):
    for axis, flooded in [(1, scan.points[..., 1] < 3), (2, scan.points[..., 2] > 60)]:
        hounsfield = scan.make_patient_ct()
        hounsfield[scan.lumen & flooded & (scan.points[..., 2] > 0)] = 400 + 100 * axis
        assert_traced(scan.make_ct(hounsfield))


def test_bone_beside_the_colon_is_not_lumen(scan):
    hounsfield = scan.make_patient_ct()
    hounsfield[
        (np.abs(scan.points[..., 1] + 23) < 6) & scan.make_ball_mask(DEFECT_POSITION, 60)
    ] = 700
    assert_traced(scan.make_ct(hounsfield))


@pytest.mark.parametrize("overlap", [0.0, 5.0])
def test_touching_loops_are_traced_without_a_shortcut(overlap):
    line = make_omega_curve(gap=-overlap)
    assert_traced(Scan(line).make_mask(), line)


@pytest.mark.parametrize("overlap", [9.0, 14.0])
def test_loops_that_have_merged_are_rejected_at_the_neck(overlap):
    line = make_omega_curve(gap=-overlap)
    position = get_error_position(Scan(line).make_mask(), "forks", line[0], line[-1])
    assert np.linalg.norm(position - [0, 0, -25]) < 20


def test_a_shortcut_between_touching_end_points_is_rejected():
    line = make_omega_curve(gap=-14.0)
    inside_loop = line[np.flatnonzero(line[:, 2] > -45)[[0, -1]]]
    with pytest.raises(KSTMixerError):
        trace_colon(Scan(line).make_mask(), *inside_loop)


def test_a_hole_in_a_phantom_is_reported_with_its_position(scan):
    hounsfield = scan.make_phantom_ct()
    hounsfield[scan.make_ball_mask(DEFECT_POSITION + np.array([0, 15, 0]), 11)] = -1000
    assert (
        np.linalg.norm(get_error_position(scan.make_ct(hounsfield), "leak") - DEFECT_POSITION) < 25
    )


@pytest.mark.parametrize("make_hounsfield", [Scan.make_patient_ct, Scan.make_phantom_ct])
def test_a_collapsed_section_is_reported_with_its_position(scan, make_hounsfield):
    hounsfield = make_hounsfield(scan)
    hounsfield[scan.lumen & scan.make_ball_mask(DEFECT_POSITION, 20)] = 30
    assert (
        np.linalg.norm(get_error_position(scan.make_ct(hounsfield), "collapsed") - DEFECT_POSITION)
        < 30
    )


def test_a_very_narrow_lumen_counts_as_collapsed(scan):
    lumen = scan.lumen & ~(scan.make_ball_mask(DEFECT_POSITION, 20) & (scan.distances > 1.6))
    assert (
        np.linalg.norm(get_error_position(scan.make_volume(lumen), "collapsed") - DEFECT_POSITION)
        < 25
    )


@pytest.mark.parametrize("make_hounsfield", [Scan.make_patient_ct, Scan.make_phantom_ct])
@pytest.mark.parametrize("end", ["anus", "cecum"])
def test_an_end_point_outside_the_lumen_is_reported_with_its_position(scan, make_hounsfield, end):
    point = LINE[60 if end == "anus" else -60] + np.array([0, 28, 0])
    position = get_error_position(
        scan.make_ct(make_hounsfield(scan)), f"{end} point is outside", **{end: point}
    )
    assert np.linalg.norm(position - point) < 3


def test_an_end_point_far_outside_the_volume_is_reported(scan):
    get_error_position(scan.make_mask(), "anus point is outside", anus=np.array([5e4, -5e4, 0]))


def test_identical_end_points_are_rejected(scan):
    with pytest.raises(KSTMixerError, match="one at each end"):
        trace_colon(scan.make_mask(), LINE[50], LINE[50])


def test_a_volume_in_meters_is_rejected(scan):
    with pytest.raises(KSTMixerError, match="spacing"):
        trace_colon(Volume(scan.lumen, np.diag([1e-3, 1e-3, 1e-3, 1])), LINE[0], LINE[-1])


def test_a_ct_that_is_not_in_hounsfield_units_is_rejected(scan):
    shifted = scan.make_ct(scan.make_patient_ct()).voxels.clip(-1024) + 1024
    with pytest.raises(KSTMixerError, match="Hounsfield"):
        trace_colon(scan.make_volume(shifted), LINE[0], LINE[-1])


def test_a_located_error_keeps_its_message_and_position_when_pickled():
    restored = pickle.loads(pickle.dumps(LocatedError("The lumen leaks.", np.array([1.25, 2, 3]))))
    assert str(restored) == "The lumen leaks. Place (RAS): 1.2, 2.0, 3.0"
    np.testing.assert_array_equal(restored.position, [1.25, 2, 3])


def test_other_messages_have_no_position():
    assert place_in_message("There is no volume file at 1.0, 2.0, 3.0") is None
