"""Regression forests, re-created after Oda et al. 2018 (arXiv:1806.03014)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.model.shape_model import ShapeModel
from KSTMixerLib.training.baseline import fit_baseline
from KSTMixerLib.training.examples import Examples
from KSTMixerLib.training.runs import Run


@dataclass(frozen=True)
class ForestConfig:
    trees: int = 100
    feature_fraction: float = 1 / 3
    min_leaf_frames: int = 5
    max_tree_frames: int = 4000
    """Bounds the time and memory that a tree takes, however long the runs."""


def fit_forests(
    runs: Sequence[Run],
    config: ForestConfig,
    seed: int,
    progress: ProgressCallback = ignore_progress,
) -> ShapeModel:
    """Return a model with one forest per marker, on the newest frame's sensor positions."""
    from sklearn.ensemble import RandomForestRegressor

    model = fit_baseline(runs, relative=False)
    windows, targets = Examples(model, runs).plain()
    inputs, random = _get_newest_positions(windows), np.random.default_rng(seed)
    forests = []
    for marker, positions in enumerate(targets.swapaxes(0, 1)):
        progress(marker / targets.shape[1], "Fitting forests")
        is_seen = ~np.isnan(positions[:, 0])
        forest = RandomForestRegressor(
            n_estimators=config.trees,
            max_features=config.feature_fraction,
            min_samples_leaf=config.min_leaf_frames,
            max_samples=min(int(is_seen.sum()), config.max_tree_frames),
            random_state=int(random.integers(2**32)),
        )
        forests.append(forest.fit(inputs[is_seen], positions[is_seen]).estimators_)

    def predict_outputs(windows: Floats) -> Floats:
        # A forest's own `predict` spends most of its time dispatching, which Table 2 would show.
        inputs = _get_newest_positions(windows)
        predictions = [
            [tree.predict(inputs, check_input=False) for tree in trees] for trees in forests
        ]
        return np.mean(predictions, axis=1).swapaxes(0, 1)

    return replace(model, network=predict_outputs)


def _get_newest_positions(windows: Floats) -> Floats:
    return np.ascontiguousarray(windows[:, 0, : windows.shape[2] // 2], dtype=np.float32)
