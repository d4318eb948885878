"""Substitutes for the CTK widgets that the panel uses."""

from typing import Any

from PySide6.QtCore import Property, QEvent, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QLineEdit, QToolButton, QWidget

_BAR_HEIGHT = 24


class ctkCollapsibleButton(QWidget):
    """A section with a title bar. Collapsing hides its children, and expanding restores them."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._collapsed = self._is_updating = False
        self._hidden_children: set[QWidget] = set()
        self._bar = QToolButton(self, arrowType=Qt.ArrowType.DownArrow)
        self._bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._bar.clicked.connect(lambda: self._set_collapsed(not self._collapsed))
        self.setContentsMargins(0, _BAR_HEIGHT, 0, 0)

    def _set_collapsed(self, collapsed: bool) -> None:
        if collapsed == self._collapsed:
            return
        self._collapsed = collapsed
        self._bar.setArrowType(Qt.ArrowType.RightArrow if collapsed else Qt.ArrowType.DownArrow)
        self.setMinimumHeight(_BAR_HEIGHT if collapsed else 0)
        self.setMaximumHeight(_BAR_HEIGHT if collapsed else QWidget().maximumHeight())
        if self.isVisible():
            self._update_children()

    def _update_children(self) -> None:
        self._is_updating = True
        for child in self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            child.installEventFilter(self)
            if self._collapsed and child is not self._bar and not child.isHidden():
                self._hidden_children.add(child)
                child.hide()
                # Otherwise Qt would send no event when the module itself hides the child.
                child.setAttribute(Qt.WidgetAttribute.WA_WState_ExplicitShowHide, False)
        while self._hidden_children and not self._collapsed:
            self._hidden_children.pop().show()
        self._is_updating = False

    def eventFilter(self, child: QWidget, event: QEvent) -> bool:
        if event.type() == QEvent.Type.HideToParent and not self._is_updating:
            self._hidden_children.discard(child)
        elif event.type() == QEvent.Type.ShowToParent and not self._is_updating:
            self._update_children()
        return False

    def showEvent(self, event: Any) -> None:
        self._update_children()

    def resizeEvent(self, event: Any) -> None:
        self._bar.setGeometry(0, 0, self.width(), _BAR_HEIGHT)
        self._bar.raise_()

    text = Property(str, lambda self: self._bar.text(), lambda self, text: self._bar.setText(text))
    collapsed = Property(bool, lambda self: self._collapsed, _set_collapsed)


class ctkPathLineEdit(QWidget):
    """A text field for a path, with a browse button."""

    Dirs, Files = 0x001, 0x002
    currentPathChanged = Signal(str)
    validInputChanged = Signal(bool)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._filters = self.Dirs | self.Files
        self._field = QLineEdit()
        self._has_valid_input = False
        self._field.textChanged.connect(self._emit_changes)
        self.setFocusProxy(self._field)
        button = QToolButton(text="...")
        button.clicked.connect(self._browse_path)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(self._field)
        row.addWidget(button)

    def setCurrentPath(self, path: str) -> None:
        self._field.setText(path)

    def _emit_changes(self, text: str) -> None:
        """Emit CTK's signals: empty `text` is invalid input, with no `currentPathChanged`."""
        was_valid, self._has_valid_input = self._has_valid_input, bool(text)
        if text:
            self.currentPathChanged.emit(text)
        if self._has_valid_input != was_valid:
            self.validInputChanged.emit(self._has_valid_input)

    def _browse_path(self) -> None:
        if self._filters & self.Files:
            path, _ = QFileDialog.getOpenFileName(self, "Open a file", self._field.text())
        else:
            path = QFileDialog.getExistingDirectory(self, "Select a directory", self._field.text())
        if path:
            self.setCurrentPath(path)

    def _set_filters(self, filters: int) -> None:
        self._filters = filters

    currentPath = Property(str, lambda self: self._field.text(), setCurrentPath)
    filters = Property(int, lambda self: self._filters, _set_filters)
