"""The base class of the panel's sections, and helpers for their widgets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _

from KSTMixerLib.base.resources import get_resource_path
from KSTMixerLib.logic.module_logic import ModuleLogic
from KSTMixerLib.panel import preferences
from KSTMixerLib.panel.dependencies import run_with_openigtlink
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.settings import InputKind, Role, Settings

RECORDING_FILTER = _("Recordings (*.csv *.dat *.mha *.nrrd);;All files (*)")
type Action = Callable[[], object]


class Section:
    """A collapsible part of the panel, whose layout is Resources/UI/`UI_NAME`.ui."""

    UI_NAME: ClassVar[str]

    def __init__(self, logic: ModuleLogic, run_action: Callable[[Action], None]) -> None:
        self.logic, self.scene_state, self.store = logic, logic.scene_state, logic.store
        self.run_action = run_action
        self.widget = slicer.util.loadUI(str(get_resource_path("UI", f"{self.UI_NAME}.ui")))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self._title = self.ui.section.text
        self._selectors: dict[Role, Any] = {}
        self._shown_settings: Settings | None = None
        self._phantom_revision = self.scene_state.phantom.revision
        self.set_up_widgets()

    def set_up_widgets(self) -> None:
        """Connect the widgets' signals; called once."""

    def clear_phantom_state(self) -> None:
        """Discard input that the scene does not hold; called when the phantom is replaced."""

    def show_settings(self, settings: Settings) -> None:
        """Show `settings`; called only when they change, so that typed text is not replaced."""

    def show_state(self) -> None:
        """Show the logic's state; called on every refresh."""

    def refresh(self) -> None:
        if self._phantom_revision != self.scene_state.phantom.revision:
            self._phantom_revision = self.scene_state.phantom.revision
            self.clear_phantom_state()
        for role, selector in self._selectors.items():
            if selector.currentNode() is not self.store.get_node(role):
                with block_signals(selector):  # It would report the node as the user's choice.
                    selector.setCurrentNode(self.store.get_node(role))
        if self._shown_settings != self.scene_state.settings:
            self._shown_settings = self.scene_state.settings
            self.show_settings(self._shown_settings)
        self.show_state()

    def connect_signal(self, signal: Any, action: Action) -> None:
        """Run `action` on `signal`, which only user input may emit, never a refresh."""

        def run_action() -> None:
            self.run_action(action)

        signal.connect(run_action)

    def bind_node(
        self, selector: Any, role: Role, select: Callable[[Node | None], None] | None = None
    ) -> None:
        """Show the node of `role` in `selector`, and store a selection or pass it to `select`."""

        def select_node() -> None:
            if selector.currentNode() is not self.store.get_node(role):
                (select or partial(self.store.set_node, role))(selector.currentNode())

        selector.setMRMLScene(self.logic.scene)
        self._selectors[role] = selector
        self.connect_signal(selector.nodeActivated, select_node)

    def set_header_summary(self, summary: str) -> None:
        """Append `summary` to the title, which is visible while the section is collapsed."""
        text = f"{self._title}:  {escape_mnemonics(summary)}" if summary else self._title
        if self.ui.section.text != text:
            self.ui.section.text = text

    def confirm_close_replay(self) -> bool:
        """Return whether the replay may close; ask the user if it has unsaved corrections."""
        if self.logic.playback is None or not self.logic.playback.has_unsaved_corrections:
            return True
        question = _("Your corrections to the markers are not saved. Discard them?")
        return bool(slicer.util.confirmOkCancelDisplay(question))

    def start_live_input(self, action: Action) -> None:
        """Call `action`, which connects, once the replay may close and pyigtl is installed."""
        if not self.confirm_close_replay():
            return
        if self.scene_state.settings.input_kind is InputKind.SCENE:
            action()
        else:
            run_with_openigtlink(self.logic, action)

    def open_file(self, caption: str, file_filter: str, read: Callable[[Path], object]) -> None:
        """Ask for an existing file, and call `read` with it unless the user cancels."""
        directory = str(preferences.get_output_directory())
        if path := qt.QFileDialog.getOpenFileName(self.widget, caption, directory, file_filter):
            read(Path(path))

    def save_file(
        self, caption: str, default_path: Path, file_filter: str, write: Callable[[Path], object]
    ) -> None:
        """Ask for an output path, and call `write` with it unless the user cancels."""
        path = qt.QFileDialog.getSaveFileName(self.widget, caption, str(default_path), file_filter)
        if path:
            write(Path(path))


@contextmanager
def block_signals(widget: Any) -> Iterator[None]:
    widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(False)


def bind_path(field: Any, path: str, set_path: Callable[[str], None]) -> None:
    """Show `path` in a ctkPathLineEdit, and call `set_path` with each edit."""

    def store_path() -> None:
        set_path(field.currentPath)

    field.setCurrentPath(path)
    field.currentPathChanged.connect(store_path)
    field.validInputChanged.connect(store_path)  # The only signal when the text is erased.


def escape_mnemonics(text: str) -> str:
    """Return `text` with each ampersand doubled, so that Qt does not read it as a shortcut."""
    return text.replace("&", "&&")


def show_text(label: Any, text: str) -> None:
    """Set the label's text, and hide the label if `text` is empty."""
    label.text = text
    label.visible = bool(text)


def fill_table(table: Any, rows: list[tuple[str, ...]]) -> None:
    """Show `rows` in `table`, and resize it so that it needs no scroll bar."""
    if table.rowCount != len(rows):
        table.setRowCount(len(rows))
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        height = table.horizontalHeader().sizeHint.height() + 2 * table.frameWidth
        table.setFixedHeight(height + len(rows) * table.verticalHeader().defaultSectionSize)
    table.visible = bool(rows)
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            item = table.item(row, column)
            if item is None:
                table.setItem(row, column, qt.QTableWidgetItem(text))
            elif item.text() != text:
                item.setText(text)
