import numpy as np
import pytest

from KSTMixerLib.anatomy.labels import extract_colon_mask
from KSTMixerLib.anatomy.volume import Volume
from KSTMixerLib.base.errors import KSTMixerError

END_POINTS = np.array([[5.0, 5, 2], [5, 5, 97]])


def make_bar(start, stop, label=1):
    voxels = np.zeros((100, 12, 12), np.uint8)
    voxels[start:stop, 4:7, 4:7] = label
    return voxels


BODY, COLON = np.ones((100, 12, 12), np.uint8), make_bar(0, 100)
ORGAN = np.roll(make_bar(30, 70, 3), 3, axis=1)


def select_voxels(layers, *arguments, **options):
    volumes = [Volume(layer, np.eye(4)) for layer in layers]
    return extract_colon_mask(volumes, END_POINTS, *arguments, **options).voxels


@pytest.mark.parametrize(
    ("layers", "labels"),
    [
        ([make_bar(0, 55), make_bar(50, 100)], []),
        ([make_bar(0, 55) + ORGAN, make_bar(50, 100, 2)], [1, 2]),
        ([BODY, make_bar(0, 55) + ORGAN, make_bar(50, 100)], []),
        ([BODY, make_bar(0, 55), make_bar(50, 100)], [1]),
        ([make_bar(0, 35) + make_bar(65, 100, 2), make_bar(30, 70)], []),
        ([make_bar(0, 35) + make_bar(65, 100, 2), make_bar(30, 70)], [1, 2]),
        ([COLON, make_bar(0, 20) + make_bar(80, 100, 2)], []),
    ],
)
def test_the_colon_is_assembled_from_its_layers(layers, labels):
    np.testing.assert_array_equal(select_voxels(layers, labels), COLON > 0)


def test_touching_segments_are_joined_only_if_no_other_segment_exists():
    halves = make_bar(0, 50) + make_bar(50, 100, 2)
    np.testing.assert_array_equal(select_voxels([halves], join_touching=True), COLON > 0)
    for layers in ([halves + ORGAN], [BODY, halves]):
        with pytest.raises(KSTMixerError, match="--label"):
            select_voxels(layers, join_touching=True)
