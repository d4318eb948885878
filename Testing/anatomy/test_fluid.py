import numpy as np
import pytest

from KSTMixerLib.anatomy.centerline import trace_colon
from KSTMixerLib.anatomy.fluid import find_untagged_pools
from KSTMixerLib.anatomy.lumen import MAX_AIR_HU
from KSTMixerLib.geometry import curves
from Testing.anatomy.shapes import RADIUS, Scan, make_omega_curve

LINE = make_omega_curve()


@pytest.fixture(scope="module")
def scan():
    return Scan(LINE, spacing=(2, 2, 2), margin=24)


def assert_centered(scan, hounsfield):
    colon = trace_colon(scan.make_ct(hounsfield), LINE[0], LINE[-1])
    assert curves.project_points(LINE, colon.centerline)[1].max() < 3
    assert np.percentile(colon.radii_mm, 25) == pytest.approx(RADIUS, abs=1.5)


@pytest.mark.parametrize(
    ("fluid_hu", "level_mm", "up_sign"), [(30, 0, 1), (0, 6, 1), (10, -4, -1), (150, 7, -1)]
)
def test_lumen_under_a_fluid_level_is_recovered(scan, fluid_hu, level_mm, up_sign):
    hounsfield = scan.make_patient_ct()
    is_below = up_sign * scan.points[..., 1] < level_mm
    hounsfield[scan.lumen & is_below & (scan.points[..., 2] > 0)] = fluid_hu
    assert_centered(scan, hounsfield)


def test_water_in_a_phantom_does_not_open_its_wall(scan):
    hounsfield = scan.make_phantom_ct(wall=3.0, wall_hu=0)
    hounsfield[scan.lumen & (scan.points[..., 1] < 2) & (scan.points[..., 2] > 0)] = 0
    assert_centered(scan, hounsfield)


@pytest.mark.parametrize(
    "make_hounsfield", [Scan.make_patient_ct, lambda scan: scan.make_phantom_ct(8.0)]
)
def test_a_dry_colon_has_no_pool(scan, make_hounsfield):
    voxels = scan.make_ct(make_hounsfield(scan)).voxels
    assert not find_untagged_pools(voxels, voxels < MAX_AIR_HU, np.full(3, 2.0)).any()
