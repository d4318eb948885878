import pytest
import slicer
from PySide6.QtCore import QCoreApplication, QTranslator
from slicer.i18n import tr, translate

from KSTMixerLib.standalone.module_host import host_module, load_module

MODULE_SOURCE = """
from slicer.ScriptedLoadableModule import *

events = []

class KSTMixer(ScriptedLoadableModule):
    pass

class KSTMixerLogic(ScriptedLoadableModuleLogic):
    pass

class KSTMixerWidget(ScriptedLoadableModuleWidget):
    def setup(self):
        self.logic, self.events = KSTMixerLogic(), events
        events.append(("setup", self.parent.isEntered))

    def enter(self):
        events.append(("enter", self.parent.isEntered))

    def cleanup(self):
        pass
"""


@pytest.fixture
def module_file(tmp_path):
    path = tmp_path / "KSTMixer.py"
    path.write_text(MODULE_SOURCE)
    return path


def test_get_module_logic_creates_the_widget_once_without_entering_it(application, module_file):
    load_module(application.window, module_file)
    logic = slicer.util.getModuleLogic("KSTMixer")
    widget = slicer.util.getModuleWidget("KSTMixer")
    assert widget.logic is logic
    assert widget.events == [("setup", False)]


def test_hosted_module_is_set_up_and_then_entered(application, module_file):
    widget = host_module(application.window, module_file)
    assert widget.events == [("setup", False), ("enter", True)]


def test_get_module_logic_finds_core_modules_and_rejects_unknown_names(application):
    assert slicer.util.getModuleLogic("Markups").IsA("vtkSlicerMarkupsLogic")
    with pytest.raises(RuntimeError, match="Could not find module"):
        slicer.util.getModuleLogic("Unknown")


def test_vtk_module_provides_all_classes(application):
    import vtk

    assert vtk.vtkConeSource().IsA("vtkPolyDataAlgorithm")


def test_text_is_translated_in_the_context_of_the_calling_file(application):
    class ContextTranslator(QTranslator):
        def translate(self, context, text, *_options):
            return f"{context}: {text}"

    assert tr("Start at 5 °") == "Start at 5 °"
    translator = ContextTranslator()
    QCoreApplication.installTranslator(translator)
    try:
        assert translate("Panel", "Start") == "Panel: Start"
        assert tr("Start").endswith("test_module_host: Start")
    finally:
        QCoreApplication.removeTranslator(translator)
