"""The drawn scope stays inside the drawn wall, with the pretrained model on a simulated run."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from KSTMixerLib.anatomy.surface import extract_lumen_surface, make_tube_surface
from KSTMixerLib.geometry.transforms import compute_norms, normalize_vectors
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.navigation.scope_path import ScopePathEstimator
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from Testing.demo_data import get_pretrained_model, simulate_held_out_run
from Testing.scene.node_helpers import get_model_points

FRAME_COUNT = 10
ANUS_RADIUS_MM = 20.0
TOLERANCE_MM = 1.0


@pytest.fixture(scope="module")
def estimated_frames():
    """Return `(scope, displacements)` of evenly spaced `ok` frames with the tip past the rectum."""
    model, track = get_pretrained_model(), simulate_held_out_run().compute_scope_track()
    estimates = Estimator(model).process(track)
    is_ok = np.array([status is Status.OK for status in estimates.statuses])
    is_inserted = estimates.tip_arcs_mm > model.colon.segment_ends_mm[0]
    assert is_ok[is_inserted].mean() > 0.8
    indices = np.flatnonzero(is_ok & is_inserted)
    indices = indices[np.linspace(0, len(indices) - 1, FRAME_COUNT).astype(int)]
    estimator = ScopePathEstimator(model.colon)
    rows = [slice(index, index + 1) for index in indices]
    return [
        (estimator.estimate_path(track[row], estimates[row]), estimates[row].displacements[0])
        for row in rows
    ]


def get_inserted_vertices(scene, anus):
    """Return the scope's vertices from its tip to where it leaves the colon."""
    rings = get_model_points(scene, "Scope").reshape(-1, 8, 3)
    ring_count = (compute_norms(rings.mean(axis=1) - anus) < ANUS_RADIUS_MM).argmax()
    assert ring_count > 0
    return rings[:ring_count].reshape(-1, 3)


def compute_winding_numbers(points, poly_data):
    """Return the mesh's solid angle around each point, over 4 pi: about 1 inside, 0 outside."""
    vertices = vtk_to_numpy(poly_data.GetPoints().GetData())
    triangles = vtk_to_numpy(poly_data.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    numbers = []
    for point in points:
        a, b, c = normalize_vectors(vertices - point)[triangles.T]
        cosine_sum = 1 + np.vecdot(a, b) + np.vecdot(b, c) + np.vecdot(c, a)
        numbers.append(np.arctan2(np.vecdot(a, np.cross(b, c)), cosine_sum).sum() / (2 * np.pi))
    return np.array(numbers)


def measure_protrusion_mm(points, poly_data):
    """Return the largest distance from the mesh of a point outside it, or 0."""
    distance = vtkImplicitPolyDataDistance()
    distance.SetInput(poly_data)
    distances_mm = np.array([distance.EvaluateFunction(point) for point in points.tolist()])
    # Where two loops overlap, the nearest triangle can give an inside point a positive sign.
    for index in np.argsort(-distances_mm)[: (distances_mm > 0).sum()]:
        if compute_winding_numbers(points[[index]], poly_data)[0] < 0.5:
            return distances_mm[index]
    return 0.0


@pytest.mark.parametrize("wall_source", ["tube", "ct"])
def test_scope_mesh_lies_inside_the_wall_mesh(
    scene, tracking_display, estimated_frames, wall_source
):
    colon = get_pretrained_model().colon
    surface = (
        make_tube_surface(colon)
        if wall_source == "tube"
        else extract_lumen_surface(make_synthetic_ct(colon), colon)
    )
    tracking_display.set_colon(colon, surface)
    wall = scene.GetFirstNodeByName("Deformed colon").GetPolyData()
    for scope, displacements in estimated_frames:
        tracking_display.draw_frame(scope=scope, displacements=displacements)
        vertices = get_inserted_vertices(scene, colon.displace_centerline(displacements)[0])
        assert measure_protrusion_mm(vertices, wall) < TOLERANCE_MM


def test_scope_mesh_protrudes_from_the_undeformed_wall(scene, tracking_display, estimated_frames):
    colon = get_pretrained_model().colon
    tracking_display.set_colon(colon)
    tracking_display.draw_frame(scope=estimated_frames[FRAME_COUNT // 2][0])
    wall = scene.GetFirstNodeByName("Deformed colon").GetPolyData()
    assert measure_protrusion_mm(get_inserted_vertices(scene, colon.anus), wall) > 5 * TOLERANCE_MM
