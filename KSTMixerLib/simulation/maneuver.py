"""The operator's actions: insertion with loops and their reduction, withdrawal, and pauses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

FIRST_RING = 1
DRAG_STEP = 0.125
"""The change of drag per step after a reversal, while the tip stays in its ring."""
SLOW_SPEEDS_MM_S = (2.0, 15.0)
FAST_SPEEDS_MM_S = (18.0, 40.0)
SLOW_PROBABILITY = 0.15
SPEED_DURATIONS_S = (2.0, 6.0)
PAUSE_DURATIONS_S = (0.5, 4.0)
PAUSE_INTERVAL_MM = 700.0
REVERSAL_INTERVAL_MM = 900.0
MAX_REVERSAL_MM = 70.0
REVERSAL_DRAG = 0.25
"""A short reversal has less friction than the movement that it interrupts."""
LOOP_PROBABILITY = 0.5
LOOP_START_FRACTIONS = (0.2, 0.7)
"""The range of the tip's position along the colon at which the operator starts to force it."""
LOOP_DRAGS = (1.5, 3.0)
LOOP_ADVANCES_MM = (30.0, 200.0)
"""How far the tip advances with the loop, before the operator pulls back to reduce it."""

type _Goal = tuple[int, float]
"""A ring to bring the tip to, and the drag while it moves there."""


@dataclass(frozen=True)
class Step:
    """A state to solve for, and the timing of the movement to it."""

    tip: int
    """The ring that holds the tip."""
    drag: float
    """The multiple of sliding friction: 1 on insertion, -1 on withdrawal, over 1 in a loop."""
    speed_mm_s: float
    pause_s: float = 0.0
    """The time spent in this state."""


def make_steady_maneuver(ring_count: int, speed_mm_s: float) -> list[Step]:
    """Return an insertion to the last ring and a withdrawal, at constant speed."""
    goals = [(ring_count - 1, 1.0), (FIRST_RING, -1.0)]
    return [Step(tip, drag, speed_mm_s) for tip, drag in _iterate_states(goals)]


def sample_maneuver(
    ring_count: int,
    gap_mm: float,
    random: np.random.Generator,
    loop_probability: float = LOOP_PROBABILITY,
) -> list[Step]:
    """Return an insertion and a withdrawal with random speeds, pauses, reversals and a loop."""
    last_ring, start, goals = ring_count - 1, FIRST_RING, list[_Goal]()
    if random.random() < loop_probability:
        loop_start = max(round(random.uniform(*LOOP_START_FRACTIONS) * last_ring), FIRST_RING)
        loop_end = min(loop_start + round(random.uniform(*LOOP_ADVANCES_MM) / gap_mm), last_ring)
        start = max(loop_end - 1, FIRST_RING)
        goals += _sample_goals(FIRST_RING, loop_start, gap_mm, random)
        goals += [(loop_end, random.uniform(*LOOP_DRAGS)), (start, -1.0)]
    goals += _sample_goals(start, last_ring, gap_mm, random)
    goals += _sample_goals(last_ring, FIRST_RING, gap_mm, random)
    steps, speeds = [], _sample_speeds(gap_mm, random)
    for tip, drag in _iterate_states(goals):
        has_pause = random.random() < gap_mm / PAUSE_INTERVAL_MM
        steps.append(Step(tip, drag, next(speeds), has_pause * random.uniform(*PAUSE_DURATIONS_S)))
    return steps


def _sample_goals(
    start: int, end: int, gap_mm: float, random: np.random.Generator
) -> Iterator[_Goal]:
    """Yield the rings at which the movement from `start` to `end` reverses, then `end`."""
    direction = 1 if end > start else -1
    for ring in range(start + direction, end, direction):
        if random.random() < gap_mm / REVERSAL_INTERVAL_MM:
            rings_back = int(np.ceil(random.uniform(0, MAX_REVERSAL_MM) / gap_mm))
            yield ring, direction
            yield ring - direction * min(rings_back, abs(ring - start)), -direction * REVERSAL_DRAG
    yield end, direction


def _iterate_states(goals: list[_Goal]) -> Iterator[tuple[int, float]]:
    """Yield tip and drag for each step. The tip moves once the drag has reached the goal's."""
    tip, drag = FIRST_RING, 0.0
    yield tip, drag
    for ring, sliding_drag in goals:
        while tip != ring:
            if abs(sliding_drag - drag) > DRAG_STEP:
                drag += DRAG_STEP if sliding_drag > drag else -DRAG_STEP
            else:
                tip, drag = tip + (1 if ring > tip else -1), sliding_drag
            yield tip, drag


def _sample_speeds(gap_mm: float, random: np.random.Generator) -> Iterator[float]:
    """Yield a speed for each step, constant for a few seconds at a time."""
    while True:
        is_slow = random.random() < SLOW_PROBABILITY
        speed = random.uniform(*(SLOW_SPEEDS_MM_S if is_slow else FAST_SPEEDS_MM_S))
        yield from [speed] * int(np.ceil(speed * random.uniform(*SPEED_DURATIONS_S) / gap_mm))
