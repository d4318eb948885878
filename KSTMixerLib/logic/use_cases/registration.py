"""Use cases that register the tracker's coordinates to the CT's."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.session import Session
from KSTMixerLib.recording.transform_file import read_transform
from KSTMixerLib.registration.landmarks import LandmarkRegistration, register_landmarks
from KSTMixerLib.registration.scope_registration import register_scope
from KSTMixerLib.registration.touch import TOUCH_SECONDS, measure_scope_tip, measure_stylus_tip
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.point_lists import read_points, stop_placing
from KSTMixerLib.scene.registration_quality import RegistrationQuality
from KSTMixerLib.scene.settings import Coordinates, Role
from KSTMixerLib.scene.transforms import store_transform

_MIN_LANDMARK_COUNT = 3


@dataclass
class LandmarkTouches:
    """The measured positions of the scene's landmarks, which are valid while `key` is unchanged."""

    key: object = None
    labels: tuple[str, ...] = ()
    positions: dict[int, Floats] = field(default_factory=dict)
    """Tracker coordinates (3,), by landmark index."""
    fit: LandmarkRegistration | None = None

    @property
    def next_index(self) -> int:
        """The first landmark without a position, or 0 if all have one."""
        return next((index for index in range(len(self.labels)) if index not in self.positions), 0)


class RegistrationUseCases(Session):
    _touches: LandmarkTouches | None = None

    def set_coordinates(self, coordinates: Coordinates | str) -> None:
        """Set the tracker's coordinate system: "unknown", "registered" or "ct"."""
        self.scene_state.change_settings(coordinates=Coordinates(coordinates))

    def select_registration(self, node: Node | None) -> None:
        """Use a transform node as the tracker-to-CT registration; None discards it."""
        self.store.set_node(Role.REGISTRATION, node)
        self.set_coordinates(Coordinates.UNKNOWN if node is None else Coordinates.REGISTERED)

    def load_registration(self, path: Path | str) -> None:
        """Use the tracker-to-CT transform in a Slicer transform file or a 4 x 4 matrix file."""
        matrix = read_transform(Path(path))
        store_transform(self.store, Role.REGISTRATION, "TrackerToCT (file)", matrix)
        self.set_coordinates(Coordinates.REGISTERED)

    def register_landmarks(
        self, tracker_points: ArrayLike, ct_points: ArrayLike
    ) -> LandmarkRegistration:
        """Register by corresponding points (N, 3) in mm, and return the fit with its residuals."""
        fit = register_landmarks(np.asarray(tracker_points, float), np.asarray(ct_points, float))
        quality = RegistrationQuality(fit.rms_mm, True, fit.leave_one_out_mm)
        self._apply_registration(fit.source_to_target, quality)
        return fit

    def get_landmark_touches(self) -> LandmarkTouches:
        """Return the touches; removing a landmark, or changing the CT or sensors, clears them."""
        node, touches = self.store.get_node(Role.LANDMARKS), self._touches
        labels = read_points(node).labels
        key = (node, self.store.get_node(Role.CT), self.scene_state.settings.sensors)
        if touches is None or touches.key != key or len(labels) < len(touches.labels):
            touches = self._touches = LandmarkTouches(key)
        touches.labels = labels
        return touches

    def touch_landmark(self, index: int | None = None) -> None:
        """Measure landmark `index` with the stylus or the scope's tip; the last one registers.

        The default is the next landmark without a measurement, or the first of a new series.
        """
        stop_placing(self.scene)
        touches = self.get_landmark_touches()
        count = len(touches.labels)
        if not 0 <= (index or 0) < count:
            message = _("There is no landmark with index {index}. Mark landmarks on the CT first.")
            raise KSTMixerError(message.format(index=index or 0))
        position = self._measure_touch()
        if index is None:
            index = touches.next_index
            if index in touches.positions:  # The phantom may have moved since the last series.
                touches.positions.clear()
        touches.positions[index], touches.fit = position, None
        if len(touches.positions) >= max(count, _MIN_LANDMARK_COUNT):
            touches.fit = self.register_landmarks(
                [touches.positions[row] for row in range(count)],
                read_points(self.store.get_node(Role.LANDMARKS)).positions,
            )

    def register_scope(self, refine: bool = False) -> None:
        """Register by the last 30 s of scope shapes; `refine` starts at the current transform."""
        state, newest_frame = self.scene_state, self.get_recent_frames()[-1]
        assert self.live_source is not None
        frames = [*self.live_source.downsampled_history, newest_frame]
        current = np.eye(4) if state.tracker_to_ct.value is None else state.tracker_to_ct.value
        track = state.settings.sensors.track_from_frames(frames)
        fit = register_scope(self.require_model(), track, current if refine else None)
        self._apply_registration(fit.tracker_to_ct, RegistrationQuality(fit.rms_mm, False))

    def _measure_touch(self) -> Floats:
        """Return the position (3,) of the stylus's or the scope's tip, in tracker coordinates."""
        frames, settings = self.get_recent_frames(TOUCH_SECONDS), self.scene_state.settings
        if not settings.stylus:
            return measure_scope_tip(frames, settings.sensors)
        # To its parent, not to world: SlicerIGT makes the stylus's transform the tip's parent.
        tip_to_stylus, node = vtkMatrix4x4(), self.store.get_node(Role.STYLUS_TIP)
        if node is not None:
            node.GetMatrixTransformToParent(tip_to_stylus)
        matrix = slicer.util.arrayFromVTKMatrix(tip_to_stylus)
        return measure_stylus_tip(frames, settings.sensors, settings.stylus, matrix)

    def _apply_registration(self, tracker_to_ct: Floats, quality: RegistrationQuality) -> None:
        self.get_landmark_touches().fit = None
        self.scene_state.set_registration(tracker_to_ct, quality)
        self.report_message(_("Registered: {errors}.").format(errors=quality.format_summary()))
