from dataclasses import replace

import numpy as np
import pytest

from KSTMixerLib.evaluation.cross_validation import evaluate
from KSTMixerLib.evaluation.methods import METHODS, Method
from KSTMixerLib.evaluation.replays import generate_replays
from KSTMixerLib.model.windows import LAGS_S
from Testing.evaluation.hairpin_runs import make_hairpin_run, make_hairpin_runs


@pytest.fixture
def track():
    track = make_hairpin_run(1).compute_scope_track()
    track.positions[7, 2] = track.directions[7, 2] = np.nan
    return track


def test_a_new_speed_keeps_every_recorded_frame_exactly(track):
    for replay in list(generate_replays(track))[:3]:
        np.testing.assert_array_equal(replay.track.positions[replay.rows], track.positions)
        assert (np.diff(replay.track.times_s) > 0).all()


def test_slower_takes_ten_times_as_long_at_the_same_rate(track):
    slower = next(generate_replays(track)).track
    assert slower.times_s[-1] == pytest.approx(10 * track.times_s[-1])
    assert np.diff(slower.times_s) == pytest.approx(1 / 6)
    assert slower.positions[5] == pytest.approx(track.positions[:2].mean(axis=0))


def test_a_paused_frame_is_scored_after_a_whole_motionless_window(track):
    paused = list(generate_replays(track))[1]
    end = paused.rows[12]
    window = paused.track.times_s[: end + 1] >= paused.track.times_s[end] - LAGS_S[-1]
    assert (paused.track.positions[: end + 1][window] == track.positions[12]).all()


@pytest.mark.parametrize("rate_hz", [6, 100])
def test_any_rate_becomes_forty_hertz(track, rate_hz):
    track = replace(track, times_s=1000 + np.arange(len(track)) / rate_hz)
    fast = list(generate_replays(track))[2]
    assert np.diff(fast.track.times_s) == pytest.approx(1 / 40)
    assert fast.track.times_s[fast.rows] == pytest.approx(track.times_s - 1000, abs=0.013)


def test_a_long_gap_in_a_recording_is_not_filled_in_full(track):
    track.times_s[30:] += 1e7
    assert max(len(replay.track) for replay in generate_replays(track)) < 1000


def test_each_sensor_except_the_tip_has_a_dropout_replay(track):
    lost = [np.flatnonzero(~replay.track.present[0]).tolist() for replay in generate_replays(track)]
    assert lost[3:] == [[1], [2], [3]]


def test_a_speed_dependent_method_has_a_larger_replay_error():
    def fit_model(runs, seed, progress):
        def detect_low_speed(windows):
            traveled = windows[:, -1, -1] - windows[:, 0, -1]
            return np.ones((1, 12, 3)) * (traveled.max() < 0.3)

        model = METHODS["lookup"].fit(runs, seed, progress)
        return replace(
            model, network=lambda w: np.broadcast_to(detect_low_speed(w), (len(w), 12, 3))
        )

    result = evaluate(make_hairpin_runs(2), [Method("m", "M", fit_model)]).methods["m"]
    assert result.replay_med_mm["10 times slower"] > result.paper.overall.med_mm + 10
