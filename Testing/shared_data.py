"""Paths of third-party real data. Tests that need it skip if `KSTMIXER_DATA` is unset."""

import os
from pathlib import Path

import pytest


def get_data_path(*parts):
    directory = os.environ.get("KSTMIXER_DATA")
    if not directory:
        pytest.skip("set KSTMIXER_DATA to the real data; docs/development.md says where to get it")
    return Path(directory, *parts)


def get_phantom_run_paths():
    return sorted(get_data_path("phantom-runs").glob("*.dat"))
