import numpy as np
import pytest

from KSTMixerLib.navigation.recent_cell_cache import find_cached_frames


def sample_random_walk(seed, frames=2000):
    random = np.random.default_rng(seed)
    tips = random.normal(0, 6, (frames, 3)).cumsum(axis=0)
    tips[random.random(frames) < 0.05] = np.nan
    return tips


@pytest.mark.parametrize("seed", range(20))
def test_the_cached_frames_replace_all_frames_before_any_index(seed):
    tips, split_index = sample_random_walk(seed), 2000 - 15 * seed
    rows = np.array([*find_cached_frames(tips[:split_index]), *range(split_index, len(tips))])
    assert rows[find_cached_frames(tips[rows])].tolist() == find_cached_frames(tips)


def test_a_long_path_keeps_only_its_last_cells():
    frames = find_cached_frames(np.arange(5000.0)[:, None] * [1, 0, 0])
    assert frames == list(range(4200, 5000, 25))


def test_oscillation_between_two_cells_evicts_nothing():
    insertion = np.arange(-200.0, 0)[:, None] * [1, 0, 0]
    oscillation = np.tile([[0.1, 0, 0], [-0.1, 0, 0]], (500, 1))
    frames = find_cached_frames(np.vstack([insertion, oscillation]))
    assert frames == [*range(0, 175, 25), 1198, 1199]
