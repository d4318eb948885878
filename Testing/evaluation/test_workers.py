import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.evaluation.cross_validation import evaluate
from KSTMixerLib.evaluation.methods import METHODS, Method
from Testing.evaluation.hairpin_runs import make_hairpin_runs

SLOW_EVALUATION = """
import os, time
from KSTMixerLib.evaluation.cross_validation import evaluate
from KSTMixerLib.evaluation.methods import Method
from Testing.evaluation.hairpin_runs import make_hairpin_runs

def fit_slowly(runs, seed, progress):
    os.write(1, f"{os.getpid()}\\n".encode())
    time.sleep(300)

evaluate(make_hairpin_runs(), [Method("slow", "Slow", fit_slowly)], workers=2)
"""


def test_workers_give_the_results_of_one_process():
    serial, parallel = (
        evaluate(make_hairpin_runs(), [METHODS["lookup"]], workers=count).methods["lookup"]
        for count in (1, 2)
    )
    assert parallel.paper.med_by_run_mm == pytest.approx(serial.paper.med_by_run_mm)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(("exits", "message"), [(False, "Invalid input"), (True, "--workers 1")])
def test_a_failing_worker_ends_the_evaluation_with_one_line(exits, message):
    def fit_model(runs, seed, progress):
        if exits:
            os._exit(1)
        raise KSTMixerError("Invalid input.")

    with pytest.raises(KSTMixerError, match=message):
        evaluate(make_hairpin_runs(), [Method("failing", "Failing", fit_model)], workers=2)
    assert not multiprocessing.active_children()


def test_busy_workers_exit_when_their_parent_is_killed():
    command, root = [sys.executable, "-c", SLOW_EVALUATION], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as parent:
        worker_pids = {int(parent.stdout.readline()) for _ in range(2)}
        parent.kill()
        # The workers inherit this pipe, so it closes only when they have exited.
        remaining_output, _ = parent.communicate(timeout=60)
    assert len(worker_pids) == 2
    assert not remaining_output
