import json

import numpy as np
import pytest

from KSTMixerLib.anatomy.centerline import trace_colon
from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.anatomy.errors import place_in_message
from KSTMixerLib.anatomy.labels import extract_colon_mask
from KSTMixerLib.anatomy.volume_file import read_layers, write_volume
from KSTMixerLib.base.progress import PROGRESS_LINES_VARIABLE, parse_job_line
from KSTMixerLib.cli.main import main
from Testing.anatomy.shapes import Scan, compute_centerline_errors, make_omega_curve

LINE = make_omega_curve()
SCAN = Scan(LINE, spacing=(2, 2, 2))


@pytest.fixture
def run_centerline(tmp_path):
    def run_centerline(voxels, *options, anus=LINE[0]):
        """Return the exit code and the written colon or None; 4D voxels are segment layers."""
        source, output = tmp_path / "scan.seg.nrrd", tmp_path / "colon.mrk.json"
        write_volume(SCAN.make_volume(voxels), source)
        points = [",".join(map(str, point)) for point in (anus, LINE[-1])]
        ends = ["--anus", points[0], f"--cecum={points[1]}"]
        code = main(["centerline", str(source), *ends, "-o", str(output), *options])
        return code, read_colon(output) if output.exists() else None

    return run_centerline


def assert_centerline_found(result):
    code, colon = result
    assert code == 0
    assert np.less(compute_centerline_errors(LINE, colon), [0.02, 1.0]).all()


def test_a_ct_gives_a_curve_with_the_requested_marker_count(run_centerline):
    code, colon = run_centerline(SCAN.make_ct(SCAN.make_patient_ct()).voxels, "--markers", "7")
    assert_centerline_found((code, colon))
    assert len(colon.markers) == 7


def test_markers_come_from_a_point_list(run_centerline, tmp_path):
    points = LINE[[100, 400, 250]] + [0, 16, 0]
    controls = [{"position": point} for point in points.tolist()]
    markup = {"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": controls}
    (tmp_path / "m.mrk.json").write_text(json.dumps({"markups": [markup]}))
    _, colon = run_centerline(SCAN.lumen, "--markers", str(tmp_path / "m.mrk.json"))
    np.testing.assert_allclose(colon.markers, points[[1, 2, 0]], atol=1e-3)


def test_the_label_at_the_end_points_is_the_colon(run_centerline):
    assert_centerline_found(
        run_centerline(np.where(SCAN.lumen, 20, 5 * (SCAN.points[..., 2] > -50)).astype(np.uint8))
    )


def test_the_colon_is_selected_from_overlapping_segments(run_centerline):
    assert_centerline_found(
        run_centerline(np.stack([np.ones_like(SCAN.lumen), SCAN.lumen], axis=-1).astype(np.uint8))
    )


def test_a_colon_in_two_labels_needs_both_labels(run_centerline, capsys):
    labels = (SCAN.lumen * (1 + (SCAN.points[..., 0] > 0))).astype(np.uint8)
    assert run_centerline(labels) == (1, None)
    assert "--label" in capsys.readouterr().err
    assert run_centerline(labels, "--label", "9") == (1, None)
    assert "No voxel has the label 9" in capsys.readouterr().err
    assert_centerline_found(run_centerline(labels, "--label", "1", "--label", "2"))


def test_an_error_is_one_line_that_ends_with_its_position(run_centerline, capsys):
    assert run_centerline(SCAN.lumen, anus=[0, 25, -100]) == (1, None)
    (line,) = capsys.readouterr().err.splitlines()
    np.testing.assert_array_equal(place_in_message(line), [0, 25, -100])


def test_a_job_receives_the_error_position_as_data(run_centerline, capfd, monkeypatch):
    monkeypatch.setenv(PROGRESS_LINES_VARIABLE, "1")
    assert run_centerline(SCAN.lumen, anus=[-0.5, 25, -100]) == (1, None)
    kind, fields = parse_job_line(capfd.readouterr().out.splitlines()[-1])
    assert (kind, fields["position"]) == ("error", [-0.5, 25, -100])


def test_a_point_needs_three_numbers(run_centerline, capsys):
    with pytest.raises(SystemExit):
        run_centerline(SCAN.lumen, anus=[1, 2])
    assert "not three numbers" in capsys.readouterr().err


def test_a_segmentation_that_slicer_saved_is_traced(scene, tmp_path):
    import slicer

    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    for name, voxels in [("Body", np.ones_like(SCAN.lumen)), ("Colon", SCAN.lumen)]:
        write_volume(SCAN.make_volume(voxels), tmp_path / f"{name}.nrrd")
        label_map = slicer.modules.volumes.logic().AddArchetypeVolume(
            str(tmp_path / f"{name}.nrrd"), name, 1
        )
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(
            label_map, segmentation
        )
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
    assert storage.WriteData(segmentation)
    layers = read_layers(tmp_path / "saved.seg.nrrd")
    assert len(layers) == 2
    assert_centerline_found(
        (0, trace_colon(extract_colon_mask(layers, LINE[[0, -1]]), LINE[0], LINE[-1]))
    )


def test_only_an_earlier_centerline_is_replaced_without_force(run_centerline, tmp_path, capsys):
    assert_centerline_found(run_centerline(SCAN.lumen))
    assert_centerline_found(run_centerline(SCAN.lumen))
    surface_path = tmp_path / "lumen.vtp"
    surface_path.write_text("a CAD model")
    assert run_centerline(SCAN.lumen, "--surface", str(surface_path))[0] == 1
    assert "--force" in capsys.readouterr().err
    assert surface_path.read_text() == "a CAD model"
    assert_centerline_found(run_centerline(SCAN.lumen, "--surface", str(surface_path), "--force"))
    assert "DistanceFromAnus" in surface_path.read_text()
