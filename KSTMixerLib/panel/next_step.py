"""The next step of the workflow, as the panel's top line states it."""

from enum import Enum, auto

from slicer.i18n import tr as _

from KSTMixerLib.logic.module_logic import ModuleLogic
from KSTMixerLib.scene.settings import Role


class Stage(Enum):
    COLON = auto()
    MODEL = auto()
    TRACKER = auto()
    REGISTRATION = auto()
    READY = auto()
    NAVIGATION = auto()


def get_next_step(logic: ModuleLogic) -> tuple[Stage, str]:
    """Return the workflow's current stage, and the advice to show for it."""
    state, source = logic.scene_state, logic.live_source
    if logic.playback is not None:
        advice = _("Replaying {name}.")
        if logic.is_replaying_other_ct and state.colon.value is not None:
            advice = _("Replaying {name}. It was recorded on another CT, so targets are hidden.")
        return Stage.NAVIGATION, advice.format(name=logic.playback.path.name)
    if state.colon.value is None:
        if state.colon.error:
            return Stage.COLON, _("Next: correct the centerline.")
        if logic.store.get_node(Role.CT) is None:
            return Stage.COLON, _("Next: load your phantom's CT, or try the demo.")
        return Stage.COLON, _("Next: click the anus and the cecum.")
    if state.model.value is None:
        if state.model.error is state.stated_spacings_mm.error:
            return Stage.TRACKER, _("Next: correct the sensor spacing.")
        return Stage.MODEL, _("Next: unload the model, or load one for this colon.")
    if source is None and not state.registered:
        return Stage.TRACKER, _("Next: connect the tracker.")
    if not state.registered or logic.tracking is None:
        if source and set(state.settings.sensors.names).isdisjoint(source.received_names):
            return Stage.TRACKER, _("Next: get the scope's sensors to show as tracked.")
        if not state.registered:
            return Stage.REGISTRATION, _("Next: register the tracker to the CT.")
        return Stage.READY, _("Ready: press Start.")
    if logic.is_stream_simulated:
        return Stage.NAVIGATION, _("Demo: a simulated run over OpenIGTLink, on a synthetic CT.")
    if logic.is_demo_connected:
        return Stage.NAVIGATION, _("Demo: a recorded run over OpenIGTLink, on a synthetic CT.")
    if labels := ", ".join(logic.excluded_targets):
        advice = _("Tracking. Targets outside the colon are ignored: {labels}.")
        return Stage.NAVIGATION, advice.format(labels=labels)
    return Stage.NAVIGATION, _("Tracking.")
