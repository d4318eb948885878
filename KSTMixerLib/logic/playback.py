"""A recording that is open for replay, and the correction of its ground truth."""

from functools import cached_property
from pathlib import Path

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.jumps import flag_jumps
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.truth import join_truth
from KSTMixerLib.model.pretrained.pretrained_model import Model
from KSTMixerLib.model.windows import LAGS_S
from KSTMixerLib.navigation.estimator import find_warm_up_frames
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.recording.frames import Frame
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.scene.nodes import remove_node
from KSTMixerLib.scene.point_lists import get_or_create_point_list, read_points, write_points
from KSTMixerLib.scene.settings import Role, SettingsStore
from KSTMixerLib.tracker.replay import Replay, get_frames

_WARM_UP_S = LAGS_S[-1] + 1.0


def find_truth_error(recording: Recording) -> str | None:
    """Return why `kstmixer truth` would reject the markers that `recording` holds, or None."""
    if recording.markers is None or np.isnan(recording.markers).all():
        return None
    try:
        join_truth(recording, MarkerTable(recording.times_s, recording.markers))
    except KSTMixerError as error:
        return str(error)
    return None


class Playback:
    def __init__(self, path: Path) -> None:
        """Read `path`; raise KSTMixerError if it lacks the scope's sensors."""
        self.path = path
        self.recording = read_recording(path)
        self._track = self.recording.compute_scope_track()
        self.header = self.recording.header
        self.player = Replay(self.recording)
        self.seek_count = 0
        """Each seek requires a new estimator, which has not processed any frame."""
        self.has_unsaved_corrections = False
        self._warm_up_indices: list[int] = []

    @cached_property
    def flagged_frames(self) -> Ints:
        """The indices of the frames in which a true marker jumps, before any correction."""
        if self.recording.markers is None:
            return np.empty(0, dtype=int)
        jumps = flag_jumps(self.recording.times_s, self.recording.markers)
        return np.flatnonzero(jumps.any(axis=1))

    def seek(self, frame_index: int) -> None:
        self.player.seek(frame_index)
        self.seek_count += 1

    def queue_warm_up_frames(self, model: Model, history_s: float) -> None:
        """Make the next poll return the frames that a new estimator needs for `history_s`."""
        times_s, frame_index = self.recording.times_s, self.player.position
        self.player.seek(frame_index)
        start_s = times_s[frame_index] - history_s - _WARM_UP_S
        first_index = max(int(np.searchsorted(times_s, start_s)) - 1, 0)
        earlier_indices = find_warm_up_frames(model, self._track[:first_index])
        self._warm_up_indices = [*earlier_indices, *range(first_index, frame_index)]

    def poll(self) -> tuple[list[Frame], Floats | None]:
        """Return the frames that are due, and their true markers (T, M, 3) if there are any."""
        earlier_indices, self._warm_up_indices = self._warm_up_indices, []
        frames, markers = self.player.poll(), self.recording.markers
        end_index = self.player.position + 1
        indices = [*earlier_indices, *range(end_index - len(frames), end_index)]
        if earlier_indices:
            frames = get_frames(self.recording, earlier_indices) + frames
        return frames, None if markers is None else markers[indices]

    def correct_markers(self, frame_index: int, markers: Floats) -> None:
        """Replace one frame's true markers (M, 3) in memory; the file does not change."""
        assert self.recording.markers is not None
        self.recording.markers[frame_index] = markers
        self.has_unsaved_corrections = True


class TruthReview:
    """The current frame's true markers, as control points that the user can move or delete."""

    def __init__(self, store: SettingsStore, playback: Playback) -> None:
        assert playback.recording.markers is not None
        self.playback, self.frame_index = playback, playback.player.position
        self._markers: Floats = playback.recording.markers[self.frame_index].copy()
        self._node = node = get_or_create_point_list(store, Role.REVIEW)
        node.SaveWithSceneOff()
        indices = np.flatnonzero(~np.isnan(self._markers[:, 0]))
        write_points(node, [f"True {index + 1}" for index in indices], self._markers[indices])
        # A control point keeps its ID when it is renamed or its neighbors are deleted.
        self._index_by_id = {
            node.GetNthControlPointID(row): index for row, index in enumerate(indices)
        }

    def apply_edits(self) -> Floats | None:
        """Copy the control points to the playback; return the markers (M, 3) if they changed."""
        if self._node.GetScene() is None:
            return None
        edited = np.full_like(self._markers, np.nan)
        for row, position in enumerate(read_points(self._node).positions):
            index = self._index_by_id.get(self._node.GetNthControlPointID(row))
            if index is not None:
                edited[index] = position
        if np.allclose(edited, self._markers, rtol=0, atol=1e-6, equal_nan=True):
            return None
        self._markers = edited
        self.playback.correct_markers(self.frame_index, edited)
        return edited

    def close(self) -> None:
        self.apply_edits()
        remove_node(self._node)
