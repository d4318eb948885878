import numpy as np

from KSTMixerLib.geometry import curves
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.navigation.coarse_colon import CoarseColon
from KSTMixerLib.navigation.tip import TipLocator
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.recording.recording import Recording
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.runs import checked_runs

PITCH_MM = 30.0


def test_a_tip_that_is_nearer_the_neighboring_loop_stays_on_its_own():
    turns = np.linspace(0, 6 * np.pi, 400)
    coil = np.column_stack([60 * np.cos(turns), 60 * np.sin(turns), PITCH_MM * turns / 2 / np.pi])
    colon = Colon.from_centerline(np.vstack([coil[0] - [0, 0, 150], coil]))
    depths = np.arange(20, colon.length_mm, 5.0)
    arcs = depths[:, None] - 100.0 * np.arange(14)
    outside = np.where(arcs < 0, np.nan, 1.0)[..., None]
    headings = curves.interpolate_points(
        curves.compute_tangents(colon.centerline), arcs, colon.arcs_mm
    )
    track = ScopeTrack(
        depths / 30, colon.interpolate_centerline(arcs) * outside, headings * outside
    )
    markers = np.broadcast_to(colon.markers, (len(depths), *colon.markers.shape))
    run = Recording.from_scope_track(track, markers, colon, (100.0,) * 13)
    coarse = CoarseColon(fit_baseline(checked_runs([run])))

    in_coil = depths > 250
    lifted = track.positions[in_coil, 0] + [0, 0, 0.7 * PITCH_MM]
    deformed = coarse.deform_centerline(markers[in_coil])
    found = TipLocator(coarse).locate_tips(deformed, lifted, headings[in_coil, 0], depths[in_coil])

    assert np.abs(curves.project_points(colon.centerline, lifted)[0] - depths[in_coil]).max() > 300
    assert np.abs(found - depths[in_coil]).max() < 15
