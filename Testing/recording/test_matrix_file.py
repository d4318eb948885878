import numpy as np
import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.transforms import LPS_TO_RAS
from KSTMixerLib.recording.transform_file import read_transform
from Testing.geometry.random_poses import make_random_rigid_transform

TRACKER_TO_CT = make_random_rigid_transform(1)
CT_TO_TRACKER = np.linalg.inv(TRACKER_TO_CT)


def format_matrix(matrix, separator=" "):
    return "".join(separator.join(f"{value:.8e}" for value in row) + "\n" for row in matrix)


TEXT = format_matrix(TRACKER_TO_CT)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("matrix.txt", TEXT),
        ("matrix.csv", format_matrix(TRACKER_TO_CT, ",")),
        ("matrix.csv", format_matrix(TRACKER_TO_CT, ";").replace(".", ",")),
        ("matrix.txt", f"Registration 2\n2026-01-05\nRMS: 0.4\n\n{TEXT}"),
        ("matrix.txt", format_matrix(TRACKER_TO_CT[:3], "\t")),
        ("matrix.txt", f"TrackerToCT = {TRACKER_TO_CT.tolist()}"),
        ("object_to_tracker.txt", TEXT),
        ("run3_CTToTracker.txt", format_matrix(CT_TO_TRACKER)),
        ("ct2tracker.txt", format_matrix(CT_TO_TRACKER)),
        ("matrix.txt", "# RAS -> reference\n" + format_matrix(CT_TO_TRACKER)),
        ("TrackerToLPS.txt", format_matrix(LPS_TO_RAS @ TRACKER_TO_CT)),
        ("LPSToTracker.txt", format_matrix(CT_TO_TRACKER @ LPS_TO_RAS)),
    ],
    ids=lambda value: value[:22],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_plain_matrix_is_read_in_its_stated_direction(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding)
    np.testing.assert_allclose(read_transform(tmp_path / name), TRACKER_TO_CT, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (TEXT + TEXT, "32 numbers"),
        (format_matrix(TRACKER_TO_CT.T), "transpose"),
        (format_matrix(TRACKER_TO_CT @ np.diag([2, 2, 2, 1])), "scales"),
        ("# CT to tracker\n" + TEXT, "both directions"),
        ("# in LPS\n" + TEXT, "which side"),
    ],
    ids=lambda value: value[:16],
)
def test_ambiguous_matrix_is_rejected_with_its_cause(tmp_path, text, expected_message):
    (tmp_path / "TrackerToCT.txt").write_text(text)
    with pytest.raises(KSTMixerError, match=expected_message):
        read_transform(tmp_path / "TrackerToCT.txt")
