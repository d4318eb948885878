import numpy as np
import pytest
import SimpleITK


@pytest.fixture
def ct_path(tmp_path):
    """Return the path of a CT with a 1000 HU sphere, in 40 slices at 2 mm spacing."""
    distances = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0)
    image = SimpleITK.GetImageFromArray(np.where(distances < 15, 1000, -1000).astype(np.int16))
    image.SetSpacing((2, 2, 2))
    SimpleITK.WriteImage(image, tmp_path / "côlon ct.nii.gz")
    return tmp_path / "côlon ct.nii.gz"
