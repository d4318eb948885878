"""DICOM files whose pixel values encode their z coordinate."""

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

PATTERN = np.arange(48).reshape(8, 6)
EVEN_POSITIONS = np.arange(12) * 2.0


def make_dataset(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def make_slice(z, **tags):
    """Return an axial slice whose HU are PATTERN + 10 z - 1000."""
    dataset = make_dataset(
        SOPClassUID=CTImageStorage,
        SOPInstanceUID=generate_uid(),
        Modality="CT",
        StudyInstanceUID="1.2",
        SeriesInstanceUID="1.2.3",
        ImagePositionPatient=[10, 20, round(float(z), 3)],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[0.8, 0.7],
        RescaleSlope=1,
        RescaleIntercept=-1000,
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.set_pixel_data(np.rint(PATTERN + 10 * z).astype(np.uint16), "MONOCHROME2", 16)
    dataset.update(tags)
    return dataset


def write_slices(directory, datasets, prefix="IM"):
    """Write files without a suffix, and return their paths."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{prefix}{index}" for index in range(len(datasets))]
    for path, dataset in zip(paths, datasets, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def assert_slice_positions(volume, last_z):
    """Assert that each voxel's value agrees with its position."""
    points = volume.convert_indices_to_ras(np.moveaxis(np.indices(volume.voxels.shape), 0, -1))
    np.testing.assert_allclose(volume.voxels, PATTERN + 10 * points[..., 2] - 1000, atol=1.1)
    np.testing.assert_allclose(points[-1, 2, 1], [-10.7, -21.6, last_z], atol=1e-3)
