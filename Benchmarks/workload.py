"""The size of each benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from Benchmarks.measurement import Measurement


@dataclass(frozen=True)
class Workload:
    directory: Path
    """Holds the generated inputs and the outputs."""
    full: bool = False
    """Whether to measure ten times each size, and the paper preset's training."""
    repeat_count: int = 3
    round_count: int = 20
    tick_count: int = 300
    drawing_s: float = 5.0
    frame_count: int = 4800
    """Two minutes at 40 Hz."""
    study_run_count: int = 8
    study_frame_count: int = 172
    """Per run. As in the paper, a fold then trains on 1,200 frames in seven runs."""
    long_frame_count: int = 288_000
    """Two hours at 40 Hz. This field and those below are for the endurance benchmarks."""
    fast_frame_count: int = 60_000
    restart_count: int = 100
    kill_count: int = 5

    def measure_scaling(self, label: str, time_at_scale: Callable[[int], float]) -> Measurement:
        """Return the seconds at scale 1 and, if `full` is set, at scale 10."""
        seconds = time_at_scale(1)
        return Measurement(
            label, seconds, "s", tenfold_value=time_at_scale(10) if self.full else None
        )


SMALLEST_SIZES: dict[str, Any] = {
    "repeat_count": 1,
    "round_count": 1,
    "tick_count": 10,
    "drawing_s": 0.5,
    "frame_count": 20,
    "study_run_count": 2,
    "study_frame_count": 40,
    "long_frame_count": 1000,
    "fast_frame_count": 1000,
    "restart_count": 2,
    "kill_count": 1,
}
