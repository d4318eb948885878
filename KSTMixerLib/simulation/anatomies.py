"""Random colons, from short flat phantoms to long tortuous human ones."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import CENTERLINE_STEP_MM, Colon
from KSTMixerLib.geometry.transforms import compute_perpendicular, normalize_vectors
from KSTMixerLib.simulation.noise import sample_smooth_noise
from KSTMixerLib.simulation.obstacles import MIN_LOOP_LENGTH_MM

MAX_LENGTH_MM = 2700.0
_SEGMENT_RADII_MM = np.array([17.0, 16.0, 14.0, 17.0, 20.0, 22.0, 24.0])
"""The typical lumen radius at the anus and at the end of each segment."""
_SEGMENT_FREEDOM = np.array([0.3, 0.8, 0.8, 0.9, 0.9, 0.6, 0.5])
"""The relative amplitude of tortuosity at the same positions."""
_RADIUS_LIMITS_MM = (4.0, 40.0)
_SEPARATION_ITERATIONS = 6
_LOOP_FRACTIONS = np.linspace(0.0, 1.0, 40)[1:, None]


def sample_anatomy(random: np.random.Generator, redundancy: float | None = None) -> Colon:
    """Return a random traced colon.

    `redundancy` scales the sigmoid and transverse loops and the tortuosity: 0 gives a short, flat
    phantom and 1 a long human colon. By default it is drawn uniformly.
    """
    if redundancy is None:
        redundancy = random.random()
    points, positions = _resample_course(*_sample_course(random, redundancy))
    points = curves.smooth_points(points, random.uniform(3.0, 9.0))
    freedom = np.interp(positions, np.arange(7), _SEGMENT_FREEDOM)[:, None]
    freedom *= np.minimum(np.arange(len(points)) / 12, 1.0)[:, None]
    for widths, amplitude_mm in (((14, 30), 22.0), ((6, 11), 30.0), ((3, 6), 20.0)):
        noise = sample_smooth_noise(random, len(points), random.uniform(*widths))
        points += (
            freedom * noise * amplitude_mm * (0.05 + redundancy**1.5) * random.uniform(0.3, 1.3)
        )
    points, positions = _resample_course(points * random.uniform(0.85, 1.1), positions)
    points += sample_smooth_noise(random, len(points), 2.0) * redundancy * random.uniform(0, 4.0)

    radii = np.interp(positions, np.arange(7), _SEGMENT_RADII_MM * random.lognormal(0, 0.15, 7))
    caliber_noise = sample_smooth_noise(random, len(points), random.uniform(3, 15))[:, 0]
    radii *= random.uniform(0.45, 1.4) * np.exp(random.uniform(0.03, 0.3) * caliber_noise)
    radii = radii.clip(*_RADIUS_LIMITS_MM)
    points = curves.smooth_points(_separate_loops(points, radii), random.uniform(0.7, 1.6))
    points = Rotation.from_rotvec(random.normal(0, 6, 3), degrees=True).apply(points - points[0])
    arcs = curves.compute_arc_lengths(points)
    if arcs[-1] > MAX_LENGTH_MM:
        return sample_anatomy(random, 0.95 * redundancy)
    # Proposed segment boundaries are inexact, and the mechanics follow them as they are given.
    boundaries = np.interp(np.arange(7), positions, arcs)
    lengths = np.diff(boundaries) * random.lognormal(0, 0.25, 6)
    segment_ends = 0.99 * arcs[-1] * np.cumsum(lengths / lengths.sum())[:-1]
    return Colon.from_centerline(points, radii, segment_ends_mm=segment_ends)


def sample_marked_phantom(random: np.random.Generator) -> Colon:
    """Return a random untraced colon: a curve through 8 to 16 unevenly spaced wall markers."""
    colon = sample_anatomy(random, random.uniform(0.0, 0.6) ** 1.5)
    gaps = random.uniform(0.4, 1.6, random.integers(8, 17))
    arcs = colon.length_mm * random.uniform(0.9, 1.0) * np.cumsum(gaps / gaps.sum())[::-1]
    markers = colon.interpolate_centerline(arcs) + random.normal(
        0, random.uniform(1, 6), (len(arcs), 3)
    )
    return Colon.from_markers(colon.anus, markers)


def _sample_course(random: np.random.Generator, redundancy: float) -> tuple[Floats, Floats]:
    """Return a polyline from the anus, and each point's position in segments."""
    width, height = random.uniform(75, 115) + 35 * redundancy, random.uniform(290, 390)
    depth = random.uniform(0.1, 0.7) + 0.7 * min(2 * redundancy, 1.0)

    def sample_landmark(right: float, anterior: float, superior: float) -> Floats:
        scatter = random.normal(size=3) * (0.12, 14.0, 0.05)
        return (np.array([right, anterior, superior]) + scatter) * (width, depth, height)

    rectosigmoid = sample_landmark(0.0, 10.0, 0.31)
    iliac = sample_landmark(-0.85, 35.0, 0.42)
    splenic, hepatic = sample_landmark(-0.95, 0.0, 1.0), sample_landmark(0.85, 25.0, 0.92)
    valve = sample_landmark(0.95, 30.0, 0.52)
    cecum = valve + np.array([-10.0, 15.0 * depth, -35.0]) * random.uniform(0.6, 1.5, 3)

    def sample_bulge(direction: tuple[float, float, float], size_mm: float) -> Floats:
        scattered = (np.array(direction) + random.normal(0, 0.3, 3)) * (1.0, depth, 1.0)
        return normalize_vectors(scattered) * size_mm

    sigmoid_mm, transverse_mm = (30 + 200 * redundancy) * random.uniform(0.3, 1.0, 2)
    bulges = [
        sample_bulge((0.0, -1.0, 0.0), random.uniform(5, 30) * depth),
        sample_bulge((0.4, 0.9, 0.7), sigmoid_mm),
        sample_bulge((-0.6, -0.6, 0.0), random.uniform(0, 25)),
        sample_bulge((0.0, 1.0, -0.9), transverse_mm),
        sample_bulge((0.7, -0.5, 0.0), random.uniform(0, 25)),
        np.zeros(3),
    ]
    ends = [np.zeros(3), rectosigmoid, iliac, splenic, hepatic, valve, cecum]
    segments = [
        _sample_loop(random, ends[index], ends[index + 1], bulge)
        for index, bulge in enumerate(bulges)
    ]
    points = np.vstack([ends[0], *segments])
    return points, np.linspace(0.0, len(segments), len(points))


