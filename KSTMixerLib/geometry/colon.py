"""The rest shape of a colon, as its CT shows it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.transforms import transform_points

SEGMENT_NAMES = ("Rectum", "Sigmoid", "Descending", "Transverse", "Ascending", "Cecum")
DEFAULT_SEGMENT_ENDS = (0.10, 0.35, 0.53, 0.83, 0.96)
DEFAULT_RADIUS_MM = 18.0
CENTERLINE_STEP_MM = 4.0
LENGTH_LIMITS_MM = (50.0, 10_000.0)
MARKER_COUNT_LIMITS = (2, 99)
MIN_MARKER_GAP_MM = 1.0
DEFAULT_MARKER_COUNT = 12
DEFAULT_MAX_MARKER_GAP_MM = 100.0
STATION_GAP_MM = 26.0
STATION_COUNTS = (32, 40, 48, 64, 80, 96)
"""A colon gets the count whose gap is nearest `STATION_GAP_MM`."""


@dataclass(frozen=True, eq=False)
class Colon:
    """A colon's rest shape: its centerline, radii, markers and segments.

    Positions are in millimeters RAS, in the CT's coordinates. An arc is an arc length along the
    centerline from the anus. Get a colon from `read_colon`, `trace_colon` or
    `Colon.from_centerline`.

    Attributes:
        centerline: (P, 3) points about 4 mm apart, anus first.
        radii_mm: (P,) the lumen's radius at each point.
        markers: (M, 3) the points whose positions are estimated, cecum first. They may lie off the
            centerline, on the outer wall.
        marker_arcs_mm: (M,) the markers' arcs, decreasing.
        segment_ends_mm: (5,) the arcs at which the rectum and the sigmoid, descending, transverse
            and ascending colon end.
        traced: False if only the markers are known, and the centerline is a curve through them.

    Raises:
        KSTMixerError: If an array has the wrong shape or a non-finite value, the length is not 50
            to 10,000 mm, M is not 2 to 99, or markers or segments are out of order.
    """

    centerline: Floats
    radii_mm: Floats
    markers: Floats
    marker_arcs_mm: Floats
    segment_ends_mm: Floats
    traced: bool = True

    def __post_init__(self) -> None:
        points, markers = len(self.centerline), len(self.markers)
        shapes = {
            "centerline": (points, 3),
            "radii_mm": (points,),
            "markers": (markers, 3),
            "marker_arcs_mm": (markers,),
            "segment_ends_mm": (len(SEGMENT_NAMES) - 1,),
        }
        for name, shape in shapes.items():
            values = getattr(self, name)
            if values.shape != shape or not np.isfinite(values).all():
                raise KSTMixerError(f"The colon's {name} is damaged. Make the centerline again.")
        check_length(self.length_mm)
        check_marker_count(markers)
        gaps = -np.diff(self.marker_arcs_mm)
        if gaps.min() < MIN_MARKER_GAP_MM:
            first = int(gaps.argmin()) + 1
            raise KSTMixerError(
                f"Markers {first} and {first + 1} are at the same position along the colon or out "
                "of order. Place markers from the cecum to the anus."
            )
        if (np.diff(self.segment_ends_mm) < 0).any():
            raise KSTMixerError(
                f"Segment boundaries are out of order: {self.segment_ends_mm.round().tolist()} "
                "mm. Order them from the anus to the cecum."
            )

    @classmethod
    def from_centerline(
        cls,
        centerline: Floats,
        radii_mm: Floats | float = DEFAULT_RADIUS_MM,
        markers: Floats | None = None,
        segment_ends_mm: Floats | None = None,
    ) -> Self:
        """Return the colon along a polyline, resampled to steps of at most 4 mm.

        Args:
            centerline: (P, 3) in millimeters RAS, anus first.
            radii_mm: The lumen's radius, as (P,) or one value.
            markers: (M, 3), cecum first. The default is 12 evenly spaced markers, or one per 100 mm
                if that is more.
            segment_ends_mm: (5,) arcs. The default is fixed fractions of the length.

        Raises:
            KSTMixerError: As for `Colon`.
        """
        given_arcs = curves.compute_arc_lengths(centerline)
        check_length(given_arcs[-1])
        arcs = curves.compute_even_arcs(given_arcs[-1], CENTERLINE_STEP_MM)
        points = curves.interpolate_points(centerline, arcs)
        length = curves.compute_arc_lengths(points)[-1]
        if markers is None:
            marker_arcs = compute_even_marker_arcs(length)
            markers = curves.interpolate_points(points, marker_arcs)
        else:
            check_marker_count(len(markers))
            marker_arcs = curves.project_ordered_points(points, markers[::-1])[::-1]
        if segment_ends_mm is None:
            segment_ends_mm = length * np.array(DEFAULT_SEGMENT_ENDS)
        radii = np.interp(arcs, given_arcs, np.broadcast_to(radii_mm, given_arcs.shape))
        return cls(points, radii, markers, marker_arcs, segment_ends_mm)

    @classmethod
    def from_markers(cls, anus: Floats, markers: Floats) -> Self:
        """Return an untraced colon on a smooth curve from `anus` (3,) through `markers` (M, 3)."""
        knots = np.vstack([anus, markers[::-1]])
        check_length(curves.compute_arc_lengths(knots)[-1])
        centerline = curves.interpolate_smooth_curve(knots, CENTERLINE_STEP_MM)
        return replace(cls.from_centerline(centerline, markers=markers), traced=False)

    @property
    def anus(self) -> Floats:
        """The first point (3,) of the centerline."""
        return np.asarray(self.centerline[0])

    @cached_property
    def arcs_mm(self) -> Floats:
        """The arc (P,) at each point of the centerline."""
        return curves.compute_arc_lengths(self.centerline)

    @property
    def length_mm(self) -> float:
        """The length of the centerline."""
        return float(self.arcs_mm[-1])

    def interpolate_centerline(self, arcs_mm: Floats | float) -> Floats:
        """Return the centerline's points (..., 3) at `arcs_mm` (...), clamped to its ends."""
        return curves.interpolate_points(self.centerline, arcs_mm, self.arcs_mm)

    def get_segment_name(self, arc_mm: float) -> str:
        """Return the element of `SEGMENT_NAMES` for the segment that contains `arc_mm`."""
        return SEGMENT_NAMES[int(np.searchsorted(self.segment_ends_mm, arc_mm))]

    def get_segment_positions(self, arcs_mm: Floats) -> Floats:
        """Return `arcs_mm` in segment units: 0 at the anus, 1.5 in mid-sigmoid, 6 at the end."""
        boundaries = [0.0, *self.segment_ends_mm, self.length_mm]
        return np.interp(arcs_mm, boundaries, np.arange(len(boundaries)))

    def compute_marker_weights(self, arcs_mm: Floats) -> Floats:
        """Return the weights (..., M) that interpolate marker displacements at `arcs_mm` (...).

        The anus is fixed unless a marker is on it. Beyond marker 1, the displacement is constant.
        """
        knots, basis = self.marker_arcs_mm[::-1], np.eye(len(self.markers))[::-1]
        if knots[0] >= MIN_MARKER_GAP_MM:
            knots, basis = np.append(0.0, knots), np.vstack([np.zeros(len(basis)), basis])
        spline = CubicSpline(knots, basis, bc_type="natural")
        return np.asarray(spline(np.clip(arcs_mm, knots[0], knots[-1])))

    @cached_property
    def _centerline_weights(self) -> Floats:
        return self.compute_marker_weights(self.arcs_mm)

    def deformed_centerline(self, markers: Floats) -> Floats:
        """Return the dense centerline (..., P, 3) for estimated `markers` (..., M, 3)."""
        return self.centerline + self._centerline_weights @ (markers - self.markers)

    @cached_property
    def station_arcs_mm(self) -> Floats:
        """(K,) the evenly spaced arcs at which an estimate gives the colon's displacement."""
        count = min(STATION_COUNTS, key=lambda n: abs(np.log(n * STATION_GAP_MM / self.length_mm)))
        return np.linspace(0.0, self.length_mm, count)

    def compute_station_weights(self, arcs_mm: Floats) -> Floats:
        """Return the weights (..., K) that interpolate per-station values at `arcs_mm` (...)."""
        stations = self.station_arcs_mm
        spline = CubicSpline(stations, np.eye(len(stations)), bc_type="natural")
        return np.asarray(spline(np.clip(arcs_mm, 0.0, self.length_mm)))

    @cached_property
    def centerline_station_weights(self) -> Floats:
        """(P, K) `compute_station_weights` at the centerline's points."""
        return self.compute_station_weights(self.arcs_mm)

    def displace_centerline(self, displacements: Floats) -> Floats:
        """Return the dense centerline (..., P, 3) for station `displacements` (..., K, 3)."""
        return self.centerline + self.centerline_station_weights @ displacements

    def apply_transform(self, old_to_new: Floats) -> Self:
        """Return the colon moved by the rigid 4 x 4 transform `old_to_new`."""
        return replace(
            self,
            centerline=transform_points(old_to_new, self.centerline),
            markers=transform_points(old_to_new, self.markers),
        )

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values, rounded to four decimals."""
        arrays = {name: np.round(getattr(self, name), 4).tolist() for name in _ARRAY_FIELDS}
        return {**arrays, "traced": self.traced}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Return the colon for a dictionary from `to_json`."""
        arrays = {name: np.array(stored[name], dtype=float) for name in _ARRAY_FIELDS}
        return cls(**arrays, traced=bool(stored["traced"]))


