import ctk
import pytest
import slicer
from PySide6.QtWidgets import QToolButton

from KSTMixerLib.standalone.desktop.strict_qt import unwrap_value
from Testing.standalone import user

FORM = """<ui version="4.0"><class>Form</class>
<widget class="QWidget" name="form"><layout class="QVBoxLayout">
 <item><widget class="ctkCollapsibleButton" name="section">
  <property name="text"><string>Inputs</string></property>
  <property name="collapsed"><bool>true</bool></property>
  <layout class="QVBoxLayout">
   <item><widget class="qMRMLNodeComboBox" name="selector">
    <property name="nodeTypes"><stringlist><string>vtkMRMLScalarVolumeNode</string></stringlist>
    </property>
    <property name="noneEnabled"><bool>true</bool></property>
    <property name="noneDisplay"><string>No CT</string></property>
   </widget></item>
   <item><widget class="ctkPathLineEdit" name="path"/></item>
  </layout></widget></item>
</layout></widget>
<customwidgets>
 <customwidget><class>ctkCollapsibleButton</class><extends>QWidget</extends>
  <container>1</container></customwidget>
 <customwidget><class>qMRMLNodeComboBox</class><extends>QWidget</extends></customwidget>
 <customwidget><class>ctkPathLineEdit</class><extends>QWidget</extends></customwidget>
</customwidgets></ui>"""


@pytest.fixture
def ui(application, scene, tmp_path):
    (tmp_path / "form.ui").write_text(FORM)
    form = slicer.util.loadUI(str(tmp_path / "form.ui"))
    application.window.replace_panel().layout().addWidget(form)
    ui = slicer.util.childWidgetVariables(form)
    ui.selector.setMRMLScene(scene)
    user.toggle_section(ui.section)
    return ui


def test_collapsed_section_rejects_input(ui):
    assert (ui.section.text, ui.section.collapsed) == ("Inputs", False)
    user.toggle_section(ui.section)
    assert ui.section.collapsed
    with pytest.raises(AssertionError, match="collapsed"):
        user.type_text(ui.path, "run.csv")


def test_expanding_restores_the_last_set_visibility(ui):
    ui.selector.visible = False
    user.toggle_section(ui.section)
    assert not ui.path.visible
    ui.selector.visible, ui.path.visible = True, False
    assert not ui.selector.visible
    user.toggle_section(ui.section)
    assert (ui.selector.visible, ui.path.visible) == (True, False)


def test_selector_lists_matching_nodes_by_current_name(ui, scene):
    ct = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT")
    scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", "Mask")
    scene.AddNewNodeByClass("vtkMRMLModelNode", "Wall")
    ct.SetName("Prone")
    assert user.list_items(ui.selector) == ["No CT", "Prone", "Mask"]


def test_selector_emits_node_activated_for_code_and_user_selection(ui, scene):
    reported = []
    ui.selector.nodeActivated.connect(lambda node: reported.append(node))
    prone, supine = (scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name) for name in "PS")
    user.select_item(ui.selector, "P")
    ui.selector.setCurrentNode(supine)
    user.select_item(ui.selector, "No CT")
    assert reported == [prone, supine, None]


def test_removing_the_selected_node_selects_its_neighbor(ui, scene):
    prone, supine = (scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode") for _ in range(2))
    ui.selector.setCurrentNode(supine)
    scene.RemoveNode(supine)
    assert ui.selector.currentNode() is prone


def test_selector_without_none_selects_the_first_node(ui, scene):
    ui.selector.noneEnabled = False
    ct = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT")
    assert ui.selector.currentNode() is ct


def test_path_is_emitted_at_every_keystroke(ui):
    reported = []
    ui.path.currentPathChanged.connect(lambda path: reported.append(path))
    user.type_text(ui.path, "é 1")
    assert reported == ["é", "é ", "é 1"]


def test_directory_filter_opens_a_directory_dialog(ui, tmp_path):
    reported = []
    ui.path.filters = ctk.ctkPathLineEdit.Dirs
    ui.path.currentPathChanged.connect(lambda path: reported.append(path))
    with user.answer_dialogs(tmp_path):
        user.click_widget(unwrap_value(ui.path).findChild(QToolButton))
    assert reported == [str(tmp_path)]


def test_erased_path_emits_only_valid_input_changed(ui):
    user.type_text(ui.path, "a")
    emitted = []
    ui.path.currentPathChanged.connect(lambda path: emitted.append(path))
    ui.path.validInputChanged.connect(lambda is_valid: emitted.append(is_valid))
    user.type_text(ui.path, "")
    assert emitted == [False]


def test_startup_environment_is_the_process_environment(application, monkeypatch):
    monkeypatch.setenv("WORD", "colon")
    assert slicer.util.startupEnvironment()["WORD"] == "colon"


def test_confirmation_dialog_returns_the_answer(application):
    with user.answer_dialogs("OK", "Cancel") as texts:
        assert slicer.util.confirmOkCancelDisplay("Install?")
        assert not slicer.util.confirmOkCancelDisplay("Sure?")
    assert texts == ["Install?", "Sure?"]
