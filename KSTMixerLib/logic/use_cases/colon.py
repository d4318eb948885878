"""Use cases from a CT to the colon's centerline, markers and targets."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.anatomy.markers import distribute_markers_evenly
from KSTMixerLib.anatomy.surface_file import read_surface
from KSTMixerLib.anatomy.volume_file import write_volume
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.logic.jobs import Job, make_command_arguments
from KSTMixerLib.logic.session import Session
from KSTMixerLib.scene import point_lists
from KSTMixerLib.scene.colon_nodes import write_colon_nodes
from KSTMixerLib.scene.nodes import Node
from KSTMixerLib.scene.point_lists import get_or_create_point_list, read_points, write_points
from KSTMixerLib.scene.settings import Coordinates, Role
from KSTMixerLib.scene.surface_node import write_surface_node
from KSTMixerLib.scene.volumes import extract_colon_volume, load_volume_node, show_ct

END_LABELS = ("Anus", "Cecum")


class ColonUseCases(Session):
    def load_ct(self, path: Path | str) -> Node:
        """Load a volume or a segmentation file, select it as the CT, and return its node."""
        node = load_volume_node(self.scene, Path(path))
        self.select_ct(node)
        return node

    def select_ct(self, node: Node | None) -> None:
        """Use a volume, segmentation or model node as the CT, and discard the registration."""
        self.store.set_node(Role.CT, node)
        self.scene_state.change_settings(coordinates=Coordinates.UNKNOWN)
        if node is not None:
            show_ct(node)

    def find_centerline(self, anus: ArrayLike | None = None, cecum: ArrayLike | None = None) -> Job:
        """Start a job that finds the centerline in the CT and puts it in the scene.

        `anus` and `cecum` are RAS positions (3,) in mm; the default is the scene's end points.
        """
        self.refresh()
        ct = self.store.get_node(Role.CT)
        if ct is None:
            raise KSTMixerError(_("No CT is selected. Choose one."))
        ends = get_or_create_point_list(self.store, Role.COLON_ENDS)
        given = [np.asarray(end, dtype=float) for end in (anus, cecum) if end is not None]
        points = given or list(read_points(ends).positions[: len(END_LABELS)])
        if [point.shape for point in points] != [(3,), (3,)]:
            raise KSTMixerError(_("The centerline needs two RAS points: the anus and the cecum."))
        positions = np.array(points)
        job = self._create_job(_("Finding the centerline"))
        point_lists.stop_placing(self.scene)
        point_lists.hide_error_position(self.scene)
        write_points(ends, END_LABELS, positions)
        write_volume(extract_colon_volume(ct, positions), job.directory / "ct.nrrd")

        def apply_result(_text: str) -> None:
            if self.store.get_node(Role.CT) is ct:
                write_surface_node(self.store, read_surface(job.directory / "wall.vtp"))
                write_colon_nodes(self.store, read_colon(job.directory / "colon.mrk.json"))
                self.refresh()

        anus_text, cecum_text = (",".join(map(str, point)) for point in positions.tolist())
        # Relative paths: on Windows, ITK in a child process may not open a non-ASCII path.
        files = ("ct.nrrd", "-o", "colon.mrk.json", "--surface", "wall.vtp")
        options = (f"--anus={anus_text}", f"--cecum={cecum_text}")
        job.start(make_command_arguments("centerline", *files, *options), apply_result)
        return job

    def distribute_markers(self, count: int) -> None:
        """Replace the colon's markers with `count` evenly spaced ones."""
        node = point_lists.create_point_list(self.store, Role.MARKERS)
        self.scene_state.refresh()
        if (colon := self.scene_state.colon.get_value()) is None:
            raise KSTMixerError(_("Markers need a colon. Find its centerline first."))
        positions = distribute_markers_evenly(colon, count).markers
        write_points(node, [f"M{index + 1}" for index in range(len(positions))], positions)
        self.refresh()

    def set_targets(self, positions_by_label: Mapping[str, ArrayLike]) -> None:
        """Replace the targets; each position is (3,), in mm RAS."""
        positions = np.array(list(positions_by_label.values()), dtype=float).reshape(-1, 3)
        node = get_or_create_point_list(self.store, Role.TARGETS)
        write_points(node, list(positions_by_label), positions)
        self.refresh()
