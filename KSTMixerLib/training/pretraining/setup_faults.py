"""Setup faults, injected into training samples so that the network learns to report them."""

from dataclasses import dataclass, field, fields

import numpy as np
from scipy.spatial.transform import Rotation

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry.transforms import compute_norms, normalize_vectors
from KSTMixerLib.model.pretrained.features import MAX_USED_SENSORS
from KSTMixerLib.model.pretrained.history import SCOPE_LAGS_MM
from KSTMixerLib.model.pretrained.network import FAULT_NAMES
from KSTMixerLib.model.pretrained.stations import Stations

MISREGISTRATION_PROBABILITY = 0.12
OTHER_FAULT_PROBABILITY = 0.07
MISREGISTERED_RANGE_MM = (9.0, 18.0)
"""Over this range of the mean registration offset, the fault's label rises from 0 to 1."""
_SCOPE_POSE_COUNT = (1 + len(SCOPE_LAGS_MM)) * MAX_USED_SENSORS


@dataclass(eq=False)
class Sample:
    """A batch whose arrays the faults change in place."""

    stations: Stations
    poses: Floats
    """(B, P, 6) the scope's rows, flattened, and then the trail."""
    offsets_mm: Floats
    registration_offsets: Floats = field(init=False)
    fault_probabilities: Floats = field(init=False)
    shape_weights: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.registration_offsets = np.zeros_like(self.stations.positions)
        self.fault_probabilities = np.zeros((len(self.poses), len(FAULT_NAMES)))
        self.shape_weights = np.ones(len(self.poses))


def add_setup_faults(sample: Sample, random: np.random.Generator, scale: float) -> Sample:
    """Give each entry of `sample` at most one fault, with probabilities multiplied by `scale`."""
    for index, choice in enumerate(random.random(len(sample.poses))):
        if choice < scale * MISREGISTRATION_PROBABILITY:
            _perturb_registration(sample, index, random)
        elif choice > 1 - scale * OTHER_FAULT_PROBABILITY:
            fault = random.integers(1, len(FAULT_NAMES))
            if _INJECTORS[FAULT_NAMES[fault]](sample, index, random):
                sample.fault_probabilities[index, fault], sample.shape_weights[index] = 1.0, 0.0
    return sample


def _perturb_registration(sample: Sample, index: int, random: np.random.Generator) -> None:
    has_shift, has_rotation = ((1, 0), (1, 0), (0, 1), (1, 1))[random.integers(4)]
    shift = has_shift * random.uniform(5, 60) * normalize_vectors(random.normal(size=3))
    angles = has_rotation * random.uniform(3, 28) * normalize_vectors(random.normal(size=3))
    rotation = Rotation.from_rotvec(angles, degrees=True).as_matrix()
    points, poses = sample.stations.positions[index].T, sample.poses[index]
    pivot = points[random.integers(len(points))] * random.random()
    shift += pivot - pivot @ rotation
    poses[:, :3], poses[:, 3:] = poses[:, :3] @ rotation + shift, poses[:, 3:] @ rotation
    offsets = points @ rotation + shift - points
    mean_mm = compute_norms(offsets).mean()
    sample.registration_offsets[index] = offsets.T
    sample.fault_probabilities[index, 0] = np.interp(mean_mm, MISREGISTERED_RANGE_MM, (0, 1))
    sample.shape_weights[index] = 1 / (1 + mean_mm / 10)


def _get_scope_rows(sample: Sample, index: int) -> tuple[Floats, np.ndarray]:
    """Return a view (rows, S, 6) of an entry's scope, and the indices of its tracked sensors."""
    rows = sample.poses[index, :_SCOPE_POSE_COUNT].reshape(-1, MAX_USED_SENSORS, 6)
    return rows, np.flatnonzero(~np.isnan(rows[0, :, 0]))


def _swap_sensors(sample: Sample, index: int, random: np.random.Generator) -> bool:
    rows, tracked = _get_scope_rows(sample, index)
    if len(tracked) < 2:
        return False
    pair = random.choice(tracked, 2, replace=False)
    rows[:, pair] = rows[:, pair[::-1]]
    if 0 in pair:
        sample.poses[index, _SCOPE_POSE_COUNT:] = np.nan
    return True


def _flip_axis(sample: Sample, index: int, random: np.random.Generator) -> bool:
    rows, tracked = _get_scope_rows(sample, index)
    flipped = tracked if random.random() < 0.3 else random.choice(tracked, 1)
    rows[:, flipped, 3:] *= -1
    if 0 in flipped:
        sample.poses[index, _SCOPE_POSE_COUNT:, 3:] *= -1
    return True


def _scale_spacings(sample: Sample, index: int, random: np.random.Generator) -> bool:
    if len(_get_scope_rows(sample, index)[1]) < 2:
        return False
    sample.offsets_mm[index] *= random.uniform(1.15, 1.8) ** random.choice([-1, 1])
    return True


def _replace_colon(sample: Sample, index: int, random: np.random.Generator) -> bool:
    """Mirror the scope about a plane through the anus, or give it another entry's colon."""
    stations, poses = sample.stations, sample.poses[index]
    anus, other = stations.positions[index, :, 0].copy(), random.integers(len(sample.poses))
    if np.array_equal(anus, stations.positions[other, :, 0]) or random.random() < 0.3:
        signs = np.array([-1.0, 1.0, 1.0])
        poses[:, :3], poses[:, 3:] = (poses[:, :3] - anus) * signs + anus, poses[:, 3:] * signs
        return True
    for array in (getattr(stations, each.name) for each in fields(Stations)):
        array[index] = array[other]
    poses[:, :3] += stations.positions[index, :, 0] - anus
    return True


_INJECTORS = {
    "sensor_order": _swap_sensors,
    "sensor_axis": _flip_axis,
    "spacing": _scale_spacings,
    "colon": _replace_colon,
}
