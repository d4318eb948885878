"""Small runs with known answers: withdrawals from a U-shaped colon."""

from dataclasses import replace

import numpy as np

from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.geometry.transforms import normalize_vectors
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording

FRAMES = 60
LIMB_GAP_MM = 40.0
SPACINGS_MM = (200.0, 200.0, 200.0)
_TURN = np.linspace(0, np.pi, 12)
_PATH = np.array(
    [
        [0, 0, -700],
        *np.column_stack([1 - np.cos(_TURN), 0 * _TURN, np.sin(_TURN)]) * LIMB_GAP_MM / 2
        + [0, 0, 300],
        [LIMB_GAP_MM, 0, 40],
    ]
)
COLON = Colon.from_centerline(np.vstack([[0, 0, 0], _PATH[1:]]))
TIP_ARCS_MM = np.linspace(COLON.length_mm - 30, 20, FRAMES)


def make_hairpin_run(number, offset_mm=(0, 0, 0), sway_mm=20.0, simulated=False):
    """Return a run whose markers move anteriorly with insertion, plus the constant `offset_mm`."""
    arcs = 700 + TIP_ARCS_MM[:, None] - np.cumsum([0, *SPACINGS_MM])
    positions = curves.interpolate_points(_PATH, arcs)
    directions = normalize_vectors(positions - curves.interpolate_points(_PATH, arcs - 1))
    positions += np.random.default_rng(number).normal(0, 0.5, positions.shape)
    track = ScopeTrack(np.arange(FRAMES) / 6, positions, directions)
    sway = (TIP_ARCS_MM / COLON.length_mm)[:, None, None] * [0, sway_mm, 0]
    markers = COLON.markers + offset_mm + sway
    return Recording.from_scope_track(
        track, markers, COLON, SPACINGS_MM, simulated, f"run{number}.csv"
    )


def make_hairpin_runs(count=3, **options):
    return [make_hairpin_run(number, (0, number, 0), **options) for number in range(1, count + 1)]


def remove_markers(recording, frames, markers):
    incomplete = recording.markers.copy()
    incomplete[frames, markers] = np.nan
    return replace(recording, markers=incomplete)
