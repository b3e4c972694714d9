"""Confirms libtorch, lantern and R packages from their own contents: nothing in their names says what they need."""

from __future__ import annotations

import re
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bundler.archive import unpacker
from bundler.components import elf
from bundler.components.arrival import Arrival
from bundler.components.r import cran
from bundler.components.r import packages as r_packages
from bundler.errors import IntegrityError, MisfitError, NoSolutionError
from bundler.format.manifest import Environment, File, Package
from bundler.request.services import Services
from bundler.system import disk, text
from bundler.target.model import Needs

_SHARED = re.compile(r"\.so(\.[0-9.]+)?$")
_ENDINGS = {"linux": ".so", "macos": ".dylib", "windows": ".dll"}
_MAGIC = {"linux": (b"\x7fELF",), "macos": (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), "windows": (b"MZ",)}
_NEWER = (
    "if the target is newer than that, say so with --glibc and --glibcxx; else pin an older release, or give "
    "your own build"
)


def _require_library(package: Package, file: File, path: Path, system: str) -> None:
    stem = "torch" if package.role == "libtorch" else "lantern"
    name = f"{'' if system == 'windows' else 'lib'}{stem}{_ENDINGS[system]}"
    with zipfile.ZipFile(path) as members:
        found = [info for info in members.infolist() if f"/{info.filename}".endswith(f"/{name}")]
        why = None if found else f"it has no {name}"
        if found and file.hash_origin == "local-file" and not stat.S_ISLNK(found[0].external_attr >> 16):
            with members.open(found[0]) as library:
                why = None if library.read(4).startswith(_MAGIC[system]) else f"its {name} is not a library"
    if why:
        hint = "check --platform, and what --libtorch and --lantern name"
        raise MisfitError(f"{file.name} is not a {package.role} for {system}", why, hint=hint)


def _tar_libraries(path: Path, folder: Path) -> list[str]:
    names = []
    try:
        with tarfile.open(path) as tar:
            for number, info in enumerate(tar):
                names.append(info.name)
                if info.isfile() and _SHARED.search(info.name) and (member := tar.extractfile(info)):
                    copy = folder / str(number) / Path(info.name).name
                    copy.parent.mkdir()
                    with copy.open("wb") as output:
                        shutil.copyfileobj(member, output, disk.CHUNK)
    except (tarfile.TarError, EOFError) as error:
        raise IntegrityError(f"{path.name} is not a sound archive", str(error), hint="try another mirror") from None
    return names


def linux_needs(environment: Environment, files: Mapping[Package, Arrival], needs: Needs, services: Services) -> Needs:
    found: dict[Package, list[elf.Library]] = {}
    present: set[str] = set()
    for package, arrival in files.items():
        file, path = arrival.file, arrival.verified.path
        unpacked_size = 0 if package.role == "r-package" else sum(member.size for member in arrival.zip_members())
        disk.require_space((services.client.cache.folder, unpacked_size), hint="give --cache-dir a larger disk")
        with services.client.cache.workspace() as folder, path.open("rb") as source:
            if package.role == "r-package":
                names = _tar_libraries(path, folder)
            else:
                names = [each.name for each in unpacker.unpack(source, file.name, file.size, file.sha256, folder)]
            present |= {name.rpartition("/")[2] for name in names}
            found[package] = [library for library in elf.libraries(folder) if _SHARED.search(library.name)]
        needs = elf.require_loadable(
            file.name, found[package], environment.target, needs, _NEWER, dlopen=environment.kind != "libtorch"
        )
    abis = {
        each.name: each.abi
        for group in found.values()
        for each in group
        if each.abi and each.name in ("libc10.so", "liblantern.so")
    }
    if len(set(abis.values())) > 1:
        raise MisfitError(
            "libtorch and lantern use different C++ ABIs",
            *(f"{name} is {abi}" for name, abi in abis.items()),
            hint="give --abi, or build lantern against this libtorch",
        )
    # torch loads libtorch_python only from Python.
    loaded = [each for group in found.values() for each in group if "python" not in each.name]
    all_seen = all(package in files for package in environment.having("libtorch", "wheel"))
    if all_seen and (unmet := elf.unmet(loaded, present)):
        services.notes.warn(
            "libraries", f"the target must have {text.listing(unmet)}: they are linked to, and not in the archives"
        )
    if needs.glibcxx and not environment.target.glibcxx:
        services.notes.tell(
            "glibcxx",
            f"the libraries need a libstdc++ with GLIBCXX_{needs.glibcxx}; give --target or --glibcxx to have that "
            "checked",
        )
    return needs


def _r_needs(
    services: Services, environment: Environment, descriptions: Mapping[Package, cran.Description], needs: Needs
) -> Needs:
    versions = {package.name: package.version for package in environment.having("r-package")}
    for package, description in descriptions.items():
        r_packages.require_series(description, environment.target)
        faults = (
            [f"it is {description.name} {description.version}"]
            if (description.name, description.version) != (package.name, package.version)
            else []
        )
        faults += [
            f"it needs {each}"
            for each in description.dependencies
            if each.name not in cran.BASE | r_packages.RECOMMENDED
            and not (each.name in versions and each.allows(versions[each.name]))
        ]
        if faults:
            raise NoSolutionError(
                f"{package.name} {package.version} is not what the repository's index describes",
                *faults,
                hint="try another --cran-url",
            )
    compiled = sorted(
        each.name
        for each in descriptions.values()
        if not each.built_for and each.fields.get("NeedsCompilation") == "yes"
    )
    if compiled:
        services.notes.tell(
            "compiler",
            f"the target needs make, a C++ compiler and R's headers, to build {text.listing(compiled)} from source",
        )
    floors = [needs.r_version, *(each.r_floor for each in descriptions.values())]
    series = next((each.built_for for each in descriptions.values() if each.built_for), needs.r_series)
    floor = max(filter(None, floors), key=text.numbers, default=None)
    if floor and not environment.target.r_version:
        services.notes.tell(
            "r-version", f"the R packages need R {series or f'{floor} or later'}; give --r-version to have that checked"
        )
    return replace(needs, r_version=floor, r_series=series, compiler=needs.compiler or bool(compiled))


def confirm(
    environment: Environment, files: Mapping[Package, Arrival], base: Environment | None, services: Services
) -> Environment:
    """*files* leave out those that a delta leaves to its base, whose needs carry over."""
    target, needs = environment.target, environment.needs
    if base and len(files) < len(environment.packages):
        needs = replace(
            needs,
            glibc=base.needs.glibc,
            glibcxx=base.needs.glibcxx,
            r_version=base.needs.r_version,
            r_series=base.needs.r_series,
        )
    descriptions = {}
    for package, arrival in files.items():
        file, path = arrival.file, arrival.verified.path
        if package.role == "r-package":
            descriptions[package] = cran.read_description(path, file.name)
        else:
            _require_library(package, file, path, target.os)
    needs = _r_needs(services, environment, descriptions, needs)
    if target.os == "linux":
        compiled = {
            each: file for each, file in files.items() if each not in descriptions or descriptions[each].built_for
        }
        needs = linux_needs(environment, compiled, needs, services)
    return replace(environment, needs=needs)
