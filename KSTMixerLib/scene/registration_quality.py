"""A registration's residual errors, stored on its transform node and saved with the scene."""

import json
from dataclasses import dataclass

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.scene.nodes import Node

_ATTRIBUTE = "KSTMixer.RegistrationQuality"
_MATRIX_TOLERANCE = 1e-3


@dataclass(frozen=True)
class RegistrationQuality:
    rms_mm: float
    uses_landmarks: bool
    leave_one_out_mm: float | None = None

    def format_summary(self) -> str:
        if not self.uses_landmarks:
            detail = "from the scope's shape"
        elif self.leave_one_out_mm is None:
            detail = "add a fourth landmark to check it"
        else:
            detail = f"leave-one-out {self.leave_one_out_mm:.1f} mm"
        return f"RMS {self.rms_mm:.1f} mm, {detail}"


def write_registration_quality(
    node: Node, tracker_to_ct: Floats, quality: RegistrationQuality
) -> None:
    stored = {
        "tracker_to_ct": tracker_to_ct.tolist(),
        "rms_mm": quality.rms_mm,
        "uses_landmarks": quality.uses_landmarks,
        "leave_one_out_mm": quality.leave_one_out_mm,
    }
    node.SetAttribute(_ATTRIBUTE, json.dumps(stored))


def read_registration_quality(node: Node, tracker_to_ct: Floats) -> RegistrationQuality | None:
    """Return the quality stored on node, or None unless it was measured for tracker_to_ct."""
    stored = json.loads(node.GetAttribute(_ATTRIBUTE) or "null")
    if stored is None or np.abs(tracker_to_ct - stored["tracker_to_ct"]).max() > _MATRIX_TOLERANCE:
        return None
    return RegistrationQuality(
        stored["rms_mm"], stored["uses_landmarks"], stored["leave_one_out_mm"]
    )
