from itertools import groupby

import pytest

from Benchmarks.timing import time_command, time_interleaved_calls
from KSTMixerLib.base.errors import KSTMixerError


def test_actions_alternate_in_each_round():
    calls = []
    medians = time_interleaved_calls(
        {name: lambda name=name: calls.append(name) for name in "ab"}, 3
    )
    assert "".join(name for name, _ in groupby(calls)) == "ababab"
    assert list(medians) == ["a", "b"]


def test_a_command_that_fails_raises_with_its_error_message(tmp_path):
    with pytest.raises(KSTMixerError, match="absent"):
        time_command("info", tmp_path / "absent.csv")
