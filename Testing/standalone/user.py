"""Simulated mouse and keyboard input, for `qt` widgets and PySide6 widgets."""

import time
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QMessageBox,
    QRadioButton,
    QScrollArea,
    QToolButton,
)

from KSTMixerLib.standalone.desktop.strict_qt import unwrap_value

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


def process_events_for(seconds):
    QTest.qWait(round(1000 * seconds))


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"condition is still false after {timeout_s} s"
        process_events_for(0.01)


def click_widget(widget, position=None):
    """Click `widget` at `position` or at its center. Fail if it is hidden or disabled."""
    widget = _scroll_to_widget(widget)
    if position is None and isinstance(widget, QCheckBox | QRadioButton):
        position = (8, widget.height() // 2)
    point = QPoint(*position) if position else widget.rect().center()
    _send_mouse_move(widget, point)
    QTest.mouseClick(widget, LEFT, pos=point)
    QApplication.processEvents()


def toggle_section(section):
    """Collapse or expand a ctkCollapsibleButton."""
    click_widget(
        unwrap_value(section).findChild(
            QToolButton, options=Qt.FindChildOption.FindDirectChildrenOnly
        )
    )


def click_cell(table, row, column):
    table = _scroll_to_widget(table)
    index = table.model().index(row, column)
    table.scrollTo(index)
    click_widget(table.viewport(), table.visualRect(index).center().toTuple())


def type_text(widget, text):
    """Replace the text of a line edit, spin box or path field by `text`, and press Enter."""
    widget = _scroll_to_widget(widget)
    field = widget.findChild(QLineEdit) or widget
    field.setFocus()
    field.selectAll()
    QTest.keyClick(field, Qt.Key.Key_Delete)
    for character in str(text):
        QTest.sendKeyEvent(
            QTest.KeyAction.Click,
            field,
            Qt.Key.Key_unknown,
            character,
            Qt.KeyboardModifier.NoModifier,
        )
    QTest.keyClick(field, Qt.Key.Key_Return)
    QApplication.processEvents()


def list_items(widget):
    box = _get_combo_box(unwrap_value(widget))
    return [box.itemText(row) for row in range(box.count())]


def select_item(widget, text):
    """Select the item `text` in a combo box or a node selector."""
    box = _get_combo_box(_scroll_to_widget(widget))
    box.showPopup()
    box.view().setCurrentIndex(box.model().index(list_items(box).index(text), 0))
    QTest.keyClick(box.view(), Qt.Key.Key_Return)
    QApplication.processEvents()


def click_in_slice(view, ras):
    """Scroll a slice view to a point in RAS, and click on it."""
    view.node.JumpSliceByOffsetting(*ras)
    to_pixels = type(view.node.GetXYToRAS())()
    to_pixels.Invert(view.node.GetXYToRAS(), to_pixels)
    x, y, _, _ = to_pixels.MultiplyPoint((*ras, 1.0))
    click_widget(view, (round(x), view.height() - 1 - round(y)))


def drag_mouse(widget, start, end, button=LEFT):
    widget = _scroll_to_widget(widget)
    _send_mouse_move(widget, QPoint(*start))
    QTest.mousePress(widget, button, pos=QPoint(*start))
    QTest.mouseMove(widget, QPoint(*end))
    QTest.mouseRelease(widget, button, pos=QPoint(*end))
    QApplication.processEvents()


def turn_wheel(widget, notches):
    widget = _scroll_to_widget(widget)
    center = QPointF(widget.rect().center())
    keys = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase)
    for _ in range(abs(notches)):
        angle = QPoint(0, 120 if notches > 0 else -120)
        QApplication.sendEvent(widget, QWheelEvent(center, center, QPoint(), angle, *keys, False))


@contextmanager
def answer_dialogs(*answers):
    """Answer the dialogs that open: a path or None for files, a button's label for messages.

    Yields the list of the messages' texts and the file dialogs' titles.
    """
    pending, texts = list(answers), []

    def answer_open_dialog():
        dialog = QApplication.activeModalWidget()
        if dialog is None:
            return
        texts.append(dialog.text() if isinstance(dialog, QMessageBox) else dialog.windowTitle())
        try:
            _answer_dialog(dialog, pending.pop(0))
        except Exception:
            dialog.reject()
            raise

    timer = QTimer(interval=10)
    timer.timeout.connect(answer_open_dialog)
    timer.start()
    try:
        yield texts
    finally:
        timer.stop()
    assert not pending, f"only these dialogs opened: {texts}"


def _answer_dialog(dialog, answer):
    if isinstance(dialog, QMessageBox):
        click_widget(
            next(button for button in dialog.buttons() if button.text().replace("&", "") == answer)
        )
    elif answer is None:
        dialog.reject()
    else:
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(answer))
        dialog.accept()


def _send_mouse_move(widget, point):
    """Send a mouse move event directly: QTest moves the real pointer, whose event is delayed."""
    no_button = Qt.MouseButton.NoButton
    positions = (QPointF(point), QPointF(widget.mapToGlobal(point)))
    move = QMouseEvent(
        QEvent.Type.MouseMove, *positions, no_button, no_button, Qt.KeyboardModifier.NoModifier
    )
    QApplication.sendEvent(widget, move)


def _get_combo_box(widget):
    return widget.findChild(QComboBox) or widget


def _scroll_to_widget(widget):
    widget = unwrap_value(widget)
    for _ in range(3):  # A layout request propagates by one parent per pass.
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    for area in widget.window().findChildren(QScrollArea):
        if area.isAncestorOf(widget):
            area.ensureWidgetVisible(widget)
    name = widget.objectName() or type(widget).__name__
    assert widget.isEnabled(), f"{name} is disabled"
    assert not widget.visibleRegion().isEmpty(), f"{name} is hidden or collapsed"
    return widget
