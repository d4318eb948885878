from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.frames import stack_poses
from KSTMixerLib.tracker.replay import MAX_FRAMES_PER_POLL, Replay
from Testing.tracker.wire import NAMES, make_random_run

RUN = make_random_run(1000, rate_hz=1, lost_fraction=0.3)[10:]


@pytest.fixture
def clock():
    return SimpleNamespace(now=50.0)


@pytest.fixture
def replay(clock):
    return Replay(RUN, now=lambda: clock.now)


@pytest.fixture
def poll_times_after(replay, clock):
    def advance_clock(seconds):
        clock.now += seconds
        return [frame.time_s for frame in replay.poll()]

    return advance_clock


def test_replay_starts_paused_and_plays_in_real_time(replay, poll_times_after):
    assert poll_times_after(5) == []
    replay.play()
    assert poll_times_after(2.5) == [10, 11, 12]
    assert replay.position == 2
    assert "frame 3 of 990" in replay.state.message


def test_pausing_and_changing_speed_skip_nothing(replay, poll_times_after):
    replay.play()
    assert poll_times_after(0.5) == [10]
    replay.pause()
    assert poll_times_after(100) == []
    replay.play()
    replay.speed = 4
    assert poll_times_after(1) == [11, 12, 13, 14]


@pytest.mark.parametrize(("index", "position"), [(7, 7), (-3, 0), (5000, 989)])
def test_seek_while_paused_delivers_frame_once(replay, poll_times_after, index, position):
    replay.seek(index)
    assert replay.position == position
    assert (poll_times_after(1), poll_times_after(1)) == ([10 + position], [])
    assert replay.position == position


def test_late_poll_catches_up_in_bounded_steps_and_stops_at_the_end(
    replay, clock, poll_times_after
):
    replay.play()
    clock.now += 1e6
    first, second = replay.poll(), replay.poll()
    assert len(first) == MAX_FRAMES_PER_POLL
    assert_array_equal(stack_poses(first + second, NAMES), RUN.poses)
    assert not replay.playing
    replay.play()
    assert poll_times_after(1) == [10, 11]


def test_invalid_speed_is_rejected(replay):
    with pytest.raises(KSTMixerError, match="speed"):
        replay.speed = 0
