import numpy as np
import pytest
import slicer

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.scene.volumes import add_volume_node, read_volume_node, show_ct
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.scene.node_helpers import add_transform

OBLIQUE = make_random_rigid_transform(4) @ np.diag([0.8, 1.0, 2.5, 1.0])


def make_block_volume():
    voxels = np.zeros((10, 12, 14), np.int16)
    voxels[2:4, 3:8, 5:7], voxels[6:8, 1:3, 9:12] = 1, 2
    return Volume(voxels, OBLIQUE)


def get_voxel_positions(volume, mask):
    return volume.convert_indices_to_ras(np.argwhere(mask))


def add_segmentation(scene, volume):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Segments")
    node.CreateDefaultDisplayNodes()
    labels = add_volume_node(scene, volume, "Labels", label_map=True)
    slicer.modules.segmentations.logic().ImportLabelmapToSegmentationNode(labels, node)
    return node


@pytest.mark.parametrize("label_map", [False, True])
def test_oblique_volume_is_read_with_its_parent_transform(scene, label_map):
    node = add_volume_node(scene, make_block_volume(), "Blocks", label_map)
    assert node.GetImageData().GetScalarComponentAsDouble(10, 2, 7, 0) == 2
    node.SetAndObserveTransformNodeID(add_transform(scene, make_random_rigid_transform(5)).GetID())
    actual = read_volume_node(node)
    assert np.array_equal(actual.voxels, make_block_volume().voxels)
    assert actual.ijk_to_ras == pytest.approx(make_random_rigid_transform(5) @ OBLIQUE)


def test_segmentation_is_read_as_its_visible_segments(scene):
    blocks = make_block_volume()
    node = add_segmentation(scene, blocks)
    node.GetDisplayNode().SetSegmentVisibility(node.GetSegmentation().GetNthSegmentID(0), False)
    actual = read_volume_node(node)
    assert get_voxel_positions(actual, actual.voxels) == pytest.approx(
        get_voxel_positions(blocks, blocks.voxels == 2), abs=1e-3
    )


@pytest.mark.parametrize(
    ("class_name", "expected_message"),
    [("vtkMRMLScalarVolumeNode", "is empty"), ("vtkMRMLSegmentationNode", "no visible segment")],
)
def test_empty_node_is_rejected(scene, class_name, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        read_volume_node(scene.AddNewNodeByClass(class_name))


def test_show_ct_sets_all_slices_and_keeps_a_manual_window(application, scene):
    node = add_volume_node(scene, Volume(make_block_volume().voxels * 520 - 1000, OBLIQUE), "CT")
    show_ct(node)
    for view in application.window.views.slices.values():
        assert view.logic.GetSliceCompositeNode().GetBackgroundVolumeID() == node.GetID()
    assert node.GetDisplayNode().GetWindowLevelMin() == -1000
    node.GetDisplayNode().SetWindowLevel(400, 40)
    show_ct(node)
    assert node.GetDisplayNode().GetWindow() == 400


def test_a_mask_is_shown_as_labels(application, scene):
    node = add_volume_node(
        scene, Volume(make_block_volume().voxels > 0, OBLIQUE), "Mask", label_map=True
    )
    show_ct(node)
    composite = application.window.views.slices["Red"].logic.GetSliceCompositeNode()
    assert composite.GetLabelVolumeID() == node.GetID()
