import numpy as np
import pytest

from KSTMixerLib.anatomy.lumen import compute_air_mask
from KSTMixerLib.anatomy.surface import MAX_VERTICES, extract_lumen_surface, make_tube_surface
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import compute_norms
from Testing.anatomy.shapes import RADIUS, Scan, make_omega_curve


def assert_matches_wall(surface, colon, tolerance_mm):
    """Assert the radius at each vertex's own arc, which fails for a vertex of another loop."""
    outward = surface.vertices - colon.interpolate_centerline(surface.arcs_mm)
    errors = np.abs(compute_norms(outward) - RADIUS)[surface.arcs_mm > 5]
    assert np.percentile(errors, 98) < tolerance_mm
    assert errors.max() < 5 * tolerance_mm
    first, second, third = np.moveaxis(surface.vertices[surface.triangles], 1, 0)
    normals = np.cross(second - first, third - first)
    assert np.mean(np.vecdot(normals, outward[surface.triangles[:, 0]]) > 0) > 0.97
    assert compute_norms(normals).sum() / 2 == pytest.approx(
        2 * np.pi * RADIUS * colon.length_mm, rel=0.1
    )
    assert np.ptp(surface.arcs_mm[surface.triangles], axis=1).max() < 80
    assert len(surface.vertices) <= MAX_VERTICES


def test_a_tube_has_the_colons_radius_and_faces_outward():
    colon = Colon.from_centerline(make_omega_curve(), RADIUS)
    assert_matches_wall(make_tube_surface(colon), colon, 0.01)


def test_touching_loops_keep_their_own_vertices():
    line = make_omega_curve(gap=0.0)
    colon = Colon.from_centerline(line, RADIUS)
    scan = Scan(line, spacing=(1.0, 1.0, 2.0), rotation=np.diag([1.0, -1, 1]), margin=18)
    assert_matches_wall(extract_lumen_surface(scan.make_mask(), colon), colon, 1.0)


def test_the_surface_of_a_phantom_excludes_room_air():
    scan, colon = Scan(make_omega_curve()), Colon.from_centerline(make_omega_curve(), RADIUS)
    air_mask = compute_air_mask(scan.make_ct(scan.make_phantom_ct()), colon.centerline)
    assert_matches_wall(extract_lumen_surface(air_mask, colon), colon, 1.0)


def test_a_centerline_from_another_volume_is_rejected():
    scan = Scan(make_omega_curve(), spacing=(3, 3, 3))
    with pytest.raises(KSTMixerError, match="outside this volume's lumen"):
        extract_lumen_surface(scan.make_mask(), Colon.from_centerline(make_omega_curve() + 500))
