"""The `qt` module: Qt's classes in one namespace, each wrapped on first access."""

from functools import cache
from typing import Any

from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

from KSTMixerLib.standalone.desktop.ctk_widgets import ctkCollapsibleButton, ctkPathLineEdit
from KSTMixerLib.standalone.desktop.mrml_widgets import qMRMLNodeComboBox
from KSTMixerLib.standalone.desktop.strict_qt import make_strict_class

_SLICER_WIDGETS = {
    widget.__name__: widget for widget in (ctkCollapsibleButton, ctkPathLineEdit, qMRMLNodeComboBox)
}


class QUiLoader(QtUiTools.QUiLoader):
    """Also creates the CTK and MRML widgets of a .ui file."""

    def createWidget(self, class_name: str, parent: Any = None, name: str = "") -> Any:
        if class_name not in _SLICER_WIDGETS:
            return super().createWidget(class_name, parent, name)
        widget = _SLICER_WIDGETS[class_name](parent)
        widget.setObjectName(name)
        return widget


class QFileDialog(QtWidgets.QFileDialog):
    """Returns only the selected paths, as PythonQt does; PySide6 also returns the filter."""

    @staticmethod
    def getOpenFileName(*arguments: Any) -> str:
        return QtWidgets.QFileDialog.getOpenFileName(*arguments)[0]

    @staticmethod
    def getOpenFileNames(*arguments: Any) -> list[str]:
        return QtWidgets.QFileDialog.getOpenFileNames(*arguments)[0]

    @staticmethod
    def getSaveFileName(*arguments: Any) -> str:
        return QtWidgets.QFileDialog.getSaveFileName(*arguments)[0]


@cache
def get_qt_class(name: str) -> type:
    if name in ("QUiLoader", "QFileDialog"):
        return make_strict_class(globals()[name])
    for module in (QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and hasattr(module, name):
            return make_strict_class(getattr(module, name))
    raise AttributeError(f"qt has no class {name}")
