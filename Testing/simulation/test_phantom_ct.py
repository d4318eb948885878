import numpy as np

from KSTMixerLib.anatomy.centerline import trace_colon
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.phantom_ct import MAX_VOXELS, make_synthetic_ct
from Testing.anatomy.shapes import compute_centerline_errors, make_omega_curve

PHANTOM = make_demo_phantom()


def sample_voxels(volume, points):
    return volume.voxels[tuple(np.rint(volume.convert_ras_to_indices(points)).astype(int).T)]


def test_the_phantom_is_recovered_from_its_ct():
    colon, polyps = PHANTOM.colon, np.array(list(PHANTOM.polyps.values()))
    ct = make_synthetic_ct(colon, polyps)
    assert (sample_voxels(ct, colon.centerline) < -950).all()
    assert (sample_voxels(ct, polyps) > 0).all()
    traced = trace_colon(ct, colon.anus, colon.centerline[-1])
    length_error, distance = compute_centerline_errors(colon.centerline, traced)
    assert length_error < 0.015
    assert distance < 1.5
    assert abs(traced.radii_mm.mean() - colon.radii_mm.mean()) < 1.5


def test_overlapping_loops_are_separated_by_a_wall():
    colon = Colon.from_centerline(make_omega_curve(gap=-4.0), 20.0)
    traced = trace_colon(make_synthetic_ct(colon), colon.anus, colon.centerline[-1])
    assert compute_centerline_errors(colon.centerline, traced)[0] < 0.05


def test_the_synthetic_ct_is_deterministic():
    colon = Colon.from_markers(make_omega_curve()[0], make_omega_curve()[:0:-60])
    np.testing.assert_array_equal(make_synthetic_ct(colon).voxels, make_synthetic_ct(colon).voxels)


def test_the_voxel_count_is_bounded_for_a_large_colon():
    assert (
        make_synthetic_ct(Colon.from_centerline(PHANTOM.colon.centerline * 5)).voxels.size
        < 1.05 * MAX_VOXELS
    )
