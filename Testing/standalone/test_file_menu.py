import pytest
from PySide6.QtGui import QAction

from Testing.standalone import user


@pytest.fixture
def trigger_action(application, scene):
    def trigger_action(label, *answers):
        actions = application.window.findChildren(QAction)
        with user.answer_dialogs(*answers) as texts:
            next(a for a in actions if a.text().replace("&", "").startswith(label)).trigger()
        return texts

    return trigger_action


def add_polyp(scene):
    scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Polyps").AddControlPoint(1, 2, 3)


def test_scene_round_trips_through_save_close_and_open(
    application, scene, trigger_action, ct_path, tmp_path
):
    trigger_action("Open CT", ct_path)
    add_polyp(scene)
    trigger_action("Save scene", tmp_path / "my scène")
    trigger_action("Close scene")
    assert scene.GetFirstNodeByName("Polyps") is None
    trigger_action("Open scene", tmp_path / "my scène.mrb")
    assert tuple(scene.GetFirstNodeByName("Polyps").GetNthControlPointPosition(0)) == (1, 2, 3)
    view = application.window.views.slices["Red"]
    assert view.logic.GetBackgroundLayer().GetVolumeNode().GetName() == "côlon ct"
    assert view.node.GetDimensions()[:2] == view.render_window.GetSize()


def test_close_asks_before_discarding_unsaved_data(scene, trigger_action):
    add_polyp(scene)
    trigger_action("Close scene", "Cancel")
    assert scene.GetFirstNodeByName("Polyps")
    trigger_action("Close scene", "Discard")
    assert scene.GetFirstNodeByName("Polyps") is None


def test_file_of_another_type_is_reported_and_keeps_the_scene(scene, trigger_action, tmp_path):
    add_polyp(scene)
    for name in ("notes.mrb", "notes.nrrd"):
        (tmp_path / name).write_text("not what its name says")
    assert "notes.nrrd as a volume" in trigger_action("Open CT", tmp_path / "notes.nrrd", "OK")[-1]
    assert "as a scene" in trigger_action("Open scene", "Discard", tmp_path / "notes.mrb", "OK")[-1]
    assert scene.GetFirstNodeByName("Polyps")
