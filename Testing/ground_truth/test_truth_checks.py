from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.marker_table import MarkerTable
from KSTMixerLib.ground_truth.rest_markers import assign_measured_markers, fit_camera
from KSTMixerLib.ground_truth.truth import join_truth
from KSTMixerLib.recording.files import read_recording
from KSTMixerLib.simulation.phantom import make_demo_phantom
from KSTMixerLib.simulation.runs import simulate_runs
from Testing.recording.sample_runs import make_withdrawal
from Testing.shared_data import get_phantom_run_paths

RUN = make_withdrawal()


@pytest.fixture(scope="module")
def simulated_run():
    return simulate_runs(make_demo_phantom().colon, 1, 5)[0]


def join_markers(run, markers, **options):
    return join_truth(replace(run, markers=None), MarkerTable(run.times_s, markers), **options)


@pytest.mark.parametrize("rows", [slice(20, 25), slice(0, 45)])
@pytest.mark.parametrize("axes", [slice(None), 2])
@pytest.mark.parametrize("placeholder", [-9999, 999, -1, 0, 65535, -3.697e28])
def test_placeholders_become_gaps(placeholder, axes, rows):
    markers, expected = RUN.markers.copy(), RUN.markers.copy()
    markers[rows, 4, axes], expected[rows, 4] = placeholder, np.nan
    joined = join_markers(RUN, markers)
    np.testing.assert_array_equal(joined.recording.markers, expected)
    assert f"Treated {rows.stop - rows.start} placeholder" in joined.changes[0]
    assert fit_camera(MarkerTable(RUN.times_s, markers), RUN.header.colon).registration.rms_mm < 1


def test_measured_coordinate_of_zero_is_kept():
    markers = np.round(RUN.markers)
    markers[..., 0] -= markers[10, 4, 0]
    colon = replace(RUN.header.colon, markers=markers[-1])
    joined = join_markers(RUN.replace_header(colon=colon, registered=False), markers)
    np.testing.assert_array_equal(joined.recording.markers, markers)


@pytest.mark.parametrize(
    ("scale", "shift_mm", "expected_message"),
    [
        ([1, -1, 1], 0, "mirrored"),
        (1, [0, 44, 0], "shifted by 4[2-6] mm"),
        (1, [-12, 0, 9], "shifted by 15 mm"),
        (1.1, 0, "scaled by 1.10"),
    ],
)
def test_transformed_table_is_rejected(simulated_run, scale, shift_mm, expected_message):
    with pytest.raises(KSTMixerError, match=expected_message):
        join_markers(simulated_run, simulated_run.markers * scale + shift_mm)


def test_camera_that_moves_during_the_run_is_rejected(simulated_run):
    markers = simulated_run.markers.copy()
    markers[600:, :, 0] += 35
    with pytest.raises(KSTMixerError, match=r"From 100\.0 to .* shifted by 35 mm"):
        join_markers(simulated_run, markers)


@pytest.mark.parametrize(("scale", "shift_mm"), [([1, -1, 1], 0), (1, [0, 44, 0])])
def test_transformed_table_is_rejected_without_rest_markers(simulated_run, scale, shift_mm):
    markers = simulated_run.markers * scale + shift_mm
    with pytest.raises(KSTMixerError, match="from the line through"):
        join_markers(simulated_run.replace_header(colon=None), markers)
    with pytest.raises(KSTMixerError, match="outside the colon's lumen"):
        assign_measured_markers(simulated_run.header.colon, replace(simulated_run, markers=markers))


@pytest.mark.parametrize("rows", [slice(None), slice(30, -50)])
@pytest.mark.parametrize("delay_s", [-40, -4, 4, 15])
def test_wrong_clock_offset_is_rejected_and_estimated(simulated_run, delay_s, rows):
    table = MarkerTable(simulated_run.times_s[rows] + delay_s, simulated_run.markers[rows])
    with pytest.raises(KSTMixerError, match="clock offset") as error:
        join_truth(simulated_run, table)
    estimate_s = float(str(error.value).split("near ")[1].split()[0])
    assert estimate_s == pytest.approx(-delay_s, abs=1)


def test_clock_check_ignores_sensors_outside_the_phantom(simulated_run):
    poses = simulated_run.poses.copy()
    poses[:, -1, :3, 3] = simulated_run.header.colon.markers[3] + [0, 0, 900]
    run = replace(simulated_run, poses=poses)
    with pytest.raises(KSTMixerError, match="clock offset"):
        join_markers(run, run.markers, clock_offset_s=4)


@pytest.mark.parametrize("rate", [1 / 60, 25 / 30, 6])
def test_wrong_clock_rate_is_rejected(simulated_run, rate):
    with pytest.raises(KSTMixerError, match="unit of its times"):
        join_truth(simulated_run, MarkerTable(simulated_run.times_s * rate, simulated_run.markers))


@pytest.mark.parametrize("has_colon", [True, False])
def test_correct_table_with_registration_error_is_accepted(simulated_run, has_colon):
    run = simulated_run if has_colon else simulated_run.replace_header(colon=None)
    markers = run.markers + np.random.default_rng(0).normal(3, 1, run.markers.shape)
    np.testing.assert_array_equal(join_markers(run, markers).recording.markers, markers)


def test_real_tables_are_accepted_and_rejected_when_shifted():
    for run in map(read_recording, get_phantom_run_paths()):
        for start in (0, len(run) // 2):
            joined = join_truth(run, MarkerTable(run.times_s[start:], run.markers[start:]))
            np.testing.assert_array_equal(joined.recording.markers[start:], run.markers[start:])
        with pytest.raises(KSTMixerError, match="shifted"):
            join_markers(run, run.markers + np.array([15, 0, 0]))


def test_trust_table_skips_the_checks():
    shifted = RUN.markers + np.array([0, 20, 0])
    stored = join_markers(RUN, shifted, trust_table=True).recording
    np.testing.assert_array_equal(stored.markers, shifted)
    with pytest.raises(KSTMixerError, match="shifted by"):
        join_markers(RUN, shifted)
