"""Rendering of a run as a Kinect-like camera above the phantom would record it.

Markers are tilted green discs on a pink tube. The depth has distance-dependent noise, flying pixels
and shadows at edges, speckle, and holes at specular markers. Green clutter lies on the table, some
of it marker-sized, and a moving hand occludes markers.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from KSTMixerLib.geometry.transforms import (
    make_rigid_transform,
    normalize_vectors,
    transform_points,
)
from KSTMixerLib.ground_truth.rgbd.camera import Camera

MARKER_RADIUS_MM = 7.0
TUBE_RADIUS_MM = 16.0
VISIBLE_FRACTION = 0.5
GREEN, PINK, SKIN, TABLE = (70, 170, 50), (150, 140, 215), (125, 155, 205), (120, 115, 110)
OTHER_COLORS = ((200, 90, 40), (40, 200, 220), (30, 120, 230), (235, 235, 235), (25, 30, 25))
ANTERIOR_VIEW_ROTATION = np.array([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]])


@dataclass(frozen=True)
class RenderedFrame:
    color: np.ndarray
    depth_mm: np.ndarray
    markers: np.ndarray
    """(M, 3) the truth, in camera coordinates."""
    visible: np.ndarray
    """(M,) whether at least half of each marker is visible."""
    boxes: np.ndarray
    """(K, 4) simulated detections: center and size as fractions of the image."""


class RgbdScene:
    def __init__(self, colon, seed, size=(640, 480), clutter=True, marker_color=GREEN):
        self.colon, self.marker_color = colon, marker_color
        self.rng = rng = np.random.default_rng(seed)
        distance = rng.uniform(750, 1000)
        focal = np.full(2, 1.1 * size[1]) * rng.uniform(0.97, 1.03)
        self.camera = Camera(size, focal, np.array(size) / 2 + rng.uniform(-8, 8, 2))
        tilt = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * [12, 12, 180], degrees=True)
        rotation = tilt.as_matrix() @ ANTERIOR_VIEW_ROTATION
        self.ct_to_camera = make_rigid_transform(
            rotation, [0, 0, distance] - rotation @ colon.markers.mean(0)
        )
        rest = transform_points(self.ct_to_camera, colon.centerline)
        self.table_mm, self.hand_mm = rest[:, 2].max() + 70, rest[:, 2].min() - 90
        self.normals = normalize_vectors(
            np.column_stack([rng.uniform(-0.4, 0.4, (99, 2)), np.ones(99)])
        )
        self.hand_phases = rng.uniform(0, 2 * np.pi, 3)
        pixels = np.dstack(np.meshgrid(range(size[0]), range(size[1])))
        self._rays = ((pixels - self.camera.center) / focal).astype(np.float32)
        self._light = 1 + 0.35 * self._rays @ rng.uniform(-1, 1, 2).astype(np.float32)
        self._noise = rng.standard_normal((size[1] + 64, size[0] + 64, 4), dtype=np.float32)
        self._table = self._render_table(clutter)

    def render_frame(self, markers, time_s):
        color, depth = (image.copy() for image in self._table)
        centerline = transform_points(self.ct_to_camera, self.colon.deformed_centerline(markers))
        markers = transform_points(self.ct_to_camera, markers)
        for point in centerline[::2]:
            self._draw_sphere(
                color,
                depth,
                point + TUBE_RADIUS_MM * normalize_vectors(point),
                TUBE_RADIUS_MM,
                PINK,
            )
        marker_indices = np.full(depth.shape, -1, dtype=np.int8)
        areas = [
            self._draw_marker(color, depth, marker_indices, k, point)
            for k, point in enumerate(markers)
        ]
        unoccluded_depth = depth.copy()
        for point, radius in self._compute_hand_spheres(time_s):
            self._draw_sphere(color, depth, point, radius, SKIN)
        marker_indices[depth < unoccluded_depth] = -1
        fractions = np.bincount(
            marker_indices[marker_indices >= 0], minlength=len(markers)
        ) / np.maximum(areas, 1)
        visible = fractions >= VISIBLE_FRACTION
        boxes = self._simulate_boxes(markers[visible])
        return RenderedFrame(
            *self._add_sensor_noise(color, depth, markers), markers, visible, boxes
        )

    def _render_table(self, clutter):
        color = np.full((*self._rays.shape[:2], 3), TABLE, dtype=np.uint8)
        depth = np.full(color.shape[:2], self.table_mm, dtype=np.float32)
        spheres = [(self.rng.uniform(5, 45), surface_color) for surface_color in OTHER_COLORS]
        if clutter:
            spheres += [(radius, self.marker_color) for radius in (1.5, 1.5, 6, 7, 7, 8, 45)]
        for radius, surface_color in spheres:
            position = np.append(self.rng.uniform(-260, 260, 2), self.table_mm - radius)
            self._draw_sphere(color, depth, position, radius, surface_color)
        return color, depth

    def _compute_pixel_window(self, point, radius):
        column, row = self.camera.project_points(point)
        half_size = 1.2 * radius * self.camera.focal[0] / point[2] + 2
        return tuple(
            slice(max(int(center - half_size), 0), max(int(center + half_size) + 1, 0))
            for center in (row, column)
        )

    def _draw_sphere(self, color, depth, point, radius, surface_color):
        window = self._compute_pixel_window(point, radius)
        offsets = self._rays[window] * np.float32(point[2]) - point[:2].astype(np.float32)
        height = np.sqrt(np.maximum(radius**2 - offsets[..., 0] ** 2 - offsets[..., 1] ** 2, 0))
        front = (height > 0) & (point[2] - height < depth[window])
        depth[window][front] = point[2] - height[front]
        color[window][front] = np.outer(0.55 + 0.45 * height[front] / radius, surface_color)

    def _draw_marker(self, color, depth, marker_indices, index, point):
        """Draw a disc in front of its tube, and return its unoccluded area in pixels."""
        window, normal = self._compute_pixel_window(point, MARKER_RADIUS_MM), self.normals[index]
        rays = np.dstack([self._rays[window], np.ones(depth[window].shape)])
        ray_depths = (point @ normal) / (rays @ normal)
        inside = np.linalg.norm(rays * ray_depths[..., None] - point, axis=-1) <= MARKER_RADIUS_MM
        front = inside & (ray_depths < depth[window] + TUBE_RADIUS_MM)
        depth[window][front], marker_indices[window][front] = ray_depths[front], index
        color[window][front] = np.multiply(self.marker_color, normal[2] ** 3)
        return inside.sum()

    def _compute_hand_spheres(self, time_s):
        """Return the centers and radii of spheres that form a palm, four fingers and a forearm."""
        phase = 0.7 * (time_s + np.sin(time_s))
        position = 190 * np.sin(phase * np.array([1.0, 0.63]) + self.hand_phases[:2])
        palm = np.append(position, self.hand_mm)
        forward = np.array([np.cos(self.hand_phases[2]), np.sin(self.hand_phases[2]), 0])
        side = np.cross(forward, [0, 0, 1])
        arm = [(palm - step * forward, 42 if step < 30 else 30) for step in range(0, 400, 25)]
        return arm + [
            (palm + step * forward + finger * (0.5 + step / 130) * side, 8.0)
            for finger in (-30, -10, 10, 30)
            for step in range(35, 115, 8)
        ]

    def _simulate_boxes(self, markers):
        sizes = 2 * MARKER_RADIUS_MM * self.camera.focal / markers[:, 2:]
        boxes = np.hstack([self.camera.project_points(markers) + 0.5, sizes])
        boxes += self.rng.normal(0, 0.5, boxes.shape)
        false_positive = np.append(self.rng.uniform(0, 1, 2) * self.camera.size, [10, 10])
        return np.clip(np.vstack([boxes, false_positive]) / np.tile(self.camera.size, 2), 0, 1)

    def _add_sensor_noise(self, color, depth, markers):
        top, left = self.rng.integers(64, size=2)
        noise = self._noise[top : top + depth.shape[0], left : left + depth.shape[1]]
        color = cv2.GaussianBlur(color, (3, 3), 0.7) * self._light[..., None] + 4 * noise[..., :3]
        # Depth is measured at a lower resolution than color, so its noise is not per pixel.
        depth_noise = 2.5 * cv2.GaussianBlur(np.ascontiguousarray(noise[..., 3]), (5, 5), 0.8)
        sensed = (
            cv2.blur(depth, (3, 3)) + depth_noise * (1 + depth / 1000) + self.rng.normal(0, 0.5)
        )
        sensed[np.roll(depth, 4, axis=1) < depth - 40] = 0
        sensed[noise[..., 0] > 1.9] = 0
        for point in markers[self.rng.random(len(markers)) < 0.2]:
            radius = self.rng.uniform(0.4, 1.3) * MARKER_RADIUS_MM * self.camera.focal[0] / point[2]
            cv2.circle(
                sensed, self.camera.project_points(point).round().astype(int), round(radius), 0, -1
            )
        return np.clip(color, 0, 255).astype(np.uint8), sensed
