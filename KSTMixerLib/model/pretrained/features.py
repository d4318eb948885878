"""The network's inputs, from a colon's stations and the scope's history.

The scope enters as three sets of points, so any number and spacing of sensors fits: its present
curve, its sensors now and earlier, and the trail of its first sensor.
"""

from typing import NamedTuple

import numpy as np

from KSTMixerLib.base.arrays import Floats, Ints
from KSTMixerLib.model.pretrained.history import SCOPE_LAGS_MM, TRAIL_LAGS_MM, ScopeHistory
from KSTMixerLib.model.pretrained.stations import Stations, Tensor, rotate_to_local

FEATURE_COUNT = 67
POINT_SET_COUNT = 3
POINT_COUNT = len(TRAIL_LAGS_MM)
POSITION_UNIT_MM = 25.0
VALUE_COUNT = 9
"""Per point: position, direction, two attributes and 1."""
_POOLED_LAGS_MM = np.array([0.0, *SCOPE_LAGS_MM[:-1]], dtype=np.float32)
MAX_USED_SENSORS = POINT_COUNT // len(_POOLED_LAGS_MM)
"""Of more sensors than this, an evenly spread subset is used."""
_OFFSET_UNIT_MM = 500.0
_CURVE_FRACTIONS = np.linspace(0.0, 1.0, POINT_COUNT, dtype=np.float32)
_SLOTS = np.arange(MAX_USED_SENSORS)


class NetworkInputs(NamedTuple):
    features: Tensor
    """(B, FEATURE_COUNT, K)."""
    keys: Tensor
    """(B, POINT_SET_COUNT, POINT_COUNT, VALUE_COUNT + 1): the values and -|position|^2 / 2."""
    values: Tensor
    """(B, POINT_SET_COUNT, VALUE_COUNT, POINT_COUNT), multiplied by each point's weight."""
    arcs_mm: Tensor
    positions: Tensor
    """(B, 3, K) of the stations, in units of `POSITION_UNIT_MM`."""
    frames: Tensor

    def get_frames(self, rows: slice) -> "NetworkInputs":
        """Return the inputs of some frames of a single colon."""
        return self._replace(
            features=self.features[rows], keys=self.keys[rows], values=self.values[rows]
        )


def compute_inputs(stations: Stations, history: ScopeHistory, offsets_mm: Floats) -> NetworkInputs:
    """Return the inputs for B frames, whose sensors are `offsets_mm` (B or 1, N) behind the tip."""
    origins = np.concatenate([stations.origins, 0 * stations.origins], axis=1, dtype=np.float32)
    scopes = history.scopes - origins[:, None, None]
    sensors, counts = _select_sensors(scopes[:, : len(_POOLED_LAGS_MM)], offsets_mm)

    # Each point is position, direction, two attributes, 1 and its weight.
    points = np.ones((len(scopes), POINT_SET_COUNT, VALUE_COUNT + 1, POINT_COUNT), np.float32)
    _fill_curve_points(points[:, 0], sensors[:, 0], counts[:, 0])
    _fill_sensor_points(points[:, 1], sensors, counts)
    _fill_trail_points(points[:, 2], history.trails - origins[:, None], scopes[:, 0, 0])
    positions = points[:, :, :3]
    positions /= POSITION_UNIT_MM
    values = points[:, :, :-1] * points[:, :, -1:]
    trail_fractions = points[:, 2, -1].mean(axis=1)
    points[:, :, -1] = -0.5 * np.einsum("bsip,bsip->bsp", positions, positions)

    features = _compute_features(stations, scopes, sensors[:, 0], counts[:, 0], trail_fractions)
    station_positions = stations.positions / POSITION_UNIT_MM
    return NetworkInputs(
        features, points.mT, values, stations.arcs_mm, station_positions, stations.frames
    )


