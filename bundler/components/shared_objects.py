"""Reads what a Linux library links to, straight from a compressed stream.

pyelftools is no use here. It seeks backwards for every entry, and each such seek inflates a zip member again from its
start. This reads the section table, and then three sections in the order in which they lie.
"""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from typing import IO, NamedTuple

from bundler.system.disk import CHUNK

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits and little-endian, as every target is
_HEADER = struct.Struct("<18xH20xQ12xH2x")  # machine, where the section table is, its length
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, linked section
_DYNAMIC_ENTRY = struct.Struct("<qQ")  # tag, value
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section

_CPUS = {62: "x86_64", 183: "aarch64"}
_DYNAMIC_SECTION, _SYMBOL_SECTION = 6, 11
_NEEDED = 1
_GLOBAL = 1  # a weak symbol may stay undefined
_UNDEFINED = 0

# Any C++ name that involves one of libtorch's namespaces, and its C interfaces.
_TORCH_SYMBOL = re.compile(rb"_Z.*NK?(3c10|2at|5torch|6caffe2)[0-9a-z]|aoti_torch_|THP[A-Z]")


class _Section(NamedTuple):
    type: int
    offset: int
    size: int
    link: int


@dataclass(frozen=True)
class SharedObject:
    path: str  # in its wheel
    cpu: str
    needed: tuple[str, ...]  # the file names of the libraries that it links to
    imports: tuple[str, ...]  # the symbols of libtorch's that it takes from them
    exports: tuple[str, ...]  # those that it defines
    is_extension: bool  # whether Python can import it

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def read_shared_object(path: str, stream: IO[bytes]) -> SharedObject | None:
    """``None`` for anything else, such as a linker script, or code for a GPU."""
    header = stream.read(_HEADER.size)
    if not header.startswith(_MAGIC):
        return None
    try:
        return _read(path, header, stream)
    except (struct.error, LookupError, ValueError):
        # The loader would not take it either, and wheels do carry such files as test data.
        return None


def _go_to(stream: IO[bytes], offset: int) -> None:
    """A zip member's own `seek` inflates 16 MB at a time, which comes to 30 MB of memory for each thread."""
    if offset < stream.tell():
        stream.seek(0)
    while stream.read(min(CHUNK, offset - stream.tell())):
        pass


def _read(path: str, header: bytes, stream: IO[bytes]) -> SharedObject:
    machine, table_offset, section_count = _HEADER.unpack(header)
    cpu = _CPUS[machine]
    _go_to(stream, table_offset)
    sections = [_Section(*fields) for fields in _SECTION.iter_unpack(stream.read(section_count * _SECTION.size))]
    by_type = {section.type: section for section in sections}
    dynamic, symbols = by_type[_DYNAMIC_SECTION], by_type[_SYMBOL_SECTION]
    strings = sections[symbols.link]

    contents = {}
    for section in sorted((dynamic, symbols, strings), key=lambda section: section.offset):
        _go_to(stream, section.offset)
        contents[section] = stream.read(section.size)
    names = contents[strings]

    def name_at(offset: int) -> bytes:
        return names[offset : names.index(b"\0", offset)]

    needed = [name_at(value).decode() for tag, value in _DYNAMIC_ENTRY.iter_unpack(contents[dynamic]) if tag == _NEEDED]
    imports, exports = [], []
    for name_offset, binding_and_type, home in _SYMBOL.iter_unpack(contents[symbols]):
        name = name_at(name_offset)
        if not _TORCH_SYMBOL.match(name):
            continue
        if home != _UNDEFINED:
            exports.append(name.decode())
        elif binding_and_type >> 4 == _GLOBAL:
            imports.append(name.decode())
    return SharedObject(path, cpu, tuple(needed), tuple(imports), tuple(exports), is_extension=b"PyInit_" in names)
