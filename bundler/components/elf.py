"""Reads the ELF tables of Linux libraries, and says what those libraries need of the target's system.

The reader takes a stream, so that it can read inside a wheel. pyelftools seeks backwards for every entry, and each such
seek inflates a zip member again from its start. This reads the section table, and then a few tables in file order.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from bundler.catalog.libraries import libraries as known_libraries
from bundler.errors import MisfitError
from bundler.system import text
from bundler.system.disk import CHUNK
from bundler.target.model import Needs, Target

SHARED_NAME = re.compile(r"\.so(\.[0-9.]+)?$")

_MAGIC, _64_BITS_LITTLE_ENDIAN = b"\x7fELF", b"\x02\x01"
_HEADER = struct.Struct("<18xH12xQQ8xH2xH2x")  # machine, where the segment and section tables are, their lengths
_SEGMENT = struct.Struct("<II48x")  # type, flags
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, linked section
_DYNAMIC_ENTRY = struct.Struct("<qQ")  # tag, value
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section (0 if it is undefined)
_VERSIONED_FILE = struct.Struct("<2xH4xII")  # its number of versions, steps to the first and to the next file
_VERSION = struct.Struct("<8xII")  # name, step to the next

_CPUS = {62: "x86_64", 183: "aarch64"}
_EM_CUDA, _EM_AMDGPU = 190, 224
_SHT_DYNAMIC, _SHT_DYNSYM, _SHT_GNU_VERNEED = 6, 11, 0x6FFFFFFE
_DT_NEEDED, _DT_RPATH, _DT_RUNPATH = 1, 15, 29
_PT_GNU_STACK, _PF_X = 0x6474E551, 1
_STB_GLOBAL = 1  # a weak symbol may stay undefined
_EXECUTABLE_STACK_ENDS = "2.41"

# Any C++ name that involves one of libtorch's namespaces, and its C interfaces.
_TORCH_SYMBOL = re.compile(rb"_Z.*NK?(3c10|2at|5torch|6caffe2)[0-9a-z]|aoti_torch_|THP[A-Z]")
_IN_C10 = re.compile(rb"_ZNK?3c10")
_IN_STD = re.compile(rb"_Z(T[VIST]|GV|Z)?N?K?(S[tsaiod]|9__gnu_cxx)")


class _Section(NamedTuple):
    type: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0


@dataclass(frozen=True)
class RunPath:
    """The folders in which a library looks for those that it links to."""

    folders: tuple[str, ...] = ()
    offset: int = 0  # where in the file they are written
    is_inherited: bool = False  # DT_RPATH also serves the libraries that this one loads; DT_RUNPATH does not

    @property
    def has_own_folder(self) -> bool:
        return any(re.fullmatch(r"\$(ORIGIN|\{ORIGIN\})(/\.\./lib)?[/.]*", folder) for folder in self.folders)


@dataclass(frozen=True)
class Library:
    path: str  # in its archive
    cpu: str  # for a CPU that no target has, nothing more is read
    needed: tuple[str, ...] = ()  # the file names of the libraries that it links to
    run_path: RunPath = RunPath()
    glibc: str | None = None
    glibcxx: str | None = None
    abi: str | None = None  # cxx11 or pre-cxx11, where its symbols show which
    executable_stack: bool = False
    is_extension: bool = False  # whether Python can import it
    imports: tuple[str, ...] = ()  # the symbols of libtorch's that it must find in another library
    exports: tuple[str, ...] = ()  # those that it defines

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def read_library(path: Path) -> Library | None:
    with path.open("rb") as file:
        return read_shared_object(path.name, file)


def read_shared_object(path: str, stream: IO[bytes]) -> Library | None:
    """``None`` for anything but a library, such as a linker script, or code for a GPU."""
    header = stream.read(_HEADER.size)
    if not header.startswith(_MAGIC):
        return None
    try:
        return _read(path, header, stream)
    except (struct.error, LookupError, ValueError, OverflowError, MemoryError):
        # The loader would not take it either, and wheels do carry such files as test data.
        return None


def _read(path: str, header: bytes, stream: IO[bytes]) -> Library | None:
    machine, segments_offset, sections_offset, segment_count, section_count = _HEADER.unpack(header)
    if machine in (_EM_CUDA, _EM_AMDGPU):
        return None
    if machine not in _CPUS or not header.startswith(_MAGIC + _64_BITS_LITTLE_ENDIAN):
        return Library(path, cpu=f"ELF machine {machine}")

    section_table = _read_at(stream, sections_offset, section_count * _SECTION.size)
    sections = [_Section(*fields) for fields in _SECTION.iter_unpack(section_table)]
    by_type = {section.type: section for section in sections}
    dynamic, symbols, versioned = by_type[_SHT_DYNAMIC], by_type[_SHT_DYNSYM], by_type.get(_SHT_GNU_VERNEED, _Section())
    strings, segments = sections[symbols.link], _Section(0, segments_offset, segment_count * _SEGMENT.size)
    in_file_order = sorted((segments, dynamic, symbols, strings, versioned), key=lambda section: section.offset)
    contents = {section: _read_at(stream, section.offset, section.size) for section in in_file_order}
    names = contents[strings]

    def name_at(offset: int) -> bytes:
        return names[offset : names.index(b"\0", offset)]

    entries = list(_DYNAMIC_ENTRY.iter_unpack(contents[dynamic]))
    run_path, values = RunPath(), dict(entries)
    for tag in (_DT_RPATH, _DT_RUNPATH):  # the second makes the loader ignore the first
        if tag in values:
            folders = tuple(text.decode(name_at(values[tag])).split(":"))
            run_path = RunPath(folders, strings.offset + values[tag], is_inherited=tag == _DT_RPATH)

    imports, exports = [], []
    for name_offset, binding_and_type, section_index in _SYMBOL.iter_unpack(contents[symbols]):
        if section_index:
            exports.append(name_at(name_offset))
        elif binding_and_type >> 4 == _STB_GLOBAL:
            imports.append(name_at(name_offset))

    versions = [name_at(offset).decode() for offset in _needed_versions(contents[versioned])]
    return Library(
        path=path,
        cpu=_CPUS[machine],
        needed=tuple(name_at(value).decode() for tag, value in entries if tag == _DT_NEEDED),
        run_path=run_path,
        glibc=_newest_of_family("GLIBC", versions),
        glibcxx=_newest_of_family("GLIBCXX", versions),
        abi=_abi(imports + exports),
        executable_stack=bool(dict(_SEGMENT.iter_unpack(contents[segments])).get(_PT_GNU_STACK, 0) & _PF_X),
        is_extension=b"PyInit_" in names,
        imports=tuple(name.decode() for name in imports if _TORCH_SYMBOL.match(name)),
        exports=tuple(name.decode() for name in exports if _TORCH_SYMBOL.match(name)),
    )


def _read_at(stream: IO[bytes], offset: int, size: int) -> bytes:
    """A zip member's own `seek` inflates 16 MB at a time, which comes to 30 MB of memory for each thread."""
    if offset < stream.tell():
        stream.seek(0)
    while stream.read(min(CHUNK, offset - stream.tell())):
        pass
    return stream.read(size)


