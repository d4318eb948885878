import pytest
from hypothesis import given
from hypothesis import strategies as st

from Testing.tracker.wire import NAMES, encode_tdata, encode_transform, make_pose, read_all_frames

TIP = NAMES[0]
ENCODINGS = [
    (3, "utf-8"),
    (4, "latin-1"),
    (111, "iso8859-15"),
    (1000, "utf-16-be"),
    (1014, "utf-16-le"),
    (1015, "utf-16"),
    (1015, "utf-16-be"),
    (1017, "utf-32"),
    (1018, "utf-32-be"),
    (2028, "cp037"),
    (2252, "cp1252"),
]


@given(st.binary(max_size=8), st.integers(0, 2300), st.binary(max_size=20))
def test_unrelated_metadata_never_drops_a_pose(key, mibenum, value):
    metadata = {key: (mibenum, value)}
    data = encode_transform(TIP, metadata=metadata) + encode_tdata(
        [(TIP, make_pose(2))], 0.1, metadata=metadata
    )
    frames, stream = read_all_frames(data)
    assert [poses[TIP][0, 3] for poses in frames] == [1, 2]
    assert stream.get_error_message(0.0) == ""


@pytest.mark.parametrize(("mibenum", "codec"), ENCODINGS)
@pytest.mark.parametrize("status", ["OK", "OK\0", "MISSING"])
def test_name_and_status_are_decoded_in_their_declared_encoding(mibenum, codec, status):
    name = "ColonoscopeShapeSondé1ToTracker"
    values = {"IGTL_DEVICE_NAME": name, "TransformStatus": status}
    metadata = {key: (mibenum, value.encode(codec)) for key, value in values.items()}
    (poses,), stream = read_all_frames(encode_transform("Short", metadata=metadata), [name])
    assert stream.names_seen == (name,)
    assert (name in poses) == (status != "MISSING")


def test_unlisted_encoding_gives_its_ascii_values_and_omits_the_rest():
    metadata = {"IGTL_DEVICE_NAME": (2107, b"\xab\xcd"), "TransformStatus": (2107, b"MISSING")}
    frames, stream = read_all_frames(encode_transform(TIP, metadata=metadata))
    assert (frames, stream.names_seen) == ([{}], (TIP,))
