"""Rebuilds the pretrained weights from simulation alone. Seeded, and resumable."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import write_atomically, write_text
from KSTMixerLib.base.progress import ProgressCallback, ignore_progress, make_subrange_callback
from KSTMixerLib.base.seeds import make_random_generator
from KSTMixerLib.model.pretrained.features import NetworkInputs
from KSTMixerLib.model.pretrained.network import StationArchitecture
from KSTMixerLib.training.pretraining.corpus import RunTable, read_tables, write_shard
from KSTMixerLib.training.pretraining.samples import Targets, sample_batch

SHARD_RUN_COUNT = 40
CHECKPOINT_STEPS = 1000
_WEIGHT_STREAM, _BATCH_STREAM = 10**6, 10**6 + 1
"""Random streams above every shard's index."""
_SIMULATION_FRACTION = 0.15
"""Of the total time, for the progress bar."""

type Batch = tuple[NetworkInputs, Targets]


@dataclass(frozen=True)
class PretrainingConfig:
    """The defaults give the bundled weights."""

    seed: int = 0
    run_count: int = 1200
    step_count: int = 26_000
    batch_size: int = 48
    learning_rate: float = 5e-3
    architecture: StationArchitecture = field(default_factory=StationArchitecture)


def pretrain_network(
    config: PretrainingConfig, cache_directory: Path, progress: ProgressCallback = ignore_progress
) -> dict[str, Floats]:
    """Simulate the corpus, train on it and return the weights.

    `cache_directory` keeps the corpus and a checkpoint, from which an interrupted call resumes.
    """
    _claim_cache(config, cache_directory)
    shards = simulate_corpus(
        config, cache_directory, make_subrange_callback(progress, 0.0, _SIMULATION_FRACTION)
    )
    tables = read_tables(shards)

    # Keras takes seconds to import, and the simulation's processes do not need it.
    from KSTMixerLib.training.pretraining.trainer import Trainer, sample_initial_weights

    weights = sample_initial_weights(
        config.architecture, make_random_generator(config.seed, _WEIGHT_STREAM)
    )
    trainer = Trainer(weights, config.step_count, config.learning_rate)
    checkpoint_path = cache_directory / "checkpoint.npz"
    if checkpoint_path.exists():
        with np.load(checkpoint_path) as checkpoint:
            trainer.set_state(list(checkpoint.values()))
    report = make_subrange_callback(progress, _SIMULATION_FRACTION, 1.0)
    steps = range(int(trainer.optimizer.iterations), config.step_count)
    for step, batch in zip(steps, iterate_batches(tables, config, steps), strict=True):
        loss = trainer.run_step(batch)
        if (step + 1) % CHECKPOINT_STEPS == 0:
            with write_atomically(checkpoint_path) as temporary_path:
                np.savez(temporary_path, *trainer.get_state())
            trainer.reset_metrics()
        report((step + 1) / config.step_count, f"Training, loss {loss:.1f}")
    return trainer.get_named_weights()


def simulate_corpus(
    config: PretrainingConfig, directory: Path, progress: ProgressCallback
) -> list[Path]:
    """Write the shards that `directory` lacks, on all cores, and return the paths of all."""
    starts = range(0, config.run_count, SHARD_RUN_COUNT)
    paths = [directory / f"shard-{index:04}.npz" for index in range(len(starts))]
    tasks = [
        delayed(write_shard)(path, config.seed, index, min(config.run_count - start, starts.step))
        for index, (path, start) in enumerate(zip(paths, starts, strict=True))
        if not path.exists()
    ]
    results = Parallel(max(min(cpu_count(), len(tasks)), 1), return_as="generator_unordered")(tasks)
    for count, _ in enumerate(results, 1):
        progress(count / len(tasks), "Simulating")
    return paths


def sample_step_batch(tables: Sequence[RunTable], config: PretrainingConfig, step: int) -> Batch:
    """Return the batch of `step`, which depends on no other step."""
    return sample_batch(
        tables, config.batch_size, make_random_generator(config.seed, _BATCH_STREAM, step)
    )


def iterate_batches(
    tables: Sequence[RunTable], config: PretrainingConfig, steps: range
) -> Iterator[Batch]:
    """Yield the batches of `steps`, prepared a few steps ahead so that a GPU does not wait."""
    thread_count = min(cpu_count() // 2 + 1, 4)
    with ThreadPoolExecutor(thread_count) as executor:
        pending: deque[Future[Batch]] = deque()
        for step in steps:
            pending.append(executor.submit(sample_step_batch, tables, config, step))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _claim_cache(config: PretrainingConfig, directory: Path) -> None:
    """Record `config` in `directory`, or raise if its contents belong to another."""
    path, text = directory / "config.json", json.dumps(asdict(config))
    if not path.exists():
        write_text(path, text)
    elif path.read_text(encoding="utf-8") != text:
        raise KSTMixerError(
            f"{directory} holds a pretraining with other settings, listed in {path.name}. "
            "Repeat those settings to resume it, or choose another cache directory."
        )
