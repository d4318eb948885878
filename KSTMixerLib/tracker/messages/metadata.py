"""Parses the extended header and the metadata of header version 2.

pyigtl's parser rejects the whole message if any value is neither ASCII nor UTF-8.
"""

import codecs
import struct
from contextlib import suppress

type Metadata = dict[str, str]

_EXTENDED_HEADER = struct.Struct(">HHI4x")
"""Sizes in bytes of the extended header, the metadata index and the metadata body."""
_ENTRY_COUNT = struct.Struct(">H")
_INDEX_ENTRY = struct.Struct(">HHI")
"""Key size, IANA MIBenum of the value's encoding, value size."""

_EBCDIC_MIBENUMS = (
    *range(115, 118),
    *range(2028, 2045),
    *range(2055, 2059),
    *range(2061, 2079),
    *range(2090, 2101),
    2102,
)
_CODEC_BY_MIBENUM = {
    3: "utf-8",  # US-ASCII: PLUS declares it for every name, whatever bytes the name holds.
    106: "utf-8",
    **{3 + part: f"iso8859-{part}" for part in range(1, 11)},
    **{96 + part: f"iso8859-{part}" for part in range(13, 17)},
    **{1000 + page: f"cp{page}" for page in range(1250, 1259)},
    **dict.fromkeys(_EBCDIC_MIBENUMS, "cp037"),  # All variants share the letters and digits.
    **dict.fromkeys((1000, 1002, 1003, 1010, 1013, 1015), "utf-16-be"),
    **dict.fromkeys((1001, 1017, 1018), "utf-32-be"),
    1014: "utf-16-le",
    1019: "utf-32-le",
    17: "shift_jis",
    18: "euc_jp",
    38: "euc_kr",
    113: "gbk",
    114: "gb18030",
    2025: "gb2312",
    2026: "big5",
    2084: "koi8-r",
}


def split_body(body: bytes) -> tuple[bytes, Metadata]:
    """Return the content and the metadata of a version 2 `body`, omitting undecodable values.

    Raises `struct.error` if the declared sizes do not fit `body`.
    """
    header_size, index_size, metadata_size = _EXTENDED_HEADER.unpack_from(body)
    content_end = len(body) - index_size - metadata_size
    if content_end < header_size:
        raise struct.error(f"the declared sizes exceed the body's {len(body)} bytes")
    metadata = _parse_metadata(body[content_end:]) if content_end < len(body) else {}
    return body[header_size:content_end], metadata


def _parse_metadata(data: bytes) -> Metadata:
    (entry_count,) = _ENTRY_COUNT.unpack_from(data)
    offset = _ENTRY_COUNT.size + entry_count * _INDEX_ENTRY.size
    metadata = {}
    for key_size, mibenum, value_size in _INDEX_ENTRY.iter_unpack(data[_ENTRY_COUNT.size : offset]):
        value_start = offset + key_size
        key = data[offset:value_start].decode(errors="ignore")
        offset = value_start + value_size
        with suppress(UnicodeDecodeError):
            metadata[key] = _decode_value(data[value_start:offset], mibenum)
    return metadata


def _decode_value(value: bytes, mibenum: int) -> str:
    """Decode `value`. An encoding that is not in the table is read as its ASCII subset."""
    codec = _CODEC_BY_MIBENUM.get(mibenum, "ascii")
    if value.startswith(codecs.BOM_UTF16_LE):  # The UTF-32 mark starts with the same two bytes.
        codec = codec.replace("-be", "-le")
    return value.decode(codec).strip("\ufeff\0")
