import numpy as np
import pytest
import SimpleITK
from scipy.io import loadmat, savemat
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import transform_points
from KSTMixerLib.recording.transform_file import (
    TRANSFORM_SUFFIXES,
    read_transform,
    write_transform,
)
from Testing.geometry.random_poses import make_random_rigid_transform

TRANSFORM = make_random_rigid_transform(1)


def create_node_and_storage(path):
    slicer = pytest.importorskip("slicer")
    storage = slicer.vtkMRMLTransformStorageNode()
    storage.SetFileName(str(path))
    return slicer.vtkMRMLLinearTransformNode(), storage


def save_from_slicer(matrix, path):
    node, storage = create_node_and_storage(path)
    vtk_matrix = vtkMatrix4x4()
    vtk_matrix.DeepCopy(matrix.ravel())
    node.SetMatrixTransformToParent(vtk_matrix)
    assert storage.WriteData(node)
    return path


@pytest.mark.parametrize("suffix", TRANSFORM_SUFFIXES)
def test_transform_saved_by_slicer_is_read(tmp_path, suffix):
    path = save_from_slicer(TRANSFORM, tmp_path / f"TrackerToCT{suffix}")
    np.testing.assert_allclose(read_transform(path), TRANSFORM, atol=1e-6)


@pytest.mark.parametrize("suffix", TRANSFORM_SUFFIXES)
def test_slicer_reads_written_transform(tmp_path, suffix):
    path = tmp_path / f"Tracker à CT{suffix}"
    write_transform(TRANSFORM, path)
    node, storage = create_node_and_storage(path)
    assert storage.ReadData(node)
    vtk_matrix = vtkMatrix4x4()
    node.GetMatrixTransformToParent(vtk_matrix)
    np.testing.assert_allclose(np.reshape(vtk_matrix.GetData(), (4, 4)), TRANSFORM, atol=1e-6)


def test_upper_case_suffix_and_a_matrix_with_two_decimals_are_accepted(tmp_path):
    write_transform(TRANSFORM.round(2), tmp_path / "TYPED.TFM")
    np.testing.assert_allclose(
        read_transform(tmp_path / "TYPED.TFM"), TRANSFORM.round(2), atol=1e-6
    )


@pytest.mark.parametrize(
    ("scales", "expected_message"), [((1000, 1000, 1000), "scales"), ((-1, 1, 1), "mirrors")]
)
def test_transform_that_is_not_rigid_is_rejected(tmp_path, scales, expected_message):
    path = save_from_slicer(TRANSFORM @ np.diag([*scales, 1]), tmp_path / "a.h5")
    with pytest.raises(KSTMixerError, match=expected_message):
        read_transform(path)


def test_nonlinear_transform_is_rejected(tmp_path):
    SimpleITK.WriteTransform(SimpleITK.BSplineTransform(3), str(tmp_path / "a.tfm"))
    with pytest.raises(KSTMixerError, match="not a linear transform"):
        read_transform(tmp_path / "a.tfm")


def format_itk_transform(class_name, parameters, fixed_parameters="4 5 6"):
    return (
        f"Transform: {class_name}\nParameters: {parameters}\nFixedParameters: {fixed_parameters}\n"
    )


AFFINE_PARAMETERS = "0 -1 0 1 0 0 0 0 1 1 2 3"
AFFINE = format_itk_transform("AffineTransform_double_3_3", AFFINE_PARAMETERS)
EULER = format_itk_transform("Euler3DTransform_double_3_3", "0.1 0.2 0.3 1 2 3")
COMPOSITE = f"Transform: CompositeTransform_double_3_3\n{AFFINE}{EULER}"


@pytest.mark.parametrize(
    "text",
    [
        format_itk_transform("AffineTransform_float_3_3", AFFINE_PARAMETERS),
        format_itk_transform("Rigid3DTransform_double_3_3", AFFINE_PARAMETERS),
        format_itk_transform("ScalableAffineTransform_double_3_3", AFFINE_PARAMETERS),
        format_itk_transform("FixedCenterOfRotationAffineTransform_double_3_3", AFFINE_PARAMETERS),
        format_itk_transform("CenteredEuler3DTransform_double_3_3", "0 0 1 4 5 6 1 2 3"),
        format_itk_transform("VersorRigid3DTransform_double_3_3", "0 0 0.6 1 2 3"),
        format_itk_transform("AffineTransform_double_2_2", "0 -1 1 0 1 2", "4 5"),
        COMPOSITE,
    ],
    ids=lambda text: text.split()[1],
)
def test_itk_transform_classes_are_read_as_slicer_reads_them(tmp_path, text):
    path = tmp_path / "a.tfm"
    path.write_text("#Insight Transform File V1.0\n" + text)
    node, storage = create_node_and_storage(path)
    assert storage.ReadData(node)
    points = np.eye(4, 3)
    expected = [node.GetTransformToParent().TransformPoint(point) for point in points]
    np.testing.assert_allclose(transform_points(read_transform(path), points), expected, atol=1e-5)


def test_binary_files_are_read_by_content(tmp_path):
    (tmp_path / "a.tfm").write_text(COMPOSITE, "utf-16")
    expected = read_transform(tmp_path / "a.tfm")
    (tmp_path / "a.tfm").write_text(COMPOSITE)
    SimpleITK.WriteTransform(SimpleITK.ReadTransform(tmp_path / "a.tfm"), tmp_path / "a.hdf5")
    np.testing.assert_allclose(read_transform(tmp_path / "a.hdf5"), expected)
    write_transform(TRANSFORM, tmp_path / "a.mat")
    arrays = loadmat(tmp_path / "a.mat")
    rigid = {name.replace("Affine", "Rigid3D"): values for name, values in arrays.items()}
    savemat(tmp_path / "a.mat", rigid, format="4")
    np.testing.assert_allclose(read_transform(tmp_path / "a.mat"), TRANSFORM, atol=1e-6)


@pytest.mark.parametrize("suffix", [".tfm", ".mat"])
def test_list_of_transforms_is_rejected(tmp_path, suffix):
    path = tmp_path / f"list{suffix}"
    write_transform(TRANSFORM, path)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(KSTMixerError, match="holds 2 transforms"):
        read_transform(path)


@pytest.mark.parametrize("suffix", [*TRANSFORM_SUFFIXES, ".csv"])
def test_another_kind_of_file_is_rejected_without_other_output(tmp_path, capfd, suffix):
    path = tmp_path / f"matrix{suffix}"
    np.savetxt(path, TRANSFORM[:3, :3])
    with pytest.raises(KSTMixerError, match="is not"):
        read_transform(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("key", ["Parameters", "FixedParameters"])
def test_missing_parameter_line_is_rejected(tmp_path, key):
    path = tmp_path / "truncated.tfm"
    write_transform(make_random_rigid_transform(1), path)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if not line.startswith(key)))
    with pytest.raises(KSTMixerError, match=f"lacks a line of {key}"):
        read_transform(path)
