import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.simulation.maneuver import sample_maneuver


@given(ring_count=st.integers(5, 200), seed=st.integers(0, 10_000))
def test_the_tip_moves_ring_by_ring_to_the_cecum_and_back(ring_count, seed):
    steps = sample_maneuver(ring_count, 16.0, np.random.default_rng(seed))
    tips = np.array([step.tip for step in steps])
    assert (tips[0], tips[-1], tips.min(), tips.max()) == (1, 1, 1, ring_count - 1)
    assert np.abs(np.diff(tips)).max() == 1
    assert all(2.0 <= step.speed_mm_s <= 40.0 for step in steps)


def test_a_long_maneuver_has_pauses_reversals_and_slow_stretches():
    steps = sample_maneuver(600, 16.0, np.random.default_rng(0))
    moves = np.diff([step.tip for step in steps])
    assert np.count_nonzero(np.diff(moves[moves != 0])) > 5
    assert any(step.pause_s > 1.0 for step in steps)
    assert min(step.speed_mm_s for step in steps) < 4.0


def test_a_forced_loop_is_reduced_before_the_insertion_continues():
    steps = sample_maneuver(100, 16.0, np.random.default_rng(0), loop_probability=1.0)
    drags, tips = np.array([(step.drag, step.tip) for step in steps]).T
    forced = np.flatnonzero(drags > 1.4)
    reduced = forced[-1] + np.argmax(drags[forced[-1] :] == -1.0)
    assert len(forced) > 1
    assert forced[-1] < reduced < tips.argmax()
    assert abs(tips[reduced] - tips[forced[-1]]) <= 1
