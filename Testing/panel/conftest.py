from contextlib import ExitStack, closing

import pytest

from KSTMixerLib.scene.colon_nodes import write_colon_nodes
from KSTMixerLib.standalone.module_host import host_module
from Testing.demo_data import MODEL_PATH, get_deep_frames, load_demo_model
from Testing.panel import steps
from Testing.panel.mock_tracker import MockTracker
from Testing.standalone import user


@pytest.fixture
def panel(application, scene, tmp_path):
    from KSTMixerLib.panel import preferences  # It imports qt, which the application provides.

    preferences.set_output_directory(str(tmp_path / "résultats du jour"))
    preferences.set_training_python("")
    widget = host_module(application.window)
    yield widget.panel
    widget.cleanup()


@pytest.fixture
def create_tracker():
    with ExitStack() as trackers:
        yield lambda **options: trackers.enter_context(closing(MockTracker(**options)))


@pytest.fixture
def colon_panel(panel):
    """The panel with the demo's colon and layout, and so with the pretrained network."""
    write_colon_nodes(panel.logic.store, load_demo_model().colon)
    panel.run_action(lambda: panel.logic.set_scope_layout(0, load_demo_model().spacings_mm))
    return panel


@pytest.fixture
def model_panel(panel):
    """The panel with the version 1 demo model, which supplies the colon and the layout."""
    steps.load_model(panel, MODEL_PATH)
    return panel


@pytest.fixture
def tracker(colon_panel, create_tracker):
    """A tracker in CT coordinates that holds the scope deep in the colon, being tracked."""
    tracker = create_tracker()
    tracker.set_frame(next(get_deep_frames().frames()))
    steps.connect_tracker(colon_panel, tracker)
    user.select_item(steps.expand_section(colon_panel.registration).coordinates, "Already the CT's")
    user.click_widget(colon_panel.navigation.ui.start)
    steps.wait_for_status(colon_panel, "Tracking")
    return tracker
