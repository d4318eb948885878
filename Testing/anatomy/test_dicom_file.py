import numpy as np
import pytest
from pydicom.uid import EnhancedCTImageStorage, RLELossless

from KSTMixerLib.anatomy.volume_file import read_layers
from KSTMixerLib.base.errors import KSTMixerError
from Testing.anatomy.dicom_files import (
    EVEN_POSITIONS,
    PATTERN,
    assert_slice_positions,
    make_dataset,
    make_slice,
    write_slices,
)


def make_series(positions=EVEN_POSITIONS, **tags):
    return [make_slice(z, **tags) for z in positions]


def test_a_series_is_found_from_an_ancestor_directory_or_any_file(tmp_path):
    paths = write_slices(tmp_path / "DICOM" / "SE0", make_series(SliceThickness=None))
    (paths[0].parent / "notes.txt").write_text("not DICOM")
    for path in (tmp_path, paths[3]):
        assert_slice_positions(read_layers(path)[0], 22)


@pytest.mark.parametrize(
    "positions",
    [np.r_[0:12:2, 12:40:4], np.cumsum([0] + [2.0] * 10 + [2.2] * 10), EVEN_POSITIONS**1.05],
)
def test_uneven_spacing_is_resampled(tmp_path, positions):
    write_slices(tmp_path, make_series(positions))
    assert_slice_positions(read_layers(tmp_path)[0], positions[-1])


def test_extra_images_and_copies_are_skipped(tmp_path):
    series = make_series()
    extra_images = [
        make_slice(5, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        make_slice(7, ImageOrientationPatient=[1, 0, 0, 0, 0, -1]),
        make_slice(90, ImageType=["DERIVED", "SECONDARY"]),
        make_slice(9, ImagePositionPatient=None),
    ]
    write_slices(tmp_path, series + extra_images + series[:3])
    assert_slice_positions(read_layers(tmp_path)[0], 22)


def test_a_file_selects_one_of_two_acquisitions(tmp_path):
    paths = write_slices(tmp_path, make_series(AcquisitionNumber=1))
    write_slices(tmp_path, make_series(AcquisitionNumber=2, RescaleIntercept=0), "second")
    with pytest.raises(KSTMixerError, match="2 DICOM series or acquisitions"):
        read_layers(tmp_path)
    assert_slice_positions(read_layers(paths[0])[0], 22)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_frames_have_their_own_position_and_rescale(tmp_path, is_compressed):
    positions = np.r_[0:12:2, 12:40:4][::-1].tolist()
    dataset = make_slice(0, SOPClassUID=EnhancedCTImageStorage)
    del dataset.RescaleSlope, dataset.RescaleIntercept, dataset.ImagePositionPatient
    frames = np.tile(PATTERN.astype(np.uint16), (len(positions), 1, 1))
    dataset.set_pixel_data(frames, "MONOCHROME2", 16)
    dataset.PerFrameFunctionalGroupsSequence = [
        make_dataset(
            PlanePositionSequence=[make_dataset(ImagePositionPatient=[10, 20, z])],
            PixelValueTransformationSequence=[
                make_dataset(RescaleSlope=1, RescaleIntercept=10 * z - 1000)
            ],
        )
        for z in positions
    ]
    if is_compressed:
        dataset.compress(RLELossless)
    (path,) = write_slices(tmp_path, [dataset])
    assert_slice_positions(read_layers(path.rename(tmp_path / "ct.dcm"))[0], 36)


def test_a_compressed_series_is_decoded(tmp_path):
    series = make_series()
    for dataset in series:
        dataset.compress(RLELossless)
    write_slices(tmp_path, series)
    assert_slice_positions(read_layers(tmp_path)[0], 22)


@pytest.mark.parametrize("tag", ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])
def test_an_empty_geometry_tag_is_named(tmp_path, tag):
    write_slices(tmp_path, make_series(**{tag: None}))
    with pytest.raises(KSTMixerError, match=f"no value for {tag}"):
        read_layers(tmp_path)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"ImagePositionPatient": [10, 20, 6]}, "repeated"),
        ({"ImagePositionPatient": [13, 20, 8]}, "straight line"),
        ({"PixelSpacing": None}, "missing.*PixelSpacing"),
        ({"PixelData": bytes(10)}, "IM4 is damaged"),
    ],
)
def test_an_inconsistent_slice_is_rejected(tmp_path, tags, cause):
    series = make_series()
    series[4].update(tags)
    write_slices(tmp_path, series)
    with pytest.raises(KSTMixerError, match=cause):
        read_layers(tmp_path)
