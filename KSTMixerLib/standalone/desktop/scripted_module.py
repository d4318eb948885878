"""`slicer.ScriptedLoadableModule`: the base classes of a module written in Python."""

import unittest
from typing import Any

import slicer


class ScriptedLoadableModule:
    def __init__(self, parent: Any) -> None:
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent: Any) -> None:
        self.parent = parent
        self.layout = parent.layout()
        self.moduleName = type(self).__name__.removesuffix("Widget")

    def setup(self) -> None:
        """Do nothing. In developer mode, the desktop adds its Reload and Test buttons here."""

    def onReload(self) -> None:
        slicer.util.reloadScriptedModule(self.moduleName)


class ScriptedLoadableModuleLogic:
    def __init__(self, parent: Any = None) -> None:
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self) -> Any:
        """Return the singleton node tagged with the module's name, creating it if necessary."""
        scene, class_name = slicer.mrmlScene, "vtkMRMLScriptedModuleNode"
        node = scene.GetSingletonNode(self.moduleName, class_name)
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetName(self.moduleName)
            node.SetSingletonTag(self.moduleName)
            node = scene.AddNode(node)
        node.SetAttribute("ModuleName", self.moduleName)
        return node


class ScriptedLoadableModuleTest(unittest.TestCase):
    def runTest(self) -> None:
        for name in unittest.defaultTestLoader.getTestCaseNames(type(self)):
            getattr(self, name)()