def _select_sensors(scopes: Floats, offsets_mm: Floats) -> tuple[Floats, Ints]:
    """Return the tracked sensors' poses and offsets (B, lags, MAX_USED_SENSORS, 7), and counts.

    The slots beyond a frame's count repeat its last sensor.
    """
    is_lost = np.isnan(scopes[..., 0])
    counts = is_lost.shape[-1] - is_lost.sum(axis=-1, keepdims=True)
    last = np.maximum(counts - 1, 0)
    ranks = np.minimum(_SLOTS * np.maximum(last, _SLOTS[-1]) // _SLOTS[-1], last)
    batch, lags = np.arange(len(scopes))[:, None, None], np.arange(scopes.shape[1])[:, None]
    indices = is_lost.argsort(axis=-1, kind="stable")[batch, lags, ranks]
    sensors = np.empty((*indices.shape, 7), np.float32)
    sensors[..., :6] = scopes[batch, lags, indices]
    sensors[..., 6] = offsets_mm[batch % len(offsets_mm), indices]
    sensors[counts[..., 0] == 0] = 0.0
    return sensors, np.minimum(counts[..., 0], MAX_USED_SENSORS)


def _fill_curve_points(points: Floats, sensors: Floats, counts: Ints) -> None:
    """Sample the cubic Hermite curve through `sensors` (B, S, 7) at even distances."""
    knots = sensors[..., 6]
    spans = knots[:, -1:] - knots[:, :1]
    offsets = knots[:, :1] + spans * _CURVE_FRACTIONS
    gaps = (knots[:, 1:-1, None] < offsets[:, None]).sum(axis=1)
    gaps = np.minimum(gaps, np.maximum(counts - 2, 0)[:, None])
    batch = np.arange(len(sensors))[:, None]
    distal, proximal = (np.ascontiguousarray(sensors[batch, gaps + i].mT) for i in (0, 1))
    lengths = np.maximum(proximal[:, 6:] - distal[:, 6:], 1.0)
    u = (offsets[:, None] - distal[:, 6:]) / lengths
    chords = (proximal[:, :3] - distal[:, :3]) / lengths
    # The curve runs backward from the tip, against the sensors' directions.
    linear = -distal[:, 3:6]
    cubic = linear - proximal[:, 3:6] - 2 * chords
    quadratic = chords - linear - cubic
    points[:, :3] = distal[:, :3] + lengths * u * (linear + u * (quadratic + u * cubic))
    points[:, 3:6] = -(linear + u * (2 * quadratic + 3 * u * cubic))
    points[:, 6] = offsets / _OFFSET_UNIT_MM
    points[:, 7:8] = np.minimum(lengths * np.minimum(u, 1 - u) / 50, 4.0)
    points[:, -1] = spans / (POINT_COUNT * POSITION_UNIT_MM)


def _fill_sensor_points(points: Floats, sensors: Floats, counts: Ints) -> None:
    points[:, :7] = sensors.reshape(len(sensors), POINT_COUNT, 7).mT
    points[:, 6] /= _OFFSET_UNIT_MM
    points[:, 7] = _POOLED_LAGS_MM.repeat(MAX_USED_SENSORS) / 60
    points[:, -1] = (counts[..., None] > _SLOTS).reshape(len(sensors), POINT_COUNT)


def _fill_trail_points(points: Floats, trails: Floats, present: Floats) -> None:
    later = np.concatenate([present[:, None, :3], trails[:, :-1, :3]], axis=1)
    advances = np.einsum("bpi,bpi->bp", later - trails[..., :3], trails[..., 3:])
    points[:, :6] = trails.mT
    points[:, 6] = np.sqrt(TRAIL_LAGS_MM / 400)
    points[:, 7] = np.tanh(advances / 10)
    points[:, -1] = ~np.isnan(trails[..., 0])
    points[np.isnan(points)] = 0.0


def _compute_features(
    stations: Stations, scopes: Floats, sensors: Floats, counts: Ints, trail_fractions: Floats
) -> Floats:
    """Return each station's rest features, its relation to the first sensor, and the movement."""
    batch = np.arange(len(sensors))
    to_first = sensors[:, 0, :3, None] - stations.positions
    distances = np.sqrt(np.einsum("bik,bik->bk", to_first, to_first))[:, None]
    proximity = np.exp(distances / -60)
    vectors = np.stack([to_first / (0.5 * distances + 15), sensors[:, 0, 3:6, None] * proximity], 1)
    local = rotate_to_local(stations.frames, vectors).reshape(len(sensors), 6, -1)

    # The sensor nearest the anus approximates the insertion length.
    from_anus = sensors[..., :3] - stations.positions[:, None, :, 0]
    anus_distances = np.sqrt(np.einsum("bsi,bsi->bs", from_anus, from_anus))
    nearest = anus_distances.argmin(axis=1)
    depths = np.einsum("bsi,bsi->bs", from_anus, sensors[..., 3:6]) + sensors[..., 6]
    surplus = (depths[batch, nearest, None] - stations.arcs_mm)[:, None]

    per_station = [local, proximity, np.exp(distances / -20), np.tanh(surplus / 100)]
    per_station += [
        np.tanh(surplus / 400),
        np.tanh((vectors[:, 0] * vectors[:, 1]).sum(1, keepdims=True) * 4),
    ]
    per_frame = np.column_stack(
        [
            np.exp(anus_distances[batch, nearest] / -100),
            np.tanh(sensors[:, 0, 6] / 150),
            (sensors[:, -1, 6] - sensors[:, 0, 6]) / 1000,
            counts / 8,
            trail_fractions,
            _compute_advances(scopes),
        ]
    )
    features = np.empty((len(sensors), FEATURE_COUNT, distances.shape[-1]), np.float32)
    start, stop = stations.features.shape[1], FEATURE_COUNT - per_frame.shape[1]
    features[:, :start], features[:, stop:] = stations.features, per_frame[..., None]
    np.concatenate(per_station, axis=1, out=features[:, start:stop])
    return features


def _compute_advances(scopes: Floats) -> Floats:
    """Return (B, 2 x lags): the forward movement of the first and last sensor since each lag."""
    present, earlier = scopes[:, :1], scopes[:, 1:]
    steps = present[..., :3] - earlier[..., :3]
    advances = np.einsum("blni,blni->bln", steps, present[..., 3:] + earlier[..., 3:])
    is_known = ~np.isnan(advances)
    ends = np.stack([is_known.argmax(axis=2), -1 - is_known[..., ::-1].argmax(axis=2)], axis=2)
    batch, lags = np.arange(len(scopes))[:, None, None], np.arange(len(SCOPE_LAGS_MM))[:, None]
    relative = np.where(is_known, advances, 0.0)[batch, lags, ends] / (2 * SCOPE_LAGS_MM[:, None])
    return np.tanh(relative).reshape(len(scopes), -1)
