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
from dataclasses import dataclass

from bundler.system import limits

ReadRange = Callable[[int, int], bytes]  # from a start up to an end

# A directory entry: signature, method, CRC, stored size, size, name's length, and the offset of the member.
_ENTRY = struct.Struct("<4s6xH4x3LH12xL")
_ENTRY_SIGNATURE = b"PK\x01\x02"
# What precedes a member's data: signature, and the lengths of its name and of its extra field.
_HEADER = struct.Struct("<4s22x2H")
_HEADER_SIGNATURE = b"PK\x03\x04"
_USUAL_EXTRA_BYTES = 256


@dataclass(frozen=True)
class _Member:
    name: bytes
    method: int
    crc: int
    stored_size: int
    size: int
    offset: int


def read_metadata(filename: str, tail: bytes, read_range: ReadRange) -> bytes | None:
    """The METADATA of the wheel that ends in *tail*, or None if it cannot be had in this way."""
    distribution = "-".join(filename.split("-")[:2])
    member = _find(f"{distribution}.dist-info/METADATA".encode(), tail)
    if not member or max(member.size, member.stored_size) > limits.TEXT_FILE_BYTES:
        return None
    room = _HEADER.size + len(member.name) + _USUAL_EXTRA_BYTES + member.stored_size
    return _unpack(member, read_range(member.offset, member.offset + room))


def _find(name: bytes, tail: bytes) -> _Member | None:
    # A wheel's file name and its folder often differ in case.
    entry_start = tail.lower().rfind(name.lower()) - _ENTRY.size
    if entry_start < 0:
        return None
    signature, method, crc, stored_size, size, name_length, offset = _ENTRY.unpack_from(tail, entry_start)
    if signature != _ENTRY_SIGNATURE or name_length != len(name):
        return None
    return _Member(name=name, method=method, crc=crc, stored_size=stored_size, size=size, offset=offset)


def _unpack(member: _Member, record: bytes) -> bytes | None:
    if len(record) < _HEADER.size:
        return None
    signature, name_length, extra_length = _HEADER.unpack_from(record)
    if signature != _HEADER_SIGNATURE:
        return None
    data_start = _HEADER.size + name_length + extra_length
    data = record[data_start : data_start + member.stored_size]
    if member.method == zipfile.ZIP_DEFLATED:
        try:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.size + 1)
        except zlib.error:
            return None
    return data if len(data) == member.size and zlib.crc32(data) == member.crc else None
