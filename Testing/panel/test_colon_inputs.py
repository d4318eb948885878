import numpy as np
import pytest
import slicer
from vtkmodules.vtkFiltersSources import vtkCylinderSource

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.scene.point_lists import get_or_create_point_list, write_points
from KSTMixerLib.scene.settings import Role
from KSTMixerLib.scene.volumes import extract_colon_volume, load_volume_node, read_volume_node
from Testing.anatomy.dicom_files import (
    EVEN_POSITIONS,
    assert_slice_positions,
    make_slice,
    write_slices,
)
from Testing.anatomy.test_segment_selection import BODY, COLON, END_POINTS, ORGAN, make_bar
from Testing.panel import steps
from Testing.standalone import user

UNEVEN_POSITIONS = np.r_[0:12:2, 12:40:4]


def test_a_model_node_gives_a_centerline(panel, scene):
    cylinder = vtkCylinderSource(center=(30, 40, 50), radius=12, height=140, resolution=32)
    cylinder.Update()
    scene.AddNewNodeByClass("vtkMRMLModelNode", "Lumen").SetAndObservePolyData(cylinder.GetOutput())
    ui, state = steps.expand_section(panel.colon), panel.logic.scene_state
    state.store.set_node(Role.CT, scene.GetFirstNodeByName("Lumen"))
    end_points = np.array([[30.0, -15, 50], [30, 95, 50]])
    write_points(
        get_or_create_point_list(state.store, Role.COLON_ENDS), ("Anus", "Cecum"), end_points
    )
    steps.wait_for_refresh()
    assert ui.ct.currentNode().GetName() == "Lumen"
    user.click_widget(ui.findCenterline)
    steps.wait_for_job(panel)
    colon = state.colon.value
    assert np.abs(colon.centerline[:, [0, 2]] - [30, 50]).max() < 2
    assert np.median(colon.radii_mm) == pytest.approx(12, abs=1)


@pytest.mark.parametrize(
    "layers",
    [
        [COLON + ORGAN, BODY],
        [make_bar(0, 55) + ORGAN, make_bar(50, 100)],
        [make_bar(0, 50), make_bar(50, 100)],
    ],
)
def test_only_the_colon_is_selected_from_visible_segments(scene, tmp_path, layers):
    write_volume(Volume(np.stack(layers, axis=-1), np.eye(4)), tmp_path / "organs.seg.nrrd")
    mask = extract_colon_volume(load_volume_node(scene, tmp_path / "organs.seg.nrrd"), END_POINTS)
    np.testing.assert_allclose(
        mask.convert_indices_to_ras(np.argwhere(mask.voxels)), np.argwhere(COLON)[:, ::-1]
    )


def test_open_ct_resamples_uneven_dicom(scene, tmp_path):
    paths = write_slices(tmp_path, [make_slice(z) for z in UNEVEN_POSITIONS])
    assert_slice_positions(read_volume_node(load_volume_node(scene, paths[0])), 36)


def test_dicom_that_slicer_loaded_is_rejected_only_if_uneven(scene, tmp_path):
    def load_series(name, positions):
        paths = write_slices(tmp_path / name, [make_slice(z) for z in positions])
        return slicer.modules.volumes.logic().AddArchetypeVolume(str(paths[0]), name, 0)

    even = extract_colon_volume(load_series("even", EVEN_POSITIONS), END_POINTS)
    assert_slice_positions(even, 22)
    with pytest.raises(KSTMixerError, match="unevenly spaced"):
        extract_colon_volume(load_series("uneven", UNEVEN_POSITIONS), END_POINTS)
