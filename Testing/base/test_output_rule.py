import numpy as np
import pytest
from PIL import Image

from KSTMixerLib.anatomy.curve_file import write_colon
from KSTMixerLib.anatomy.surface import ColonSurface
from KSTMixerLib.anatomy.surface_file import write_surface
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.outputs import OutputExistsError, OutputKind, check_output_path, tag_image
from KSTMixerLib.extension.archive import write_archive
from KSTMixerLib.ground_truth.marker_table import MarkerTable, write_marker_table
from KSTMixerLib.model.model_file import save_model
from KSTMixerLib.navigation.estimate_file import format_header
from Testing.demo_data import load_demo_model


def write_image(path):
    Image.new("RGB", (4, 4), "red").save(path)
    tag_image(path)


@pytest.fixture(scope="module")
def derived_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("derived")
    model = load_demo_model()
    surface = ColonSurface(np.eye(3), np.array([[0, 1, 2]]), np.zeros(3))
    table = MarkerTable(np.arange(2.0), np.array([[[1, -2, 3], [np.nan] * 3]] * 2))
    writers = {
        OutputKind.ESTIMATES: (
            "e.csv",
            lambda path: path.write_bytes(format_header(model).encode()),
        ),
        OutputKind.MODEL: ("m.kstm", lambda path: save_model(model, path)),
        OutputKind.CURVE: ("c.mrk.json", lambda path: write_colon(model.colon, path)),
        OutputKind.SURFACE: ("s.vtp", lambda path: write_surface(surface, path)),
        OutputKind.MARKER_TABLE: ("t.csv", lambda path: write_marker_table(table, path)),
        OutputKind.IMAGE: ("i.png", write_image),
        OutputKind.ANIMATION: ("a.gif", write_image),
        OutputKind.ARCHIVE: ("x.zip", write_archive),
    }
    for name, write in writers.values():
        write(directory / name)
    return {kind: directory / name for kind, (name, _) in writers.items()}


@pytest.mark.parametrize("kind", OutputKind)
def test_an_output_replaces_only_its_own_kind_unless_forced(derived_files, kind):
    for existing_kind, path in derived_files.items():
        check_output_path(path, kind, force=True)
        if existing_kind is kind:
            check_output_path(path, kind)
        else:
            with pytest.raises(OutputExistsError, match=f"holds {existing_kind.value}.*--force"):
                check_output_path(path, kind)


@pytest.mark.parametrize("kind", OutputKind)
def test_a_file_from_another_program_needs_force(tmp_path, kind):
    Image.new("RGB", (4, 4)).save(tmp_path / "camera.png")
    Image.new("RGB", (4, 4)).save(tmp_path / "camera.gif")
    (tmp_path / "measured.csv").write_text("time_s,m01_r,m01_a,m01_s\n0.1,1.5,2,3\n")
    (tmp_path / "drawn.mrk.json").write_text('{\n    "@schema": "", "markups": []}')
    (tmp_path / "truncated.csv").write_text("# kstmixer_recording = 1\n# simul")
    for path in tmp_path.iterdir():
        with pytest.raises(OutputExistsError, match="--force"):
            check_output_path(path, kind)


def test_a_missing_or_empty_file_is_accepted_and_an_input_never_is(tmp_path):
    path = tmp_path / "run.csv"
    check_output_path(path, OutputKind.RECORDING, [None, tmp_path / "missing.csv"])
    path.touch()
    check_output_path(path, OutputKind.RECORDING)
    with pytest.raises(KSTMixerError, match="also an input"):
        check_output_path(path, OutputKind.RECORDING, [path], force=True)


@pytest.mark.parametrize("kind", [OutputKind.IMAGE, OutputKind.ANIMATION])
def test_a_tagged_image_keeps_its_pixels(derived_files, kind):
    with Image.open(derived_files[kind]) as image:
        image.verify()
    with Image.open(derived_files[kind]) as image:
        assert image.convert("RGB").getpixel((3, 3)) == (255, 0, 0)
