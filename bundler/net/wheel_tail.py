"""Finds one member of a wheel by searching its directory from the end, where wheels keep their metadata.

zipfile parses every entry first, which for a large wheel means a megabyte to fetch and thousands of objects to make;
across a resolve, that was a third of all the work. This handles the plain case alone, checks the member's CRC, and
leaves anything unusual to zipfile.
"""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Callable

from bundler.system import limits

# A directory entry: signature, method, CRC, stored size, size, name's length, and the offset of the member.
_ENTRY = struct.Struct("<4s6xH4x3LH12xL")
_ENTRY_SIGNATURE = b"PK\x01\x02"
# What precedes a member's data: signature, and the lengths of its name and of its extra field.
_HEADER = struct.Struct("<4s22x2H")
_HEADER_SIGNATURE = b"PK\x03\x04"
_USUAL_EXTRA_BYTES = 256


def read_metadata(filename: str, tail: bytes, read_range: Callable[[int, int], bytes]) -> bytes | None:
    """The METADATA of the wheel that ends in *tail*, or None. *read_range* gives its bytes from a start to an end."""
    distribution = "-".join(filename.split("-")[:2])
    name = f"{distribution}.dist-info/METADATA".encode()
    # A wheel's file name and its folder often differ in case.
    entry_start = tail.lower().rfind(name.lower()) - _ENTRY.size
    if entry_start < 0:
        return None
    signature, method, crc, stored_size, size, name_length, offset = _ENTRY.unpack_from(tail, entry_start)
    if signature != _ENTRY_SIGNATURE or name_length != len(name) or max(size, stored_size) > limits.TEXT_FILE_BYTES:
        return None

    record = read_range(offset, offset + _HEADER.size + len(name) + _USUAL_EXTRA_BYTES + stored_size)
    if len(record) < _HEADER.size:
        return None
    signature, name_length, extra_length = _HEADER.unpack_from(record)
    if signature != _HEADER_SIGNATURE:
        return None

    data_start = _HEADER.size + name_length + extra_length
    data = record[data_start : data_start + stored_size]
    if method == zipfile.ZIP_DEFLATED:
        try:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size + 1)
        except zlib.error:
            return None
    return data if len(data) == size and zlib.crc32(data) == crc else None
