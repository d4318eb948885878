"""Rebuilds the pretrained network's weights."""

import os
from dataclasses import replace
from pathlib import Path

from KSTMixerLib.base.dependencies import (
    JOBLIB,
    KERAS,
    TENSORFLOW,
    OptionalDependency,
    require_dependencies,
)
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import require_suffix
from KSTMixerLib.base.outputs import OutputKind, check_output_path
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress
from KSTMixerLib.base.seeds import make_random_generator
from KSTMixerLib.model.pretrained.weights import write_weights

_BACKEND_DEPENDENCIES = {"tensorflow": TENSORFLOW, "jax": OptionalDependency("jax", "jax")}


def pretrain_weights_file(
    output: Path,
    cache_directory: Path,
    *,
    seed: int = 0,
    run_count: int | None = None,
    step_count: int | None = None,
    backend: str = "tensorflow",
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> str:
    """Simulate runs, train on them and write the weights; None selects the bundled weights' size.

    `backend` takes effect only if this process has not imported Keras yet.
    """
    require_suffix(output, ".npz")
    check_output_path(output, OutputKind.MODEL, force=force)
    for option, count in (("--runs", run_count), ("--steps", step_count)):
        if count is not None and count < 1:
            raise KSTMixerError(f"{option} is {count}. Give 1 or more.")
    make_random_generator(seed)  # Rejects an invalid seed before the cache records it.
    require_dependencies("Pretraining", _BACKEND_DEPENDENCIES[backend], KERAS, JOBLIB)
    os.environ["KERAS_BACKEND"] = backend
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    from KSTMixerLib.training.pretraining.pretrain import PretrainingConfig, pretrain_network

    config = PretrainingConfig(seed)
    config = replace(
        config, run_count=run_count or config.run_count, step_count=step_count or config.step_count
    )
    write_weights(pretrain_network(config, cache_directory, progress), output)
    return (
        f"Wrote {output} after {config.step_count:,} steps on {config.run_count:,} simulated runs."
    )
