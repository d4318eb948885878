from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording, write_recording
from Testing.recording.sample_runs import (
    assert_same_recording,
    make_full_recording,
    make_withdrawal,
)
from Testing.shared_data import get_phantom_run_paths

SUFFIXES = [".csv", ".igs.mha", ".IGS.NRRD"]
FULL = make_full_recording()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip_preserves_every_field(tmp_path, suffix):
    path = tmp_path / "new földer" / f"run 1{suffix}"
    write_recording(FULL, path)
    assert_same_recording(read_recording(path), FULL)
    assert read_recording(path).name == path.name


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip_preserves_real_run(tmp_path, suffix):
    run = read_recording(get_phantom_run_paths()[2])
    write_recording(run, tmp_path / f"run{suffix}")
    assert_same_recording(read_recording(tmp_path / f"run{suffix}"), run)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip_preserves_absent_fields(tmp_path, suffix):
    path = tmp_path / f"run{suffix}"
    write_recording(replace(make_withdrawal(3), markers=None).replace_header(colon=None), path)
    run = read_recording(path)
    assert (run.markers, run.statuses, run.events) == (None, None, ())
    assert (run.header.colon, run.header.tracker_to_ct, run.header.spacings_mm) == (None,) * 3


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("frame_count", [1, 3])
@pytest.mark.parametrize("spacings_mm", [(), None])
def test_round_trip_preserves_single_sensor_layout(tmp_path, suffix, frame_count, spacings_mm):
    run = make_withdrawal(frame_count).replace_header(spacings_mm=spacings_mm)
    assert len(run.header.tool_names) == 1
    path = str(tmp_path / f"tip{suffix}")
    write_recording(run, path)
    assert_same_recording(read_recording(path), run)


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
@given(
    text=st.text(
        st.sampled_from("'\"=+-@#%|,;:\\ \t\r\n\0\x85\u2028aA2é") | st.characters(codec="utf-8")
    )
)
def test_round_trip_preserves_any_text(tmp_path_factory, suffix, text):
    path = tmp_path_factory.getbasetemp() / f"text{suffix}"
    names = (*FULL.header.tool_names[:-1], f"{text}tool{text}")
    events = ((FULL.times_s[0], text), (FULL.times_s[0], text))
    run = replace(FULL[:1], events=events).replace_header(notes=text, tool_names=names, colon=None)
    write_recording(run, path)
    loaded = read_recording(path)
    assert (loaded.events, loaded.header.notes, loaded.header.tool_names) == (events, text, names)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_newer_format_is_rejected(tmp_path, suffix):
    path = tmp_path / f"run{suffix}"
    write_recording(FULL, path)
    path.write_bytes(path.read_bytes().replace(b"recording = 1", b"recording = 2"))
    with pytest.raises(KSTMixerError, match="Update KSTMixer"):
        read_recording(path)


def test_unknown_suffix_or_missing_file_is_reported(tmp_path):
    with pytest.raises(KSTMixerError, match=r"End the name in \.csv"):
        write_recording(FULL, tmp_path / "run.dat")
    with pytest.raises(KSTMixerError, match="There is no recording"):
        read_recording(tmp_path / "run.csv")
    (tmp_path / "run.xlsx").write_text("PK")
    with pytest.raises(KSTMixerError, match="not a recording"):
        read_recording(tmp_path / "run.xlsx")