_ARRAY_FIELDS = ("centerline", "radii_mm", "markers", "marker_arcs_mm", "segment_ends_mm")


def compute_even_marker_arcs(length_mm: float, count: int | None = None) -> Floats:
    """Return `count` evenly spaced, decreasing arcs from `length_mm` to one gap from the anus."""
    if count is None:
        count = max(DEFAULT_MARKER_COUNT, int(np.ceil(length_mm / DEFAULT_MAX_MARKER_GAP_MM)))
    check_marker_count(count)
    return length_mm * np.arange(count, 0, -1) / count


def check_length(length_mm: float) -> None:
    """Raise KSTMixerError unless `length_mm` is within `LENGTH_LIMITS_MM`."""
    minimum, maximum = LENGTH_LIMITS_MM
    if not minimum <= length_mm <= maximum:
        raise KSTMixerError(
            f"The centerline is {length_mm:,.1f} mm long, and a colon must be {minimum:.0f} to "
            f"{maximum:,.0f} mm. Check that its coordinates are millimeters."
        )


def check_marker_count(count: int) -> None:
    """Raise KSTMixerError unless `count` is within `MARKER_COUNT_LIMITS`."""
    minimum, maximum = MARKER_COUNT_LIMITS
    if not minimum <= count <= maximum:
        raise KSTMixerError(f"A colon needs {minimum} to {maximum} markers, not {count}.")
