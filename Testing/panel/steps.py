"""User actions on the panel, performed with the mouse and the keyboard."""

import slicer

from Testing.standalone import user


def expand_section(section, *inner):
    """Expand a section, and the named groups inside it."""
    for name in ("section", *inner):
        if getattr(section.ui, name).collapsed:
            user.toggle_section(getattr(section.ui, name))
    return section.ui


def load_model(panel, path):
    with user.answer_dialogs(path):
        user.click_widget(expand_section(panel.model).load)


def connect_tracker(panel, tracker):
    ui = expand_section(panel.tracker)
    user.type_text(ui.port, tracker.port)
    user.click_widget(ui.connectButton)
    user.wait_until(lambda: panel.logic.live_source.get_recent_frames())
    wait_for_refresh()


def open_replay(panel, path):
    with user.answer_dialogs(path):
        user.click_widget(expand_section(panel.recording).open)


def wait_for_refresh():
    """Process events until the logic's timer has refreshed the panel twice."""
    listeners, calls = slicer.util.getModuleLogic("KSTMixer").refresh_listeners, []
    listeners.append(lambda: calls.append(None))
    user.wait_until(lambda: len(calls) >= 2)
    listeners.pop()


def wait_for_frames(panel, duration_s):
    """Process events until all frames of the last `duration_s` were sent after this call."""
    source = panel.logic.live_source
    user.wait_until(source.get_recent_frames)
    panel.logic.tick()
    last_time_s = source.get_recent_frames()[-1].time_s

    def has_only_new_frames():
        frames = source.get_recent_frames(duration_s)
        return frames and frames[0].time_s > last_time_s

    user.wait_until(has_only_new_frames)


def wait_for_status(panel, expected_text):
    user.wait_until(
        lambda: panel.logic.tracking and expected_text in panel.navigation.ui.status.text
    )


def wait_for_job(panel):
    user.wait_until(lambda: panel.logic.job)
    user.wait_until(lambda: not panel.logic.is_busy, timeout_s=500)
    wait_for_refresh()


def read_cells(table):
    rows, columns = range(table.rowCount), range(table.columnCount)
    return [[table.item(row, column).text() for column in columns] for row in rows]


def get_message(panel):
    return panel.ui.message.text


def select_simulated_training(panel):
    """Select the training method that needs no recordings, and return the Train button."""
    ui = expand_section(panel.model, "options")
    user.select_item(ui.method, "The paper's network, with simulated runs")
    return ui.train
