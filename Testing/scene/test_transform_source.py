import numpy as np
import pytest

from KSTMixerLib.scene.transform_source import TransformSource
from KSTMixerLib.scene.transforms import write_matrix
from Testing.geometry.random_poses import make_random_rigid_transform
from Testing.scene.node_helpers import add_transform

NAMES = ("Tip", "Middle", "AVeryLongSensorNameToTracker")


@pytest.fixture
def source(scene):
    source = TransformSource(scene, NAMES)
    yield source
    source.close()


def add_tools(scene, names=NAMES):
    return [scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name) for name in names]


def move_nodes(nodes, seed):
    for node in nodes:
        write_matrix(node, make_random_rigid_transform(seed))


def test_no_frame_is_lost_between_polls(scene, source):
    nodes = add_tools(scene)
    for seed in (0, 1, 1, 2):
        move_nodes(nodes, seed)
    frames = source.poll()
    assert [tuple(frame.poses) for frame in frames] == [NAMES] * 4
    assert frames[3].poses["Middle"] == pytest.approx(make_random_rigid_transform(2))
    assert (np.diff([frame.time_s for frame in frames]) > 0).all()
    assert source.state.message == "Following transform nodes."
    assert source.poll() == []


def test_idle_identity_and_scaled_nodes_are_lost_sensors(scene, source):
    tip, middle, last = add_tools(scene)
    move_nodes([tip, middle, last], 0)
    move_nodes([tip, last], 1)
    move_nodes([tip], 2)
    write_matrix(middle, np.eye(4))
    write_matrix(last, np.diag([2.0, 2, 2, 1]))
    assert [len(frame.poses) for frame in source.poll()] == [3, 2, 1]
    assert "Middle holds the identity" in source.state.message
    move_nodes([middle], 3)
    assert "not rigid" in source.state.message


@pytest.mark.parametrize("attribute", ["TransformStatus", "OpenIGTLink.TransformStatus"])
def test_a_node_whose_status_is_not_ok_is_a_lost_sensor(scene, source, attribute):
    nodes, messages = add_tools(scene), []
    for seed, status in enumerate(["OK", "OUT_OF_VIEW", "OK"]):
        # OpenIGTLinkIF sets the matrix and then the status, inside one StartModify.
        was_modifying = nodes[0].StartModify()
        move_nodes(nodes[:1], seed)
        nodes[0].SetAttribute(attribute, status)
        nodes[0].EndModify(was_modifying)
        move_nodes(nodes[1:], seed)
        messages.append(source.state.message)
    assert [tuple(frame.poses) for frame in source.poll()] == [NAMES, NAMES[1:], NAMES]
    assert ["OUT_OF_VIEW" in message for message in messages] == [False, True, False]


def test_truncated_name_matches_and_other_tools_are_included(scene, source):
    move_nodes(add_tools(scene, ["Stylus", *(name[:20] for name in NAMES)]), 0)
    assert set(source.poll()[0].poses) == {"Stylus", *NAMES}


def test_ambiguous_truncated_name_is_reported(scene):
    source = TransformSource(scene, [NAMES[2] + "1", NAMES[2] + "2"])
    add_tools(scene, [NAMES[2][:20]])
    assert not source.state.connected
    assert source.state.names_seen == (NAMES[2][:20],)
    assert "collide" in source.state.message
    source.close()


def test_missing_or_idle_node_is_reported_by_name(scene, source):
    add_tools(scene, NAMES[1:])
    assert "No transform node is named Tip." in source.state.message
    add_tools(scene, NAMES[:1])
    assert "Nothing moves Tip" in source.state.message


def test_parent_motion_produces_no_frame(scene, source):
    parent = add_transform(scene, make_random_rigid_transform(0))
    nodes = add_tools(scene)
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())
    move_nodes([parent], 1)
    # A reading of the first move would be returned as a frame before this one.
    move_nodes(nodes, 2)
    frames = source.poll()
    assert len(frames) == 1
    assert frames[0].poses["Tip"] == pytest.approx(make_random_rigid_transform(2))


def test_source_continues_after_the_scene_is_closed(scene, source, tracking_display):
    add_tools(scene)
    assert source.state.names_seen == NAMES
    scene.Clear(False)
    assert not source.state.connected
    move_nodes(add_tools(scene), 0)
    assert len(source.poll()) == 1


def test_closed_source_returns_no_frames(scene, source):
    nodes = add_tools(scene)
    source.close()
    move_nodes(nodes + add_tools(scene), 0)
    assert source.poll() == []
