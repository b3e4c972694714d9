"""Reads the downloaded libtorch and lantern for what they need, and refuses a target that cannot load them."""

from __future__ import annotations

import re
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

from bundler.archive import unpacker
from bundler.components import elf
from bundler.components.downloaded import DownloadedFile
from bundler.components.libtorch import loading
from bundler.errors import IntegrityError, MisfitError
from bundler.events import TARGET
from bundler.format.manifest import Environment, Package
from bundler.net.cache import Cache
from bundler.request.services import Notes
from bundler.system import disk, text
from bundler.target.model import Needs

ROLES = ("libtorch", "lantern")

Contents = dict[str, elf.Library | None]  # an archive's libraries by name; None for one that cannot be read

_LIBRARY_NAMES = {"linux": "lib{}.so", "macos": "lib{}.dylib", "windows": "{}.dll"}
_MAGIC = {"linux": (b"\x7fELF",), "macos": (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), "windows": (b"MZ",)}
# What the line that CMake writes links to.
_LINKED_BY_CMAKE = ("libtorch.so", "libtorch_cpu.so", "libtorch_cuda.so", "libtorch_hip.so", "libc10.so")
_OF_A_TOOLKIT = re.compile(r"lib(cu|nccl|nv|amdhip|hip|roc|rccl|MIOpen)(?!rl|rses|ps)\w*\.so.*")
_OF_A_COMPILER = ("libgomp.so.1", "libatomic.so.1")
_IF_TOO_OLD = (
    "if the target is newer than that, say so with --glibc and --glibcxx; else pin an older release, or give "
    "your own build"
)


def confirm(
    environment: Environment,
    downloads: Mapping[Package, DownloadedFile],
    base: Environment | None,
    cache: Cache,
    notes: Notes,
    *,
    is_own_build: bool,
) -> Environment:
    """*downloads* leave out what an update leaves to its base."""
    target, needs = environment.target, environment.needs
    if base and len(downloads) < len(environment.having(*ROLES, "r-package")):
        needs = replace(
            needs,
            glibc=text.newest([needs.glibc, base.needs.glibc]),
            glibcxx=base.needs.glibcxx,
            libraries=base.needs.libraries,
        )
    archives = [package for package in downloads if package.role in ROLES]
    for package in archives:
        _require_library(package, downloads[package], target.os)
    if target.os != "linux":
        return replace(environment, needs=needs)

    contents = {package: _contents(package, download, cache) for package, download in downloads.items()}
    needs = _system_needs(environment, downloads, contents, needs, notes)
    folder = dict(chain.from_iterable(contents[package].items() for package in archives))
    abi = _abi_of(folder, environment.abi)
    if len(archives) == len(environment.having(*ROLES)):
        _warn_of_unmet(contents.values(), notes)
        needs = replace(needs, libraries=_left_to_the_target(environment, folder, notes, is_own_build=is_own_build))
    return replace(environment, needs=needs, abi=abi)


def linux_needs(
    environment: Environment, files: Mapping[Package, DownloadedFile], needs: Needs, cache: Cache, notes: Notes
) -> Needs:
    """*needs*, raised to what the libraries in these files ask. Refuses a target that cannot load them."""
    contents = {package: _contents(package, download, cache) for package, download in files.items()}
    if all(package in files for package in environment.having("wheel")):
        _warn_of_unmet(contents.values(), notes)
    return _system_needs(environment, files, contents, needs, notes)


def _require_library(package: Package, download: DownloadedFile, system: str) -> None:
    name = _LIBRARY_NAMES[system].format("torch" if package.role == "libtorch" else "lantern")
    what = f"{download.file.name} is not a {package.role} for {system}"
    hint = "check --platform, and what --libtorch and --lantern name"
    with zipfile.ZipFile(download.verified.path) as archive:
        member = next((info for info in archive.infolist() if info.filename.rpartition("/")[2] == name), None)
        if not member:
            raise MisfitError(what, f"it has no {name}", hint=hint)
        if download.file.hash_origin == "local-file" and not stat.S_ISLNK(member.external_attr >> 16):
            with archive.open(member) as library:
                if not library.read(4).startswith(_MAGIC[system]):
                    raise MisfitError(what, f"its {name} is not a library", hint=hint)


def _contents(package: Package, download: DownloadedFile, cache: Cache) -> Contents:
    file, path = download.file, download.verified.path
    with cache.workspace() as folder:
        if package.role == "r-package":
            _copy_libraries(path, file.name, folder)
        else:
            unpacked_size = sum(member.size for member in download.zip_members(with_links=True))
            disk.require_space((cache.folder, unpacked_size), hint="give --cache-dir a larger disk")
            with path.open("rb") as source:
                unpacker.unpack(source, file.name, file.size, file.sha256, folder, links=package.role in ROLES)
        paths = [path for path in sorted(folder.rglob("*.so*")) if elf.SHARED_NAME.search(path.name)]
        return {path.name: elf.read_library(path) if path.is_file() else None for path in paths}


