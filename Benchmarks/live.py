"""The latency from a frame in the socket to the updated scene."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from Benchmarks.live_fixture import LiveFixture
from Benchmarks.measurement import Measurement
from Benchmarks.workload import Workload

# `all_features`, and the targets in ms for the median and the 99th percentile.
_CASES = {"Plain": (False, 3.0, 8.0), "All features": (True, 5.0, 10.0)}


def measure_tick(workload: Workload) -> Iterator[Measurement]:
    for name, (all_features, max_median_ms, max_p99_ms) in _CASES.items():
        with closing(LiveFixture(all_features)) as fixture:
            if all_features:
                fixture.session.record(workload.directory / "live.csv")
            times_ms = _time_ticks(fixture, workload.tick_count, batch_size=1)
            tenfold_ms = np.median(_time_ticks(fixture, workload.tick_count // 10, batch_size=10))
        median_ms, p99_ms = np.percentile(times_ms, [50, 99]).tolist()
        label = f"{name}, one frame of {fixture.run.poses.shape[1]} sensors"
        yield Measurement(
            f"{label}: median", median_ms, "ms", max_median_ms, tenfold_value=float(tenfold_ms)
        )
        yield Measurement(f"{label}: 99th percentile", p99_ms, "ms", max_p99_ms)


def _time_ticks(fixture: LiveFixture, count: int, batch_size: int) -> list[float]:
    """Return `count` latencies in ms. Untimed drawing precedes each, so the caches are cold."""
    times_ms = []
    for _ in range(count):
        fixture.draw_views()
        times_ms.append(1000 * fixture.time_frames(batch_size))
    return times_ms
