"""Random rigid transforms, built independently of the code under test."""

import numpy as np
from scipy.spatial.transform import Rotation


def make_random_rigid_transform(seed, shift_mm=500.0):
    rng = np.random.default_rng(seed)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    matrix[:3, 3] = rng.uniform(-shift_mm, shift_mm, 3)
    return matrix
