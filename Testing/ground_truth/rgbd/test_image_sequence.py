import json

import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.ground_truth.rgbd.image_sequence import open_image_sequence

INTRINSICS = {"width": 640, "height": 480, "intrinsic_matrix": [600, 0, 0, 0, 610, 0, 320, 240, 1]}


def create_sequence_files(directory, *files, intrinsics="intrinsic.json", **extra_fields):
    (directory / intrinsics).write_text(json.dumps(INTRINSICS | extra_fields))
    for name in files:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch()
    return directory


def list_image_pairs(*stems):
    return [f"{kind}/{stem}.png" for stem in stems for kind in ("color", "depth")]


def test_deleted_image_shifts_no_other_frames_time(tmp_path):
    files = [*list_image_pairs(8, 9, 11), "color/10.JPG", "color/Thumbs.db", "color/._9.png"]
    images = open_image_sequence(create_sequence_files(tmp_path, *files, fps=10, depth_scale=4000))
    np.testing.assert_allclose(images.times_s, [0.8, 0.9, 1.1])
    assert [path.stem for path in images.depth_paths] == ["8", "9", "11"]
    assert images.depth_unit_mm == 0.25


def test_deleted_depth_image_is_not_replaced_by_its_neighbor_at_a_high_rate(tmp_path):
    images = open_image_sequence(
        create_sequence_files(tmp_path, *list_image_pairs(0, 1, 3), "color/2.png", fps=90)
    )
    assert [path.stem for path in images.color_paths] == ["0", "1", "3"]


def test_realsense_directory_requires_frame_rate(tmp_path):
    create_sequence_files(
        tmp_path, *list_image_pairs("000000", "000001"), intrinsics="camera_intrinsic.json"
    )
    with pytest.raises(KSTMixerError, match="--fps"):
        open_image_sequence(tmp_path)
    images = open_image_sequence(tmp_path, fps=25)
    assert (images.times_s[1], images.depth_unit_mm) == (0.04, 1)


def test_tum_lists_pair_each_color_image_with_the_nearest_depth(tmp_path):
    colors = "\ufeff# color\r\n1305031102.175 rgb\\a b.png\r\n\r\n1305031102.211\trgb/c.png\r\n"
    (tmp_path / "rgb.txt").write_text(colors, encoding="utf-8", newline="")
    (tmp_path / "depth.txt").write_text("1305031102.160 x.png\n1305031102.226 z.png\n")
    images = open_image_sequence(create_sequence_files(tmp_path))
    assert images.color_paths == [tmp_path / "rgb" / "a b.png", tmp_path / "rgb" / "c.png"]
    assert [path.stem for path in images.depth_paths] == ["x", "z"]
    assert images.depth_unit_mm == 0.2


@pytest.mark.parametrize(
    ("colors", "expected_message"),
    [
        ("1,5 a.png", "Line 1"),
        ("900.0 a.png", "Only 0 color"),
        ("# nothing", "has 0 color"),
        ("1.5 a.png\n34 b.png\n67 c.png", "not seconds"),
    ],
)
def test_invalid_image_list_is_rejected(tmp_path, colors, expected_message):
    (tmp_path / "rgb.txt").write_text(colors)
    (tmp_path / "depth.txt").write_text("1.5 a.png\n34 b.png\n67 c.png")
    with pytest.raises(KSTMixerError, match=expected_message):
        open_image_sequence(create_sequence_files(tmp_path))


@pytest.mark.parametrize("stems", [("1.25", "1.28"), (1000, 1033, 1066), ("left", "right")])
def test_names_without_frame_numbers_are_rejected(tmp_path, stems):
    with pytest.raises(KSTMixerError, match="frame number"):
        open_image_sequence(create_sequence_files(tmp_path, *list_image_pairs(*stems), fps=30))


@pytest.mark.parametrize(
    "matrix", [INTRINSICS["intrinsic_matrix"], [[600, 0, 320], [0, 610, 240], [0, 0, 1]]]
)
def test_intrinsics_are_read_by_columns_or_by_rows(tmp_path, matrix):
    camera = open_image_sequence(
        create_sequence_files(tmp_path, *list_image_pairs(0), fps=30, intrinsic_matrix=matrix)
    ).camera
    point = camera.back_project_pixels(np.array([[380.0, 179.0]]), np.array([1000.0]))
    np.testing.assert_allclose(point, [[100, -100, 1000]])


@pytest.mark.parametrize(
    "invalid_fields", [{"intrinsic_matrix": [0] * 9}, {"width": None}, {"fps": -1}]
)
def test_damaged_intrinsics_are_rejected(tmp_path, invalid_fields):
    with pytest.raises(KSTMixerError, match="not an intrinsics file"):
        open_image_sequence(create_sequence_files(tmp_path, *list_image_pairs(0), **invalid_fields))
