"""Synthetic colons and scans with a known centerline."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import make_rigid_transform, transform_points

RADIUS = 14.0


def make_omega_curve(gap=30.0):
    """Return a centerline with one round loop, whose neck has `gap` mm between the lumens."""
    x = RADIUS + gap / 2
    half = [(x + 55, -95), (x + 22, -65), (x, -25), (x + 18, 15), (x + 30, 50), (x + 8, 85)]
    plan = np.array([*[(-r, s) for r, s in half], (0, 94), *half[::-1]])
    knots = np.column_stack([plan[:, 0], np.zeros(len(plan)), plan[:, 1]])
    rough = curves.interpolate_smooth_curve(knots, 1.0)
    return ndimage.gaussian_filter1d(rough, 3.0, axis=0, mode="nearest")


class Scan:
    """A voxel grid around `line`, with each voxel's RAS point and its distance from `line`."""

    def __init__(self, line, spacing=(1.5, 1.5, 1.5), rotation=None, margin=32.0):
        rotation = np.eye(3) if rotation is None else rotation
        local = line @ rotation
        low, high = local.min(axis=0) - margin, local.max(axis=0) + margin
        self.line = line
        self.ijk_to_ras = make_rigid_transform(rotation * spacing, rotation @ low)
        indices = np.indices(np.ceil((high - low) / spacing).astype(int)[::-1])
        self.points = transform_points(self.ijk_to_ras, np.moveaxis(indices[::-1], 0, -1) * 1.0)
        distances, self.nearest = KDTree(line).query(self.points, distance_upper_bound=RADIUS + 8)
        self.distances = np.minimum(distances, 99.0)
        self.lumen = self.distances < RADIUS

    def make_volume(self, voxels):
        return Volume(voxels, self.ijk_to_ras)

    def make_mask(self):
        return self.make_volume(self.lumen.astype(np.uint8))

    def make_ball_mask(self, center, radius):
        return np.linalg.norm(self.points - center, axis=-1) < radius

    def make_ct(self, hounsfield, noise=25.0):
        blurred = ndimage.gaussian_filter(hounsfield.astype(np.float32), 0.5)
        blurred += np.random.default_rng(0).normal(0, noise, blurred.shape)
        return self.make_volume(blurred.astype(np.int16))

    def make_patient_ct(self):
        return np.where(self.lumen, -1000, 30)

    def make_phantom_ct(self, wall=2.0, wall_hu=100):
        """Return the HU of a thin wall in room air, open at the anus."""
        is_wall = ~self.lumen & (self.distances < RADIUS + wall) & (self.nearest > 0)
        return np.where(is_wall, wall_hu, -1000)


def compute_centerline_errors(line, colon):
    """Return the relative length error of `colon`, and its mean distance from `line` in mm."""
    length = curves.compute_arc_lengths(line)[-1]
    distances = curves.project_points(line, colon.centerline)[1]
    return abs(colon.length_mm / length - 1), distances.mean()
