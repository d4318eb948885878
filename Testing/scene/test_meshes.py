import numpy as np
import pytest
from vtkmodules.vtkFiltersCore import vtkMassProperties

from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import compute_norms, transform_points
from KSTMixerLib.scene.meshes import Mesh, Spheres, Tube
from Testing.geometry.random_poses import make_random_rigid_transform


@pytest.mark.parametrize("seed", range(5))
def test_tube_has_constant_radius_and_outward_normals_in_any_pose(colon, seed):
    line = transform_points(make_random_rigid_transform(seed), colon.centerline)
    tube = Tube(len(line), 3.0, side_count=8)
    tube.set_polyline(line)
    assert compute_norms(tube.points.reshape(-1, 8, 3) - line[:, None]) == pytest.approx(
        3.0, abs=1e-3
    )
    mass_properties = vtkMassProperties()
    mass_properties.SetInputData(tube.poly_data)
    octagon_mm2 = 2 * np.sqrt(2) * 3.0**2
    assert mass_properties.GetVolume() == pytest.approx(
        octagon_mm2 * curves.compute_arc_lengths(line)[-1], rel=0.02
    )
    triangles = np.array(tube.poly_data.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    winding_normals = Mesh(tube.points, triangles).normals
    assert np.vecdot(winding_normals, tube.normals)[8:-8].min() > 0.8


def test_nan_sphere_has_zero_radius():
    spheres = Spheres(3)
    spheres.set_centers(
        np.array([[np.nan] * 3, [50.0, 0, 0], [0, 0, 0]]), np.array([1.0, 2.0, np.nan])
    )
    assert compute_norms(spheres.points - [50, 0, 0]).max() == pytest.approx(2.0, abs=1e-4)
