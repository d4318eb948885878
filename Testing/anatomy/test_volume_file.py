import gc
import struct

import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.anatomy.volume_file import read_layers, write_volume
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import make_rigid_transform

VOXELS = np.random.default_rng(0).integers(-1000, 1000, (12, 8, 6), np.int16)


def write_dicom(directory, series="1.2.3", skip=None, tilt=0.0):
    """Write axial slices 2.5 mm apart, with file names that are not in slice order."""
    directory.mkdir(exist_ok=True)
    for k, pixels in enumerate(VOXELS):
        image = SimpleITK.GetImageFromArray(pixels)
        image.SetSpacing([0.7, 0.8])
        tags = {
            "0008|0060": "CT",
            "0020|000d": "1.2",
            "0020|000e": series,
            "0020|0032": f"10\\{20 + tilt * k}\\{30 + 2.5 * k}",
            "0020|0037": "1\\0\\0\\0\\1\\0",
        }
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer = SimpleITK.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.SetFileName(str(directory / f"{series}-{k * 5 % 12}.dcm"))
        if k != skip:
            writer.Execute(image)
    return directory


@pytest.mark.parametrize("name", ["scan é.nrrd", "scan.nii.gz", "scan.mha"])
def test_an_oblique_volume_round_trips_through_a_file(tmp_path, name):
    axes = Rotation.from_rotvec([0.2, -0.4, 0.1]).as_matrix() * [0.7, 0.8, 2.5]
    volume = Volume(VOXELS, make_rigid_transform(axes, np.array([5.0, -6, 7])))
    write_volume(volume, tmp_path / name)
    (read,) = read_layers(tmp_path / name)
    gc.collect()
    np.testing.assert_array_equal(read.voxels, VOXELS)
    np.testing.assert_allclose(read.ijk_to_ras, volume.ijk_to_ras, atol=1e-5)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("tilt", [0.0, 0.5])
def test_a_dicom_directory_is_read_in_slice_order_and_in_ras(tmp_path, tilt):
    (volume,) = read_layers(write_dicom(tmp_path / "ct", tilt=tilt))
    np.testing.assert_array_equal(volume.voxels, VOXELS)
    expected = [-10.7, -21.6 - 4 * tilt, 40]
    np.testing.assert_allclose(
        volume.convert_indices_to_ras(np.array([4, 2, 1])), expected, atol=1e-4
    )


def test_a_missing_slice_is_rejected(tmp_path):
    with pytest.raises(KSTMixerError, match="missing"):
        read_layers(write_dicom(tmp_path, skip=4))


def test_one_file_selects_its_series_from_a_directory_with_two(tmp_path):
    write_dicom(write_dicom(tmp_path), series="1.2.4", tilt=0.5)
    with pytest.raises(KSTMixerError, match="2 DICOM series"):
        read_layers(tmp_path)
    (volume,) = read_layers(tmp_path / "1.2.3-0.dcm")
    assert volume.ijk_to_ras[1, 2] == 0


@pytest.mark.parametrize("name", ["cut.nrrd", "cut.nii.gz", "cut.nii"])
def test_a_truncated_file_is_rejected_without_other_output(tmp_path, capfd, name):
    path = tmp_path / name
    write_volume(Volume(np.tile(VOXELS, (9, 3, 3)), np.eye(4)), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(KSTMixerError, match="damaged"):
        read_layers(path)
    assert capfd.readouterr().err == ""


def test_a_huge_volume_is_rejected_from_its_header(tmp_path):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\n"
    (tmp_path / "huge.nrrd").write_text(header + "encoding: raw\n\n")
    with pytest.raises(KSTMixerError, match="limit"):
        read_layers(tmp_path / "huge.nrrd")


@pytest.mark.parametrize("name", ["ct.hdr", "ct.mhd", "ct.nhdr", "ct.tif"])
def test_a_format_of_two_files_or_without_a_position_is_not_written(tmp_path, name):
    with pytest.raises(KSTMixerError, match=r"End the name in \.nrrd"):
        write_volume(Volume(VOXELS, np.eye(4)), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shear", [2e-4, 0.3])
@pytest.mark.parametrize("form_codes", [(0, 2), (1, 1)])
def test_a_sheared_sform_is_used_exactly(tmp_path, shear, form_codes):
    path = tmp_path / "scan.nii"
    write_volume(Volume(VOXELS, np.eye(4)), path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<hh", content, 252, *form_codes)  # qform_code, sform_code
    struct.pack_into("<f", content, 304, shear)  # srow_y[2]
    path.write_bytes(content)
    (volume,) = read_layers(path)
    np.testing.assert_allclose(
        volume.convert_indices_to_ras(np.array([10, 2, 1])), [1, 2 + 10 * shear, 10]
    )


def test_nifti_files_of_one_stem_keep_their_own_voxels(tmp_path):
    expected = {"scan.nii": VOXELS, "scan.nii.gz": -VOXELS}
    for name, voxels in expected.items():
        write_volume(Volume(voxels, np.eye(4)), tmp_path / name)
    for name, voxels in expected.items():
        np.testing.assert_array_equal(read_layers(tmp_path / name)[0].voxels, voxels)


NRRD_HEADER = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.vff", "ncaa\n", "not supported"),
        ("scan.nhdr", NRRD_HEADER + "encoding: raw\ndata file: absent.raw\n", "absent.raw"),
        ("scan.nrrd", NRRD_HEADER + "encoding: bzip2\n\nBZh", "bz"),
    ],
)
def test_an_unsupported_or_incomplete_input_is_not_called_damaged(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(KSTMixerError, match=cause) as caught:
        read_layers(tmp_path / name)
    assert "is damaged" not in str(caught.value)
