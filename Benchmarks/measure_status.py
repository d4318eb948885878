"""The fraction of `ok` frames under each setup fault: `python -m Benchmarks.measure_status`."""

import numpy as np

from Benchmarks.accuracy_cases import load_cases
from KSTMixerLib import Estimator
from KSTMixerLib.navigation.status import Status
from KSTMixerLib.recording.frames import ScopeTrack
from Testing.navigation.test_status import FAULTS, make_rotation, make_shift

_AXES = dict(zip("RAS", np.eye(3), strict=True))
_FAULT_NAMES = "nothing", "meters", "a wrong order", "flipped axes", "a mirror"
CHANGES = {
    **{name: FAULTS[name][0] for name in _FAULT_NAMES},
    **{f"{mm} mm along R, A and S at once": make_shift(*[mm / 3**0.5] * 3) for mm in (10, 20, 35)},
    **{
        f"{mm} mm along {name}": make_shift(*mm * axis)
        for mm in (30, 50)
        for name, axis in (_AXES | {"I": -_AXES["S"]}).items()
    },
    "100 mm along S": make_shift(0, 0, 100),
    **{f"20 degrees about {name}": make_rotation(*20 * axis) for name, axis in _AXES.items()},
}


def compute_ok_fraction(cases, apply_change):
    statuses = []
    for model, track in cases:
        changed = apply_change(track.positions, track.directions, model.colon.anus)
        statuses += Estimator(model).process(ScopeTrack(track.times_s, *changed)).statuses
    return statuses.count(Status.OK) / len(statuses)


if __name__ == "__main__":
    real, simulated = load_cases().values()
    for name, change in CHANGES.items():
        fractions = compute_ok_fraction(real, change), compute_ok_fraction(simulated, change)
        print("{}: real {:.1%}, simulated {:.1%}".format(name, *fractions), flush=True)
