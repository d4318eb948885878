import pytest

from KSTMixerLib.scene.settings import SettingsStore
from KSTMixerLib.scene.tracking_display import TrackingDisplay
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.standalone.scene_files import open_scene, save_scene


@pytest.fixture(scope="session")
def colon():
    return make_demo_phantom().colon


@pytest.fixture
def store(scene):
    return SettingsStore(scene)


@pytest.fixture
def tracking_display(scene, colon):
    display = TrackingDisplay(scene)
    display.set_colon(colon)
    yield display
    display.close()


@pytest.fixture
def reopen_scene(scene, tmp_path):
    """Save the scene as a bundle, close it, and open the bundle from another path."""

    def save_and_reopen_scene():
        saved, moved = tmp_path / "saved.mrb", tmp_path / "renamed é.mrb"
        save_scene(saved)
        scene.Clear(False)
        open_scene(saved.replace(moved))
        return moved

    return save_and_reopen_scene
