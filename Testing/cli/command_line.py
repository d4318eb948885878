"""Runs the command line in this process, and reads its output."""

import csv
import threading
import time
from contextlib import closing, contextmanager

import numpy as np

from KSTMixerLib.cli.main import main
from KSTMixerLib.recording.columns import get_marker_columns
from KSTMixerLib.tracker.server import RecordingServer


def run_kstmixer(*arguments):
    """Return the exit code; `arguments` may be paths and numbers."""
    return main([str(argument) for argument in arguments])


def read_estimates(path, marker_count=12):
    """Return the statuses (T,) and the marker coordinates (T, 3 * marker_count)."""
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    rows, columns = list(csv.DictReader(lines)), get_marker_columns(marker_count)
    markers = np.array([[float(row[name] or "nan") for name in columns] for row in rows])
    return [row["status"] for row in rows], markers


@contextmanager
def serve_recording(recording, speed=20, disconnect=True, loop=False):
    """Yield the loopback port of a server; `disconnect` closes it after the last frame."""
    server = RecordingServer(recording, port=0, speed=speed, loop=loop)
    stop_event = threading.Event()

    def serve_until_stopped():
        with closing(server):
            while not (stop_event.is_set() or (disconnect and server.finished)):
                server.serve_clients()
                time.sleep(0.002)

    thread = threading.Thread(target=serve_until_stopped)
    thread.start()
    try:
        yield server.port
    finally:
        stop_event.set()
        thread.join()
