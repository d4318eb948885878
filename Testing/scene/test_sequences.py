from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.recording import Recording, RecordingHeader
from KSTMixerLib.scene.nodes import get_nodes_by_class
from KSTMixerLib.scene.point_lists import read_points
from KSTMixerLib.scene.sequences import MAX_ITEMS, export_to_sequences
from KSTMixerLib.scene.transform_source import TransformSource
from KSTMixerLib.scene.transforms import read_rigid_matrix
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.scene.node_helpers import get_model_points, is_shown_in_3d


@pytest.fixture
def recording():
    poses = np.array([make_random_rigid_transform(seed) for seed in range(8)]).reshape(4, 2, 4, 4)
    poses[2, 1] = np.nan
    markers = np.arange(36.0).reshape(4, 3, 3)
    markers[1, 0] = np.nan
    times_s = np.array([10.0, 10.1, 10.1005, 10.3])
    return Recording(RecordingHeader(("Tip", "Middle")), times_s, poses, markers, name="run")


def test_saved_browser_has_the_poses_and_markers_of_each_frame(scene, recording, reopen_scene):
    export_to_sequences(scene, recording, recording.markers + 1)
    reopen_scene()
    browser = scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
    assert browser.GetNumberOfItems() == 4
    for item, markers in enumerate(recording.markers):
        browser.SetSelectedItemNumber(item)
        tip = read_rigid_matrix(scene.GetFirstNodeByName("Tip"))
        assert tip == pytest.approx(recording.poses[item, 0], abs=1e-3)
        present_markers = markers[~np.isnan(markers[:, 0])]
        for name, expected in (
            ("run true markers", present_markers),
            ("run estimated markers", present_markers + 1),
        ):
            assert read_points(scene.GetFirstNodeByName(name)).positions == pytest.approx(expected)


def test_saved_browser_has_the_estimated_centerline_of_each_frame(
    scene, recording, colon, reopen_scene
):
    displacements = np.random.default_rng(0).normal(0, 5, (4, len(colon.station_arcs_mm), 3))
    displacements[2] = np.nan
    export_to_sequences(scene, recording, colon=colon, displacements=displacements)
    reopen_scene()
    browser = scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
    for item in (3, 1, 0):
        browser.SetSelectedItemNumber(item)
        expected = colon.displace_centerline(displacements[item])
        points = get_model_points(scene, "run estimated centerline")
        np.testing.assert_allclose(points, expected, atol=1e-3)
    assert is_shown_in_3d(scene, "run estimated centerline")
    browser.SetSelectedItemNumber(2)
    poly_data = scene.GetFirstNodeByName("run estimated centerline").GetPolyData()
    assert poly_data is None or poly_data.GetNumberOfPoints() == 0


def test_playback_reproduces_the_recorded_frames(scene, recording):
    browser = export_to_sequences(scene, recording)
    source = TransformSource(scene, recording.header.tool_names)
    for item in (1, 2, 3):
        browser.SetSelectedItemNumber(item)
    frames = source.poll()
    source.close()
    for played, recorded in zip(frames, list(recording.frames())[1:], strict=True):
        assert played.poses.keys() == recorded.poses.keys()
        assert played.poses["Tip"] == pytest.approx(recorded.poses["Tip"])


@pytest.mark.parametrize("count", [0, MAX_ITEMS // 2])
def test_empty_or_oversized_recording_is_rejected_without_adding_nodes(scene, recording, count):
    before = scene.GetNumberOfNodes()
    with pytest.raises(KSTMixerError, match="can go into Sequences"):
        export_to_sequences(scene, recording[np.zeros(count, dtype=int)])
    assert scene.GetNumberOfNodes() == before


def test_a_second_export_replaces_the_first_and_keeps_its_proxies(scene, recording):
    export_to_sequences(scene, recording, recording.markers)
    node_count, tip = scene.GetNumberOfNodes(), scene.GetFirstNodeByName("Tip")
    browser = export_to_sequences(scene, recording, recording.markers + 1)
    assert scene.GetNumberOfNodes() == node_count
    browser.SetSelectedItemNumber(3)
    assert read_rigid_matrix(tip) == pytest.approx(recording.poses[3, 0])
    estimates = read_points(scene.GetFirstNodeByName("run estimated markers")).positions
    assert estimates == pytest.approx(recording.markers[3] + 1)


def test_tool_names_refer_to_the_latest_export_only(scene, recording):
    first = export_to_sequences(scene, recording)
    second = export_to_sequences(scene, replace(recording, name="other"))
    tips = [n for n in get_nodes_by_class(scene, "vtkMRMLTransformNode") if n.GetName() == "Tip"]
    assert [bool(second.GetSequenceNode(tip)) for tip in tips] == [True]
    assert first.GetNumberOfItems() == 4
