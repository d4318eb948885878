import json

import numpy as np
import pytest
from scipy import ndimage

from KSTMixerLib.anatomy.centerline import trace_colon
from KSTMixerLib.anatomy.errors import LocatedError
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.anatomy.volume_file import read_layers
from Testing.anatomy.shapes import compute_centerline_errors
from Testing.shared_data import get_data_path


def read_reference_centerline(name):
    stored = json.loads(get_data_path("colons", f"{name}_centerline.json").read_text())
    return np.array(stored["points"])[: stored["landmark_index"]["ICVc"] + 1] * [-1, -1, 1]


def make_phantom_ct(mask, anus):
    """Return a CT of a two-voxel wall around `mask` in room air, open at `anus`."""
    lumen = mask.voxels > 0
    (box,) = ndimage.find_objects(lumen.view(np.uint8))
    box = tuple(slice(max(side.start - 15, 0), side.stop + 15) for side in box)
    mask = mask.replace_grid(lumen[box], np.array([side.start for side in box]))
    wall = ndimage.binary_dilation(mask.voxels, iterations=2) & ~mask.voxels
    center, radius = mask.convert_ras_to_indices(anus), 12 / mask.spacing_mm
    wall[tuple(map(slice, *np.clip([center - radius, center + radius], 0, None).astype(int)))] = (
        False
    )
    noise = np.random.default_rng(0).integers(-40, 40, wall.shape, np.int16)
    return Volume(np.where(wall, np.int16(100), np.int16(-1000)) + noise, mask.ijk_to_ras)


@pytest.mark.parametrize("kind", ["mask", "phantom"])
@pytest.mark.parametrize("name", ["gca20_inflated", "gca90_uninflated"])
def test_a_real_colon_is_traced_close_to_its_published_centerline(name, kind):
    reference = read_reference_centerline(name)
    (volume,) = read_layers(get_data_path("colons", f"{name}_mask.nii.gz"))
    if kind == "phantom":
        volume = make_phantom_ct(volume, reference[0])
    colon = trace_colon(volume, reference[0], reference[-1])
    length_error, distance = compute_centerline_errors(reference, colon)
    print(f"{name} {kind}: length off by {length_error:.1%}, mean distance {distance:.2f} mm")
    assert length_error <= 0.04
    assert distance <= 3.0


def test_an_uninflated_colon_is_rejected_for_any_pair_of_gas_pockets():
    (ct,) = read_layers(get_data_path("colons", "totalseg_ct.nii.gz"))
    pockets, _ = ndimage.label(ct.voxels < -800)
    by_size = np.argsort(-np.bincount(pockets.ravel())[1:])[:8] + 1
    depths = ndimage.distance_transform_edt(pockets > 0)
    points = ct.convert_indices_to_ras(np.array(ndimage.maximum_position(depths, pockets, by_size)))
    for anus, cecum in zip(points, np.roll(points, 1, axis=0), strict=True):
        with pytest.raises(LocatedError, match="not inflated"):
            trace_colon(ct, anus, cecum)