def _needed_versions(table: bytes) -> Iterator[int]:
    """Where each name such as GLIBC_2.28 lies among the strings. The table is a linked list of linked lists."""
    file_at = 0
    while file_at < len(table):
        count, first_step, next_step = _VERSIONED_FILE.unpack_from(table, file_at)
        version_at = file_at + first_step
        for _ in range(count):
            name_offset, step = _VERSION.unpack_from(table, version_at)
            yield name_offset
            version_at += step
        file_at += next_step or len(table)


def _newest_of_family(family: str, versions: Sequence[str]) -> str | None:
    return text.newest(name.partition("_")[2] for name in versions if re.match(f"{family}_[0-9]", name))


def _abi(symbols: Collection[bytes]) -> str | None:
    """How the library's own functions spell std::string.

    Those of libstdc++ tell nothing: an old-ABI libc10 carries parts of it that are written for the new ABI.
    """
    own = [symbol for symbol in symbols if _IN_C10.match(symbol)]
    own = own or [symbol for symbol in symbols if symbol.startswith(b"_Z") and not _IN_STD.match(symbol)]
    if any(b"cxx11" in symbol for symbol in own):
        return "cxx11"
    return "pre-cxx11" if any(b"Ss" in symbol for symbol in own) else None


def libraries(folder: Path) -> list[Library]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return list(filter(None, map(read_library, paths)))


def is_everywhere(name: str) -> bool:
    """Whether every system has this library, or R or a GPU's driver brings it."""
    return name == "libR.so" or known_libraries().comes_with_the_machine(name)


def unmet(linking: Sequence[Library], present: Collection[str]) -> list[str]:
    """The libraries that these link to, and that neither travel with them nor come with every system."""
    needed = set(chain.from_iterable(library.needed for library in linking))
    return sorted(name for name in needed if name not in present and not is_everywhere(name))


def raised_needs(needs: Needs, loaded: Sequence[Library], *, dlopen: bool = True) -> Needs:
    """*needs*, with what these libraries ask. Only *dlopen* is refused an executable stack."""
    wants_stack = dlopen and any(library.executable_stack for library in loaded)
    return replace(
        needs,
        glibc=text.newest([needs.glibc, *(library.glibc for library in loaded)]),
        glibcxx=text.newest([needs.glibcxx, *(library.glibcxx for library in loaded)]),
        glibc_below=_EXECUTABLE_STACK_ENDS if wants_stack else needs.glibc_below,
    )


def require_cpu(what: str, loaded: Sequence[Library], target: Target) -> None:
    if foreign := next((library for library in loaded if library.cpu != target.cpu), None):
        why = f"{foreign.name} is for {foreign.cpu}; the target is {target.cpu}"
        raise MisfitError(f"{what} is for another CPU", why, hint="check --platform, or build it for that CPU")


def load_failure(
    what: str, loaded: Sequence[Library], target: Target, hint: str, *, dlopen: bool = True
) -> MisfitError | None:
    """Why the target's system is too old for these libraries, or too new."""
    reasons = []
    for family, floors, offered in (
        ("GLIBC", {library.glibc: library for library in loaded}, target.glibc),
        ("GLIBCXX", {library.glibcxx: library for library in loaded}, target.glibcxx),
    ):
        floor = text.newest(floors)
        if floor and offered and text.numbers(floor) > text.numbers(offered):
            reasons.append(f"{floors[floor].name} needs {family}_{floor}; the target has {offered}")
    if dlopen and text.numbers(target.glibc or "") >= text.numbers(_EXECUTABLE_STACK_ENDS):
        refusal = f"asks for an executable stack, which glibc refuses from {_EXECUTABLE_STACK_ENDS} on"
        reasons += [f"{library.name} {refusal}" for library in loaded if library.executable_stack]
    return MisfitError(f"{what} will not load on the target", *reasons, hint=hint) if reasons else None


def require_loadable(what: str, loaded: Sequence[Library], target: Target, needs: Needs, hint: str) -> Needs:
    """Refuse libraries that the target cannot load. Return *needs*, raised to what they ask."""
    require_cpu(what, loaded, target)
    if failure := load_failure(what, loaded, target, hint):
        raise failure
    return raised_needs(needs, loaded)