def _sample_loop(random: np.random.Generator, start: Floats, end: Floats, bulge: Floats) -> Floats:
    """Return points after `start` up to `end`: a bow, an omega, an alpha or a double loop."""
    chord, phases = end - start, np.pi * _LOOP_FRACTIONS
    size = np.linalg.norm(bulge)
    normal = normalize_vectors(
        np.cross(chord, bulge) + 1e-6 * compute_perpendicular(normalize_vectors(chord))
    )
    # Along the chord, a negative second harmonic widens the loop and a positive one crosses it.
    second = size * (
        random.uniform(-0.5, 0.7) * normalize_vectors(chord) + random.normal(0, 0.25) * normal
    )
    third = bulge * random.uniform(-0.1, 0.8) * (random.random() < 0.35)
    harmonics = sum(np.sin(n * phases) * term for n, term in enumerate((bulge, second, third), 1))
    return start + _LOOP_FRACTIONS * chord + harmonics


def _resample_course(points: Floats, positions: Floats) -> tuple[Floats, Floats]:
    arcs = curves.compute_arc_lengths(points)
    even = curves.compute_even_arcs(arcs[-1], CENTERLINE_STEP_MM)
    return curves.interpolate_points(points, even, arcs), np.interp(even, arcs, positions)


def _separate_loops(points: Floats, radii_mm: Floats) -> Floats:
    """Move loops that overlap apart, until their walls about touch."""
    arcs = curves.compute_arc_lengths(points)
    is_other_loop = np.abs(arcs[:, None] - arcs) > MIN_LOOP_LENGTH_MM
    contact_mm = (radii_mm[:, None] + radii_mm) * is_other_loop
    for _ in range(_SEPARATION_ITERATIONS):
        overlaps = contact_mm - cdist(points, points)
        pushes = normalize_vectors(points - points[overlaps.argmax(axis=1)]) * overlaps.max(axis=1)[
            :, None
        ].clip(0)
        points = points + 0.7 * curves.smooth_points(pushes, 4.0)
    return points
