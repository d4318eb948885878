"""A run that is served on loopback, and the scene to track it in."""

from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from KSTMixerLib.anatomy.surface import extract_lumen_surface
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.session import Session
from KSTMixerLib.model.model_file import load_model
from KSTMixerLib.model.pretrained.pretrained_model import PRETRAINED_NAME
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.scene.colon_nodes import write_colon_nodes
from KSTMixerLib.scene.display_options import DisplayOptions
from KSTMixerLib.scene.embedded_model import embed_model
from KSTMixerLib.scene.point_lists import get_or_create_point_list, write_points
from KSTMixerLib.scene.settings import Coordinates, InputKind, Role, Settings
from KSTMixerLib.scene.surface_node import write_surface_node
from KSTMixerLib.scene.transforms import store_transform
from KSTMixerLib.scene.volumes import add_volume_node, show_ct
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.phantom_ct import make_synthetic_ct
from KSTMixerLib.simulation.runs import simulate_demo_run
from KSTMixerLib.simulation.sensor_layout import choose_spacings
from KSTMixerLib.tracker.server import RecordingServer

_RUN_SEED = 1


class Demo:
    """Reads its files and opens its server without changing the scene.

    The defaults are a simulated run in the demo phantom, and the pretrained network.
    """

    def __init__(self, recording_path: Path | None = None, model_path: Path | None = None) -> None:
        self._model_path = None if str(model_path) == PRETRAINED_NAME else model_path
        model = load_model(self._model_path) if self._model_path else None
        recording = read_recording(recording_path) if recording_path else None
        self._polyps = {}
        if model is not None:
            self._colon = model.colon
        elif recording is None:
            phantom = make_demo_phantom()
            self._colon, self._polyps = phantom.colon, phantom.polyps
        elif recording.header.colon is not None:
            self._colon = recording.header.colon
        else:
            message = _("{name} holds no colon. Give a model of its colon with --model.")
            raise KSTMixerError(message.format(name=recording.name))
        if recording is None:
            spacings_mm = model.spacings_mm if model else None
            if spacings_mm is None:
                spacings_mm = choose_spacings(self._colon)
            recording = simulate_demo_run(self._colon, spacings_mm, _RUN_SEED)
        recording.compute_scope_track()  # Raises if the recording lacks the scope's sensors.
        self.recording = recording
        has_truth = recording.markers is not None
        self.server = RecordingServer(recording, port=0, loop=True, truth=has_truth)

    def is_input_of(self, settings: Settings) -> bool:
        """Return whether `settings` connect to this demo's server rather than to a tracker."""
        return settings.input_kind is InputKind.CONNECT and settings.port == self.server.port

    def start_session(self, session: Session) -> None:
        """Add the demo's nodes and settings to the session's scene, and start tracking."""
        store, colon, header = session.store, self._colon, self.recording.header
        volume = make_synthetic_ct(colon, self._polyps.values())
        ct = add_volume_node(session.scene, volume, "Synthetic CT")
        store.set_node(Role.CT, ct)
        show_ct(ct)
        write_colon_nodes(store, colon)
        write_surface_node(store, extract_lumen_surface(volume, colon))
        if self._model_path:
            embed_model(store, self._model_path.name, self._model_path.read_bytes())
        if self._polyps:
            targets = get_or_create_point_list(store, Role.TARGETS)
            write_points(targets, list(self._polyps), np.array(list(self._polyps.values())))
        coordinates = Coordinates.CT if header.registered else Coordinates.UNKNOWN
        if header.tracker_to_ct is not None:
            store_transform(store, Role.REGISTRATION, "TrackerToCT", header.tracker_to_ct)
            coordinates = Coordinates.REGISTERED
        settings = Settings(
            port=self.server.port,
            sensors=header.sensors,
            coordinates=coordinates,
            scope_sensor_count=len(header.sensors.names),
            scope_spacings_text=", ".join(f"{mm:g}" for mm in header.spacings_mm or ()),
            display=DisplayOptions(truth=False),
        )
        store.write_settings(settings)
        session.start()
