from KSTMixerLib.cli.main import main
from KSTMixerLib.recording.files import read_recording, write_recording
from Testing.recording.sample_runs import assert_same_recording, make_full_recording


def test_a_recording_is_unchanged_after_conversion_to_every_format(tmp_path):
    paths = [tmp_path / name for name in ("a.csv", "b.igs.mha", "c.igs.nrrd", "d.csv")]
    write_recording(make_full_recording(), paths[0])
    for index in range(3):
        assert main(["convert", str(paths[index]), "-o", str(paths[index + 1])]) == 0
    assert_same_recording(read_recording(paths[-1]), make_full_recording())


def test_the_input_is_never_the_output(tmp_path, capsys):
    path = tmp_path / "a.csv"
    write_recording(make_full_recording(), path)
    assert main(["convert", str(path), "-o", str(path)]) == 1
    assert "also an input" in capsys.readouterr().err
