from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.model.lookup import RestResponse
from KSTMixerLib.model.pretrained.correction import CorrectionTable, PhantomCorrection
from KSTMixerLib.model.pretrained.pretrained_model import load_pretrained_model
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.estimator import Estimator
from KSTMixerLib.recording.frames import ScopeTrack
from Testing.evaluation.hairpin_runs import COLON, SPACINGS_MM, TIP_ARCS_MM, make_hairpin_run
from Testing.geometry.random_poses import make_random_rigid_transform

TRACK = make_hairpin_run(9).compute_scope_track()
PRETRAINED = load_pretrained_model(COLON, SPACINGS_MM)


def make_corrected_model(offset_mm=(0, 0, 0), network_gain=1.0, radius_scale=1.0):
    ones = np.ones((2, len(COLON.markers)))
    markers = ones[..., None] * (COLON.markers + offset_mm)
    response = RestResponse(COLON.markers, markers, ones[..., None] * [0.5, 0, 0])
    table = CorrectionTable(response, network_gain * ones, radius_scale * ones)
    return replace(PRETRAINED, correction=PhantomCorrection(table, table, simulated=True))


def estimate_track(model, track=TRACK):
    return Estimator(model, tip_offset_mm=0.0).process(track)


def test_the_correction_applies_to_markers_centerline_and_radii_but_not_to_the_scope():
    plain = estimate_track(PRETRAINED)
    corrected = estimate_track(make_corrected_model((0, 7, 0), 0.25, 3.0))
    expected = COLON.markers + 0.25 * (plain.markers - COLON.markers) + [0, 7, 0]
    np.testing.assert_allclose(corrected.markers, expected, atol=1e-3)
    weights = COLON.compute_station_weights(COLON.marker_arcs_mm)
    np.testing.assert_allclose(
        COLON.markers + weights @ corrected.displacements, expected, atol=0.1
    )
    np.testing.assert_allclose(corrected.radii_mm, 3 * plain.radii_mm, rtol=1e-4)
    np.testing.assert_allclose(corrected.station_radii_mm, 3 * plain.station_radii_mm, rtol=1e-4)
    np.testing.assert_allclose(
        corrected.displacements + corrected.scope_offsets,
        plain.displacements + plain.scope_offsets,
        atol=1e-3,
    )


def test_the_tip_is_located_on_the_corrected_centerline():
    arcs_mm = estimate_track(make_corrected_model((0, 0, 15), network_gain=0.0)).tip_arcs_mm
    on_first_limb = (TIP_ARCS_MM > 110) & (TIP_ARCS_MM < 230)
    assert arcs_mm[on_first_limb] == pytest.approx(TIP_ARCS_MM[on_first_limb] - 15, abs=3)


def test_estimates_do_not_depend_on_batching_and_survive_a_lost_tip():
    positions, directions = TRACK.positions[:8].copy(), TRACK.directions[:8].copy()
    positions[3, 0] = directions[3, 0] = np.nan
    track, model = ScopeTrack(TRACK.times_s[:8], positions, directions), make_corrected_model()
    estimator, whole = Estimator(model), estimate_track(model, track)
    single = Estimates.from_batches([estimator.process(track[i : i + 1]) for i in range(8)])
    np.testing.assert_allclose(single.markers, whole.markers, atol=0.01, equal_nan=False)
    np.testing.assert_allclose(single.tip_arcs_mm, whole.tip_arcs_mm, atol=0.01)
    assert np.flatnonzero(np.isnan(whole.tip_arcs_mm)).tolist() == [3]


def test_a_transformed_model_gives_transformed_estimates():
    old_to_new, model = make_random_rigid_transform(4), make_corrected_model((3, 7, 0), 0.0)
    current = replace(COLON, markers=COLON.markers + np.array([0, 0, 4]))
    moved = model.apply_transform(old_to_new).adapt_to_rest_shape(
        current.apply_transform(old_to_new)
    )
    track = ScopeTrack(
        TRACK.times_s,
        transform_points(old_to_new, TRACK.positions),
        TRACK.directions @ old_to_new[:3, :3].T,
    )
    expected = transform_points(old_to_new, COLON.markers + np.array([3, 7, 2]))
    assert np.abs(estimate_track(moved, track).markers - expected).max() < 1e-3
