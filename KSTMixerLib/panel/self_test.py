"""Slicer's "Reload and Test": the demo, through the module's logic and a real socket."""

from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.logic.jobs import wait_until
from KSTMixerLib.logic.module_logic import ModuleLogic
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.scene.transforms import get_world_matrix

_INSERTION_MM = 250.0
_TIMEOUT_S = 120.0
_MAX_ERROR_MM = 15.0


def run_self_test(logic: ModuleLogic) -> None:
    """Close the scene, track the demo with the pretrained network, and check the estimate."""
    logic.start_demo()
    tracking = logic.wait_for_tracking(_TIMEOUT_S)
    is_inserted = wait_until(lambda: tracking.insertion_mm > _INSERTION_MM, _TIMEOUT_S)
    assert is_inserted, f"The insertion length stayed below {_INSERTION_MM:g} mm."
    assert tracking.status is Status.OK, tracking.status.reason
    assert tracking.error_mm < _MAX_ERROR_MM, f"The marker error is {tracking.error_mm:.1f} mm."
    displayed_tip = get_world_matrix(logic.display.tip_to_ct_node)[:3, 3]
    expected_tip = tracking.model.colon.interpolate_centerline(tracking.tip_arc_mm)
    assert compute_norms(displayed_tip - expected_tip) < 1.0, "TipToCT is not at the estimated tip."
    logic.stop()
