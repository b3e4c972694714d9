"""What Linux libraries need of a system, read from their ELF headers: an archive has no tag to say it."""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bundler.catalog.libraries import libraries as known_libraries
from bundler.errors import MisfitError
from bundler.system import text
from bundler.target.model import Needs, Target

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

SHARED_NAME = re.compile(r"\.so(\.[0-9.]+)?$")

_CPUS = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
_GPU_CODE = ("EM_CUDA", "EM_AMDGPU")
_EXECUTABLE_STACK_ENDS = "2.41"
_EXECUTABLE = 1  # among a segment's flags
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
_GLOBAL = 1  # a weak symbol may stay undefined

# The beginnings of mangled C++ names.
_IN_C10 = re.compile(rb"_ZNK?3c10")
_IN_TORCH = re.compile(rb"_ZNK?(3c10|2at|5torch)")
_IN_STD = re.compile(rb"_Z(T[VIST]|GV|Z)?N?K?(S[tsaiod]|9__gnu_cxx)")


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
    name: str
    cpu: str
    needed: tuple[str, ...]
    run_path: RunPath
    glibc: str | None
    glibcxx: str | None
    abi: str | None  # cxx11 or pre-cxx11, where its symbols show which
    executable_stack: bool
    torch_imports: frozenset[bytes]  # the symbols of libtorch's that it must find in another library
    torch_exports: frozenset[bytes]


def read_library(path: Path) -> Library | None:
    """``None`` for anything else, such as a linker script, or code for a GPU."""
    # Imported here, since it is slow to load and most fetches never need it.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        try:
            return _library(path.name, ELFFile(file))
        except (ELFError, ValueError, struct.error):
            return None


def _library(name: str, elf: ELFFile) -> Library | None:
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.gnuversions import GNUVerNeedSection

    dynamic, strings, symbols = map(elf.get_section_by_name, (".dynamic", ".dynstr", ".dynsym"))
    if not (isinstance(dynamic, DynamicSection) and strings and symbols) or elf["e_machine"] in _GPU_CODE:
        return None
    names = strings.data()

    def name_at(offset: int) -> bytes:
        return bytes(names[offset : names.index(b"\0", offset)])

    run_path = RunPath()
    for kind in ("DT_RPATH", "DT_RUNPATH"):  # the second makes the loader ignore the first
        for tag in dynamic.iter_tags(kind):
            folders = tuple(text.decode(name_at(tag["d_val"])).split(":"))
            run_path = RunPath(folders, strings["sh_offset"] + tag["d_val"], is_inherited=kind == "DT_RPATH")

    imports, exports = set(), set()
    # pyelftools takes seconds for a table of libtorch's size. Other tables are for CPUs that no target has.
    for offset, binding_and_type, section in _SYMBOL.iter_unpack(symbols.data() if elf.elfclass == 64 else b""):
        if section:
            exports.add(name_at(offset))
        elif binding_and_type >> 4 == _GLOBAL:
            imports.add(name_at(offset))

    version_needs = elf.get_section_by_name(".gnu.version_r")
    rows = version_needs.iter_versions() if isinstance(version_needs, GNUVerNeedSection) else ()
    versions = [version.name for _, group in rows for version in group]
    return Library(
        name=name,
        cpu=_CPUS.get(elf["e_machine"], str(elf["e_machine"])),
        needed=tuple(text.decode(name_at(tag["d_val"])) for tag in dynamic.iter_tags("DT_NEEDED")),
        run_path=run_path,
        glibc=_newest_of_family("GLIBC", versions),
        glibcxx=_newest_of_family("GLIBCXX", versions),
        abi=_abi(imports | exports),
        executable_stack=any(segment["p_flags"] & _EXECUTABLE for segment in elf.iter_segments("PT_GNU_STACK")),
        torch_imports=frozenset(filter(_IN_TORCH.match, imports)),
        torch_exports=frozenset(filter(_IN_TORCH.match, exports)),
    )


def newest(versions: Iterable[str | None]) -> str | None:
    return max(filter(None, versions), key=text.numbers, default=None)


def _newest_of_family(family: str, versions: Sequence[str]) -> str | None:
    return newest(name.partition("_")[2] for name in versions if re.match(f"{family}_[0-9]", name))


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
    needed = {name for library in linking for name in library.needed}
    return sorted(name for name in needed if name not in present and not is_everywhere(name))


def raised_needs(needs: Needs, loaded: Sequence[Library], *, dlopen: bool = True) -> Needs:
    """*needs*, with what these libraries ask. Only *dlopen* is refused an executable stack."""
    wants_stack = dlopen and any(library.executable_stack for library in loaded)
    return replace(
        needs,
        glibc=newest([needs.glibc, *(library.glibc for library in loaded)]),
        glibcxx=newest([needs.glibcxx, *(library.glibcxx for library in loaded)]),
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
        floor = newest(floors)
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
