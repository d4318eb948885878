import gc
import sys
from functools import partial
from pathlib import Path

import pytest
import qt

from KSTMixerLib.standalone.desktop.strict_qt import unwrap_value
from Testing.standalone import user


@pytest.fixture
def panel(application):
    return application.window.replace_panel()


@pytest.fixture
def button(panel):
    button = qt.QPushButton("Start")
    panel.layout().addWidget(button)
    return button


def test_property_shadows_its_getter(button):
    button.text = "Stop"
    assert button.text == "Stop"
    with pytest.raises(TypeError):
        button.text()


def test_non_qobject_keeps_its_getters(application):
    assert qt.QTableWidgetItem("cell").text() == "cell"


def test_single_shot_is_not_a_property(panel):
    timer = qt.QTimer(panel)
    with pytest.raises(AttributeError):
        timer.singleShot = True


def test_qt_6_only_method_or_signal_is_rejected(panel):
    with pytest.raises(AttributeError, match="not been checked"):
        qt.QProcess(panel).startCommand("python")
    with pytest.raises(AttributeError, match="not been checked"):
        qt.QCheckBox(panel).checkStateChanged.connect(print)


def test_keyword_arguments_are_rejected(panel):
    with pytest.raises(TypeError, match="keyword"):
        qt.QLabel(text="word")
    with pytest.raises(TypeError, match="keyword"):
        panel.layout().addWidget(qt.QLabel(), stretch=1)


def test_new_attributes_and_read_only_properties_cannot_be_set(button):
    with pytest.raises(AttributeError, match="no property"):
        button.sensor = 3
    with pytest.raises(AttributeError, match="cannot be set"):
        button.width = 3


def test_emit_isinstance_subclassing_and_connect_by_name_are_unavailable(button):
    assert not hasattr(button.clicked, "emit")
    assert not hasattr(button, "connect")
    assert not hasattr(qt, "Signal")
    with pytest.raises(TypeError):
        isinstance(button, qt.QWidget)
    with pytest.raises(TypeError):
        type("Mine", (qt.QWidget,), {})


def test_extra_signal_arguments_are_passed_to_partials_and_override_defaults(button):
    calls = []
    button.clicked.connect(lambda: calls.append("none"))
    button.clicked.connect(lambda sensor=3: calls.append(sensor))
    button.clicked.connect(partial(lambda *arguments: calls.append(arguments), "mine"))
    user.click_widget(button)
    assert calls == ["none", False, ("mine", False)]


def test_a_connection_keeps_its_receiver_alive(button):
    calls = []

    class Receiver:
        def on_click(self):
            calls.append(1)

    receiver = Receiver()
    button.clicked.connect(receiver.on_click)
    del receiver
    gc.collect()
    user.click_widget(button)
    assert calls == [1]


def test_parentless_object_is_deleted_with_its_wrapper(panel):
    ticks = []
    for name, timer in {"orphan": qt.QTimer(), "child": qt.QTimer(panel)}.items():
        timer.timeout.connect(partial(ticks.append, name))
        timer.start(0)
    user.wait_until(lambda: ticks.count("child") > 2)
    timer.stop()
    assert "orphan" not in ticks


def test_enums_are_integers(panel):
    label = qt.QLabel(panel)
    label.alignment = qt.Qt.AlignRight | qt.Qt.AlignTop
    assert label.alignment == 0x22
    assert not hasattr(qt.Qt.AlignRight, "value")
    assert not hasattr(qt.Qt, "AlignmentFlag")


def test_lists_are_returned_as_tuples(panel, button):
    assert panel.children() == (panel.layout(), button)


def test_paths_must_be_strings(application):
    with pytest.raises(TypeError, match="takes a str"):
        qt.QFile(Path("model"))


def test_process_returns_wrapped_bytes(panel):
    process = qt.QProcess(panel)
    environment = qt.QProcessEnvironment.systemEnvironment()
    environment.insert("WORD", "colon")
    process.setProcessEnvironment(environment)
    process.start(sys.executable, ["-c", "import os; print(os.environ['WORD']); exit(3)"])
    assert process.waitForFinished()
    output = process.readLine()
    assert process.exitCode() == 3
    assert process.state() == qt.QProcess.NotRunning
    assert not isinstance(output, bytes)
    assert output.data().strip() == b"colon"


def test_file_dialogs_return_only_the_paths(panel, tmp_path):
    path = tmp_path / "runs é.csv"
    path.touch()
    with user.answer_dialogs(path, path, None):
        assert qt.QFileDialog.getOpenFileName(panel, "Open") == str(path)
        assert qt.QFileDialog.getOpenFileNames(panel, "Open") == (str(path),)
        assert qt.QFileDialog.getSaveFileName(panel, "Save") == ""


def test_painter_draws_on_a_label_pixmap(panel):
    pixmap = qt.QPixmap(4, 4)
    painter = qt.QPainter(pixmap)
    painter.fillRect(0, 0, 4, 4, qt.QColor("#ff8000"))
    painter.end()
    label = qt.QLabel(panel)
    label.setPixmap(pixmap)
    assert unwrap_value(label.pixmap).toImage().pixelColor(1, 1).name() == "#ff8000"


def test_exceptions_in_slots_and_observers_are_collected(button, scene, callback_errors):
    button.clicked.connect(lambda: 1 / 0)
    user.click_widget(button)
    node = scene.AddNewNodeByClass("vtkMRMLTextNode")
    tag = node.AddObserver("ModifiedEvent", lambda *event: {}["missing"])
    node.Modified()
    node.RemoveObserver(tag)
    assert [type(error) for error in callback_errors] == [ZeroDivisionError, KeyError]
    callback_errors.clear()
