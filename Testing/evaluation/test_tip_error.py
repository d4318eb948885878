import numpy as np
import pytest

from KSTMixerLib.evaluation.tip_error import TipErrorMetric, transfer_arcs
from KSTMixerLib.geometry.colon import Colon
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.runs import checked_runs
from Testing.evaluation.hairpin_runs import (
    COLON,
    FRAMES,
    LIMB_GAP_MM,
    TIP_ARCS_MM,
    make_hairpin_run,
    remove_markers,
)

AT_REST = np.tile(COLON.markers, (FRAMES, 1, 1))
ON_FIRST_LIMB = (TIP_ARCS_MM > 110) & (TIP_ARCS_MM < 230)


def make_metric(recording, tip_offset_mm=0.0):
    runs = checked_runs([recording])
    return TipErrorMetric(fit_baseline(runs), runs[0], tip_offset_mm)


def test_the_rigid_matching_error_equals_the_colons_axial_shift():
    metric = make_metric(make_hairpin_run(1, offset_mm=(0, 0, 15), sway_mm=0))
    errors = metric.compute_errors(AT_REST, metric.rigid_arcs_mm)
    assert errors.polyline[ON_FIRST_LIMB] == pytest.approx(15, abs=0.5)
    assert errors.centerline[ON_FIRST_LIMB] == pytest.approx(15, abs=1)


def test_the_true_tip_stays_on_its_loop_when_the_next_is_nearer():
    metric = make_metric(make_hairpin_run(1, offset_mm=(-0.6 * LIMB_GAP_MM, 0, 0), sway_mm=0))
    errors = metric.compute_errors(AT_REST, TIP_ARCS_MM)
    assert errors.polyline[ON_FIRST_LIMB].max() < 5
    assert errors.centerline[ON_FIRST_LIMB].max() < 5


def test_the_tip_is_ahead_of_the_first_sensor_by_the_tip_offset():
    metric = make_metric(make_hairpin_run(1, sway_mm=0), tip_offset_mm=12)
    assert (metric.rigid_arcs_mm - TIP_ARCS_MM)[ON_FIRST_LIMB] == pytest.approx(12, abs=2)


def test_a_frame_is_unscored_only_if_a_marker_beside_the_tip_is_lost():
    run = remove_markers(make_hairpin_run(1), slice(1, None), 7)
    errors = make_metric(run).compute_errors(AT_REST, TIP_ARCS_MM)
    distances = np.abs(TIP_ARCS_MM - COLON.marker_arcs_mm[7]) / COLON.marker_arcs_mm[-1]
    for column in (errors.polyline, errors.centerline):
        assert np.isnan(column[distances < 0.9]).all()
        assert not np.isnan(column[distances > 1.1]).any()


def test_transferred_arcs_keep_their_position_between_the_markers():
    doubled = Colon.from_centerline(2 * COLON.centerline, markers=2 * COLON.markers)
    arcs = np.array([0, 100, 555.0])
    assert transfer_arcs(doubled, arcs, COLON) == pytest.approx(2 * arcs, abs=1)
    assert transfer_arcs(COLON, arcs, COLON) == pytest.approx(arcs)
