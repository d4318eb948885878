import tracemalloc

import numpy as np
import pytest
import SimpleITK
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.recording.files import read_recording, write_recording
from Testing.recording.sample_runs import make_full_recording
from Testing.shared_data import get_data_path

POSE = "0 -1 0 10 1 0 0 20 0 0 1 30 0 0 0 1"
END = "ElementDataFile = LOCAL\n"


def write_sequence(tmp_path, *frames):
    lines = [
        f"Seq_Frame{index:04d}_{field}\n" for index, frame in enumerate(frames) for field in frame
    ]
    path = tmp_path / "run.igs.mha"
    path.write_text(f"ObjectType = Image\nDimSize = 0 0 {len(frames)}\n{''.join(lines)}{END}")
    return path


@pytest.mark.parametrize(
    ("name", "frames", "tracked", "first_time_s"),
    [
        ("NwirePhantomFreehandCropped", 20, [20, 20, 20, 0], 345.627957),
        ("ReferenceToRASCalibration", 93, [93, 93], 196.720814),
        ("TransformInterpolationTest", 500, [499, 499], 1898165.1),
    ],
)
def test_every_frame_of_a_real_file_is_counted(tmp_path, name, frames, tracked, first_time_s):
    run = read_recording(get_data_path("plus", f"{name}.igs.mha"))
    assert len(run) == frames
    assert np.isfinite(run.poses[..., 0, 3]).sum(axis=0).tolist() == tracked
    assert run.times_s[0] == pytest.approx(first_time_s, abs=1e-6)
    with pytest.raises(KSTMixerError, match=r"its tools are .*ReferenceToTracker"):
        run.compute_scope_track()
    write_recording(run, tmp_path / "run.csv")
    np.testing.assert_allclose(read_recording(tmp_path / "run.csv").poses, run.poses, atol=1e-4)


def test_invalid_unreadable_absent_or_identity_pose_is_lost(tmp_path):
    field = "Sensor2ToTrackerTransform"
    path = write_sequence(
        tmp_path,
        [f"{field} = {POSE}", "Timestamp = 0"],
        [f"{field}Status = OUT_OF_VIEW", f"{field} = {POSE}", "Timestamp = 1"],
        [f"{field} = {POSE.replace('10', '-1.#IND')}", "Timestamp = 2"],
        ["Timestamp = 3"],
        [f"{field} = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1", f"{field}Status = OK", "Timestamp = 4"],
    )
    track = read_recording(path).compute_scope_track()
    assert track.present.tolist() == [[False, True]] + [[False, False]] * 4
    assert track.positions[0, 1].tolist() == [10, 20, 30]


def test_missing_or_decreasing_timestamp_drops_no_frame(tmp_path):
    frames = [[f"Timestamp = {time_s}"] for time_s in (5, "", 7, 1, 2)]
    assert read_recording(write_sequence(tmp_path, *frames)).times_s.tolist() == [5, 6, 7, 8, 9]


def test_image_data_is_never_loaded(tmp_path):
    path = write_sequence(tmp_path, ["Timestamp = 0"])
    with path.open("r+b") as file:
        file.truncate(50_000_000)
    tracemalloc.start()
    frames = len(read_recording(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == 1
    assert peak < 5_000_000


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("Seq_Frame0000_Timestamp = 1\nSeq_Fra", "truncated"),
        (f"DimSize = 9 9 9\n{END}", "no tracked frames"),
        (f"Seq_Frame0000_ImageStatus = OK\n{END}", "has a timestamp"),
    ],
)
def test_incomplete_sequence_is_rejected(tmp_path, text, expected_message):
    (tmp_path / "run.mha").write_text(text)
    with pytest.raises(KSTMixerError, match=expected_message):
        read_recording(tmp_path / "run.mha")


@pytest.mark.parametrize("suffix", [".igs.mha", ".igs.nrrd"])
def test_itk_reads_exported_sequence(tmp_path, suffix):
    run = make_full_recording()
    write_recording(run, tmp_path / f"run{suffix}")
    image = SimpleITK.ReadImage(tmp_path / f"run{suffix}")
    field = "Sensor1ToTrackerTransform"
    pose = np.array(image.GetMetaData(f"Seq_Frame0003_{field}").split(), dtype=float)
    assert SimpleITK.GetArrayFromImage(image).size == len(run)
    assert pose == pytest.approx(run.poses[3, 0].ravel(), abs=1e-4)
    assert image.GetMetaData(f"Seq_Frame0002_{field}Status") == "INVALID"


@pytest.mark.parametrize(
    "matrix",
    [
        POSE.replace(" ", ","),
        POSE.replace(" ", ", "),
        POSE.replace("10", "10,0"),
        POSE.removesuffix(" 0 0 0 1"),
        "0 1 0 0 -1 0 0 0 0 0 1 0 10 20 30 1",
    ],
)
def test_matrix_notations_of_other_writers_are_read(tmp_path, matrix):
    fields = [f"ProbeTransform = {matrix}", "ProbeTransformStatus = valid"]
    run = read_recording(write_sequence(tmp_path, [*fields, "UnfilteredTimestamp = 1700000000500"]))
    assert run.poses.ravel().tolist() == list(map(float, POSE.split()))
    assert run.times_s.tolist() == [1700000000.5]


@pytest.mark.parametrize("suffix", [".mha", ".mhd", ".nrrd", ".nhdr"])
def test_sequence_written_by_itk_is_read(tmp_path, suffix):
    image = SimpleITK.Image([2, 2, 1], SimpleITK.sitkUInt8)
    image.SetMetaData("Seq_Frame0000_ProbeTransform", POSE)
    image.SetMetaData("Seq_Frame0000_Timestamp", "1.5")
    SimpleITK.WriteImage(image, tmp_path / f"run{suffix}", useCompression=True)
    run = read_recording(tmp_path / f"run{suffix}")
    assert run.poses.ravel().tolist() == list(map(float, POSE.split()))
    assert run.times_s.tolist() == [1.5]


def test_sequence_written_by_slicer_is_read(tmp_path):
    slicer = pytest.importorskip("slicer")
    scene = slicer.vtkMRMLScene()
    node = scene.AddNode(slicer.vtkMRMLSequenceNode())
    node.SetName("Probe")
    pose = np.array(POSE.split(), dtype=float)
    for time_s, values in (("0.5", pose), ("1", np.eye(4).ravel())):
        matrix, transform = vtkMatrix4x4(), slicer.vtkMRMLLinearTransformNode()
        matrix.DeepCopy(values)
        transform.SetMatrixTransformToParent(matrix)
        node.SetDataNodeAtValue(transform, time_s)
    storage = scene.AddNode(slicer.vtkMRMLLinearTransformSequenceStorageNode())
    storage.SetFileName(str(tmp_path / "run.seq.mha"))
    assert storage.WriteData(node)
    run = read_recording(tmp_path / "run.seq.mha")
    assert (run.header.tool_names, run.times_s.tolist()) == (("Probe",), [0.5, 1])
    np.testing.assert_array_equal(run.poses.reshape(2, 16), [pose, [np.nan] * 16])
