"""Seeded corruption of every readable format gives valid data or a one-line error."""

import random
import tracemalloc

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.marker_table import MarkerTable, read_marker_table, write_marker_table
from KSTMixerLib.ground_truth.truth import join_truth
from KSTMixerLib.recording.files import read_recording, write_recording
from Testing.recording.sample_runs import format_dat_text, make_full_recording, make_withdrawal

CASE_COUNT = 250
INSERTED_TOKENS = [
    *(bytes([byte]) for byte in b'\0\xff\n\r",;#=-. %'),
    *b"nan inf 1e999 1e14 99999999999 0 time_s ctmarker Seq_Frame999999999_".split(),
]
RUN = make_withdrawal(8)


def corrupt_bytes(data, seed):
    generator = random.Random(seed)
    for _ in range(generator.randint(1, 3)):
        offset, lines = generator.randrange(len(data) + 1), data.split(b"\n")
        row = generator.randrange(len(lines))
        data = generator.choice(
            [
                data[:offset],
                data[:offset]
                + generator.choice(INSERTED_TOKENS)
                + data[offset + generator.randint(0, 8) :],
                data[:offset] + generator.randbytes(4) + data[offset + generator.randint(0, 200) :],
                b"\n".join(lines[:row] + lines[row + 1 :]),
                b"\n".join([*lines[:row], generator.choice(lines), *lines[row:]]),
            ]
        )
    return data


def write_sample(path):
    if path.name == "markers.csv":
        write_marker_table(MarkerTable(RUN.times_s, RUN.markers), path)
    elif path.suffix == ".dat":
        sensors = [[9, 9, 9, 0, 0, 1, 9, 9, 120, 0, 0, 1]] * len(RUN)
        path.write_text(
            format_dat_text(sensors, RUN.markers) + "sensorinterpolate\n1 2 3 250 0 0\n"
        )
    else:
        write_recording(make_full_recording(), path)


def read_sample(path):
    if path.name == "markers.csv":
        return join_truth(RUN, read_marker_table(path)).recording
    return read_recording(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.dat", "a.csv", "a.igs.mha", "a.igs.nrrd", "markers.csv"])
def test_corrupted_file_gives_valid_data_or_one_line_error(tmp_path, name):
    path, messages = tmp_path / name, []
    write_sample(path)
    original = path.read_bytes()
    for seed in range(CASE_COUNT):
        path.write_bytes(corrupt_bytes(original, seed))
        try:
            run = read_sample(path)
            run.compute_scope_track()
        except KSTMixerError as error:
            messages.append(str(error))
        else:
            assert 0 < len(run) == len(run.poses) < 20
            assert (np.diff(run.times_s) >= 0).all()
            assert not np.isinf(run.poses).any()
    assert 0 < len(messages) < CASE_COUNT
    assert all(len(message.splitlines()) == 1 for message in messages)


WIDE_HEADER = "time_s," + ",".join(f"m{n}_{axis}" for n in range(1, 100) for axis in "ras")
MANY_TOOLS = "".join(f"Seq_Frame{n}_T{n % 250}Transform=\n" for n in range(20_000))


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("markers.csv", WIDE_HEADER + "\n1" * 100_000, "Nearly all values"),
        ("a.mha", MANY_TOOLS + "ElementDataFile = LOCAL\n", "Nearly all values"),
        ("a.csv", "time_s" + ",t_x" * 5000, "5000 tools"),
        ("a.csv", "time_s" + ",t" * 20_000, "over 10,000 cells"),
        ("a.dat", "\n" * 400_000, "over 300,000 lines"),
        ("a.csv", "x" * 3_000_000, "too long"),
        ("a.mha", "x" * 3_000_000, "no tracked frames"),
    ],
    ids=[
        "short rows",
        "sparse tools",
        "many tools",
        "wide",
        "long",
        "long row",
        "long field",
    ],
)
def test_oversized_content_is_rejected_before_allocation(tmp_path, name, text, expected_message):
    (tmp_path / name).write_text(text)
    tracemalloc.start()
    try:
        with pytest.raises(KSTMixerError, match=expected_message):
            read_sample(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()
