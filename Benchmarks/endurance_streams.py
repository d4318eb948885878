"""Long, fast and interrupted streams, through the socket, the session and the recorder."""

import mmap
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from Benchmarks.inputs import make_ping_pong_recording
from Benchmarks.live_fixture import LiveFixture
from Benchmarks.measurement import Measurement
from Benchmarks.timing import start_command, time_call
from Benchmarks.workload import Workload
from KSTMixerLib import Recording, read_recording, write_recording
from KSTMixerLib.recording.frames import ScopeTrack
from KSTMixerLib.simulation.sensor_layout import DEFAULT_SENSOR_COUNT

_PERIOD_COUNT = 10
_FRAMES_PER_TICK = 10
_TICKS_PER_DRAW = 100
_FAST_RATE_HZ = 1000.0
_POSITION_TOLERANCE_MM = 0.01


def measure_long_stream(workload: Workload) -> Iterator[Measurement]:
    """Compare the stream's end with its start, after one warm-up period.

    Other load slows whole periods, so each end is represented by the fastest of three.
    """
    path = workload.directory / "long.csv"
    tick_count = workload.long_frame_count // _PERIOD_COUNT // _FRAMES_PER_TICK
    with closing(LiveFixture(all_features=True)) as fixture:
        fixture.session.record(path)
        first_index = fixture.sent_count
        _, *periods = (_measure_period(fixture, tick_count) for _ in range(_PERIOD_COUNT))
    medians_s, resident_mb, node_counts = zip(*periods, strict=True)
    slowdown = min(medians_s[-3:]) / min(medians_s[:3])
    yield count_missing_frames(path, fixture.run, range(first_index, fixture.sent_count))
    yield Measurement("Median tick at the end, over that at the start", slowdown, "x", 1.25)
    yield Measurement("Memory added", resident_mb[-1] - resident_mb[0], "MB", maximum=20)
    yield Measurement("Nodes added to the scene", node_counts[-1] - node_counts[0], "nodes", 0)


def measure_server_restarts(workload: Workload) -> Iterator[Measurement]:
    path, delays_s = workload.directory / "restarts.csv", []
    with closing(LiveFixture(all_features=True)) as fixture:
        fixture.session.record(path)
        first_index, file_count = fixture.sent_count, _count_open_files()
        for _ in range(workload.restart_count):
            restart_s = time_call(fixture.restart_server)
            delays_s.append(restart_s + fixture.time_frames(_FRAMES_PER_TICK))
            fixture.draw_views()
        yield Measurement(
            "Files and sockets left open", _count_open_files() - file_count, "files", 0
        )
    yield count_missing_frames(path, fixture.run, range(first_index, fixture.sent_count))
    label = f"Longest time to track again, of {len(delays_s)} restarts"
    yield Measurement(label, max(delays_s), "s", maximum=1.5)


def measure_fast_stream(workload: Workload) -> Iterator[Measurement]:
    """Track six sensors that `serve` sends at 1 kHz from another process, drawing between ticks."""
    source_path, path = workload.directory / "served.csv", workload.directory / "fast.csv"
    with closing(LiveFixture(all_features=False)) as fixture:
        track, sensors = fixture.run.compute_scope_track(), np.s_[:, :DEFAULT_SENSOR_COUNT]
        track = ScopeTrack(track.times_s, track.positions[sensors], track.directions[sensors])
        run, session = Recording.from_scope_track(track), fixture.session
        run = make_ping_pong_recording(run, workload.fast_frame_count, _FAST_RATE_HZ)
        write_recording(run, source_path)
        with start_command("serve", source_path, "--port", 0) as lines:
            session.scene_state.change_settings(
                port=int(next(lines).rpartition(":")[2]),
                sensors=run.header.sensors,
                scope_sensor_count=0,
                scope_spacings_text="",
            )
            session.refresh()
            assert session.tracking is not None
            session.recorder.start(path, run.header, marker_count=0)
            lag_s = _time_stream(fixture) - float(run.times_s[-1])
    yield count_missing_frames(path, run, range(len(run)))
    yield Measurement("Lag behind the tracker at the last frame", lag_s, "s", maximum=0.5)


def count_missing_frames(path: Path, run: Recording, sent_indices: range) -> Measurement:
    """Count the rows of the recording `path` that are missing, extra or altered."""
    expected = run.compute_scope_track().positions[np.array(sent_indices) % len(run)]
    actual = read_recording(path).compute_scope_track().positions
    row_count = min(len(expected), len(actual))
    errors_mm = np.abs(actual[:row_count] - expected[:row_count])
    correct_count = int((errors_mm < _POSITION_TOLERANCE_MM).all(axis=(1, 2)).sum())
    label = f"Missing or wrong in the recording, of {len(sent_indices):,}"
    return Measurement(label, max(len(expected), len(actual)) - correct_count, "frames", 0)


def _time_stream(fixture: LiveFixture) -> float:
    """Tick until the sender disconnects; return the seconds from the first frame to the last."""
    live_source, writer = fixture.session.live_source, fixture.session.recorder.writer
    assert live_source is not None and writer is not None
    fixture.tick_until(lambda: writer.frame_count)
    first_s = last_s = time.perf_counter()
    while live_source.source.state.connected:
        fixture.draw_views()
        previous_count = writer.frame_count
        fixture.session.tick()
        if writer.frame_count > previous_count:
            last_s = time.perf_counter()
    return last_s - first_s


def _measure_period(fixture: LiveFixture, tick_count: int) -> tuple[float, float, int]:
    """Return the median tick in seconds, then the resident megabytes and the node count."""
    times_s = []
    for index in range(tick_count):
        if index % _TICKS_PER_DRAW == 0:
            fixture.draw_views()
        times_s.append(fixture.time_frames(_FRAMES_PER_TICK))
    resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6
    return float(np.median(times_s)), resident_mb, fixture.session.scene.GetNumberOfNodes()


def _count_open_files() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))
