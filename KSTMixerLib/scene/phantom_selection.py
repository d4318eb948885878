"""Deselects the inputs of one phantom when the CT of another is selected or opened."""

from collections.abc import Callable
from dataclasses import replace

import slicer

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.scene.nodes import Node, get_nodes_by_class
from KSTMixerLib.scene.settings import Coordinates, Role, Settings, SettingsStore
from KSTMixerLib.scene.volumes import is_in_lumen, show_ct

_PHANTOM_ROLES = (
    Role.CENTERLINE,
    Role.COLON_ENDS,
    Role.MARKERS,
    Role.SEGMENT_BOUNDARIES,
    Role.SURFACE,
    Role.TARGETS,
    Role.LANDMARKS,
    Role.REGISTRATION,
    Role.CAMERA_TO_CT,
    Role.MODEL,
)


class PhantomSelection:
    """Keeps deselected nodes as references of their CT, and reselects them with that CT."""

    def __init__(self, store: SettingsStore, show_message: Callable[[str], None]) -> None:
        self._store, self._show_message = store, show_message
        self.revision = 0
        """Incremented when the phantom is replaced: by another CT, or a closed or loaded scene."""
        self._ct: Node | None = None
        self._checked_volume_ids: set[str] = set()
        self._accept_scene()
        events = (store.scene.EndCloseEvent, store.scene.EndImportEvent)
        self._observers = [store.scene.AddObserver(event, self._accept_scene) for event in events]

    def close(self) -> None:
        while self._observers:
            self._store.scene.RemoveObserver(self._observers.pop())

    def update_selection(self, colon: Colon | None, settings: Settings) -> bool:
        """Check colon against a newly selected or opened CT. Return whether inputs changed."""
        # An untraced colon cannot be tested against a lumen, so it is accepted with a first CT.
        is_constrained = self._ct is not None or (colon is not None and colon.traced)
        opened = self._pop_opened_volume()
        if opened and colon and is_constrained and not _is_colon_in_ct(colon, opened):
            self._store.set_node(Role.CT, opened)
            show_ct(opened)
        ct, previous = self._store.get_node(Role.CT), self._ct
        if ct is None or ct is previous:
            return False
        self._ct = ct
        self._checked_volume_ids.add(ct.GetID())
        if not is_constrained or (colon is not None and _is_colon_in_ct(colon, ct)):
            return False
        if self._deselect_inputs(previous):
            self._show_message(_format_deselection(previous, has_colon=colon is not None))
        if self._restore_inputs(ct):
            self._show_message(f"The inputs of {ct.GetName()} are in use again. Register again.")
        self._store.write_settings(replace(settings, coordinates=Coordinates.UNKNOWN))
        self.revision += 1
        return True

    def _accept_scene(self, *_event: object) -> None:
        """Accept the scene's selection without checks: a loaded scene supplies all of its roles."""
        self.revision += 1
        self._ct = self._store.get_node(Role.CT)
        volumes = get_nodes_by_class(self._store.scene, "vtkMRMLScalarVolumeNode")
        self._checked_volume_ids = {volume.GetID() for volume in volumes}

    def _pop_opened_volume(self) -> Node | None:
        """Return the 3D scalar volume that the slice views display for the first time, if any."""
        volume_id = slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID()
        if not volume_id or volume_id in self._checked_volume_ids:
            return None
        volume = self._store.scene.GetNodeByID(volume_id)
        image = volume and volume.GetImageData()
        if not image or image.GetDataDimension() < 3 or image.GetNumberOfScalarComponents() != 1:
            return None
        self._checked_volume_ids.add(volume_id)
        return volume

    def _deselect_inputs(self, ct: Node | None) -> bool:
        """Move each phantom role to a reference of ct. Return whether any role was set."""
        # A model that was loaded before any CT is meant for the first CT, in whichever pose.
        roles = [role for role in _PHANTOM_ROLES if ct is not None or role is not Role.MODEL]
        nodes = {role: node for role in roles if (node := self._store.get_node(role)) is not None}
        for role, node in nodes.items():
            self._store.set_node(role, None)
            if node.IsA("vtkMRMLDisplayableNode"):
                node.SetDisplayVisibility(False)
            if ct is not None and ct.GetScene() is not None:
                ct.SetNodeReferenceID(_get_reference_role(role), node.GetID())
        return bool(nodes)

    def _restore_inputs(self, ct: Node) -> bool:
        """Select the nodes that were deselected with ct. Return whether there were any."""
        references = {r: ct.GetNodeReference(_get_reference_role(r)) for r in _PHANTOM_ROLES}
        nodes = {role: node for role, node in references.items() if node is not None}
        for role, node in nodes.items():
            self._store.set_node(role, node)
            ct.RemoveNodeReferenceIDs(_get_reference_role(role))
        if Role.TARGETS in nodes:
            nodes[Role.TARGETS].SetDisplayVisibility(True)
        return bool(nodes)


def _get_reference_role(role: Role) -> str:
    return f"KSTMixer{role.value}"


def _is_colon_in_ct(colon: Colon, ct: Node) -> bool:
    try:
        return colon.traced and is_in_lumen(colon.centerline, ct)
    except KSTMixerError:  # An unreadable volume cannot confirm the colon.
        return False


def _format_deselection(previous_ct: Node | None, has_colon: bool) -> str:
    cause = "The centerline does not lie in this CT's lumen" if has_colon else "The CT has changed"
    if previous_ct is None:
        return f"{cause}, so the centerline, targets, landmarks and registration are deselected."
    return (
        f"{cause}, so the centerline, targets, landmarks, registration and model of "
        f"{previous_ct.GetName()} are deselected. They stay in the scene."
    )