def _copy_libraries(path: Path, filename: str, folder: Path) -> None:
    """Out of an R package. One that travels as source is compiled on the target, whatever it holds."""
    try:
        with tarfile.open(path) as tar:
            for number, info in enumerate(tar):
                is_loaded = re.search("/libs?/", info.name) and "/inst/" not in info.name
                if is_loaded and info.isfile() and elf.SHARED_NAME.search(info.name):
                    copy = folder / str(number) / Path(info.name).name
                    copy.parent.mkdir()
                    with tar.extractfile(info) as member, copy.open("wb") as output:  # type: ignore[union-attr]
                        shutil.copyfileobj(member, output, disk.CHUNK)
    except (tarfile.TarError, EOFError) as error:
        raise IntegrityError(f"{filename} is not a sound archive", str(error), hint="try another mirror") from error


def _system_needs(
    environment: Environment,
    downloads: Mapping[Package, DownloadedFile],
    contents: Mapping[Package, Contents],
    needs: Needs,
    notes: Notes,
) -> Needs:
    target = environment.target
    dlopen = environment.kind != "libtorch"  # a C++ program links to it, where Python and R open it later
    for package, named in contents.items():
        what, libraries = downloads[package].file.name, list(filter(None, named.values()))
        elf.require_cpu(what, libraries, target)
        if failure := elf.load_failure(what, libraries, target, _IF_TOO_OLD, dlopen=dlopen):
            notes.refuse_unless_forced(failure)
        needs = elf.raised_needs(needs, libraries, dlopen=dlopen)
    if needs.glibcxx and not target.glibcxx:
        demand = f"the libraries need a libstdc++ with GLIBCXX_{needs.glibcxx}"
        notes.tell("glibcxx", f"{demand}; give --target or --glibcxx to have that checked", TARGET)
    return needs


def _abi_of(folder: Contents, planned_abi: str | None) -> str | None:
    libraries = filter(None, [folder.get("libc10.so"), folder.get("liblantern.so")])
    abis = {library.name: library.abi for library in libraries if library.abi}
    if len(set(abis.values())) > 1:
        raise MisfitError(
            "libtorch and lantern use different C++ ABIs",
            *(f"{name} is {abi}" for name, abi in abis.items()),
            hint="give --abi, or build lantern against this libtorch",
        )
    return next(iter(abis.values()), planned_abi)


def _warn_of_unmet(archives: Collection[Contents], notes: Notes) -> None:
    present = set(chain.from_iterable(archives))
    libraries = filter(None, chain.from_iterable(contents.values() for contents in archives))
    # torch loads libtorch_python only from Python.
    if unmet := elf.unmet([library for library in libraries if "python" not in library.name], present):
        words = f"the target must have {text.listing(unmet)}, which the libraries link to and the archives lack"
        notes.warn("libraries", words)


def _left_to_the_target(
    environment: Environment, folder: Contents, notes: Notes, *, is_own_build: bool
) -> tuple[str, ...]:
    """The libraries without which torch will not load. Refuses an own build that works only where it was built."""
    has_lantern = "liblantern.so" in folder
    result = loading.load(["liblantern.so"] if has_lantern else _LINKED_BY_CMAKE, folder)
    if not is_own_build:
        return tuple(sorted(result.absent))

    what = "your own build will not load on another machine"
    if result.off_run_path:
        reasons = [
            f"{parent.name} does not look beside itself for {name}" for name, parent in result.off_run_path.items()
        ]
        hint = "link it with `-Wl,-rpath,'$ORIGIN'`, or run `patchelf --set-rpath '$ORIGIN'` on it"
        notes.refuse_unless_forced(MisfitError(what, *reasons, hint=hint))
    unexpected = {name: parent for name, parent in result.absent.items() if not _is_expected(name, parent, environment)}
    if unexpected:
        reasons = [f"{parent.name} links to {name}, which is not in the build" for name, parent in unexpected.items()]
        hint = "copy each into libtorch's lib folder; or, if the target has them, add --force"
        notes.refuse_unless_forced(MisfitError(what, *reasons, hint=hint))
    if "liblantern.so" in result.loaded and not result.absent:
        _require_symbols(result.undefined_symbols("liblantern.so"), notes)
    return tuple(sorted(result.absent))


def _is_expected(name: str, parent: elf.Library, environment: Environment) -> bool:
    """Whether a target that is set up for this backend has the library."""
    # A CUDA wheel's libraries lie in other wheels, under versions that no toolkit need have.
    is_from_a_wheel = any("/nvidia/" in folder for folder in parent.run_path.folders)
    is_in_toolkit = bool(environment.needs.gpu_vendor and _OF_A_TOOLKIT.fullmatch(name))
    return name in _OF_A_COMPILER or (is_in_toolkit and not is_from_a_wheel)


def _require_symbols(undefined: list[str], notes: Notes) -> None:
    if undefined:
        why = f"libtorch lacks {text.plural(len(undefined), 'symbol')} that it uses, such as {undefined[0]}"
        hint = "give the libtorch that it was built against, or build it again"
        notes.refuse_unless_forced(MisfitError("this lantern was built against another libtorch", why, hint=hint))
