"""Checks that the wheels of an environment can be installed, and side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles, PlannedFiles
from bundler.checks.modules import is_accidental, module_at, site_path
from bundler.checks.same_module import replacement_among, variant_pairs
from bundler.components.wheels.contents import wheels_of
from bundler.errors import NoSolutionError
from bundler.events import Note
from bundler.format.manifest import AnyManifest, Environment, Manifest, Package
from bundler.net.session import CONNECTIONS
from bundler.python_env.wheel_rules import require_installable
from bundler.request.requirement import Requirement
from bundler.system import text, threads

_Crcs = Mapping[str, Mapping[str, int]]  # the CRC of each member, by its name, of each wheel


def check_wheels_install(manifest: Manifest, files: BundleFiles) -> Iterable[Note]:
    for environment in manifest.environments:
        for wheel in wheels_of(environment, files.downloads).values():
            names = [member.name for member in wheel.members]
            wheel_file = text.decode(wheel.read_info("WHEEL"))
            require_installable(wheel.filename, names, wheel_file, text.decode(wheel.read_info("entry_points.txt")))
    return ()


@dataclass(frozen=True)
class CoexistenceCheck:
    """Two wheels that install one module fail it, with the adjustment that leaves one out. If none can, it warns."""

    named: Sequence[Requirement]  # what the user asks for
    may_adjust: bool  # a lock is taken as it is

    def __call__(self, manifest: AnyManifest, files: PlannedFiles) -> Iterator[Note]:
        for environment in manifest.environments:
            wheels = _crcs_of_carried_wheels(environment, files)
            _require_no_file_where_a_folder_goes(wheels)
            contests = {pair: _name_for(paths) for pair, paths in _contested_paths(wheels).items()}
            for pair in variant_pairs(environment):  # one of these may be left to the base, and so be unread
                contests[pair] = contests.get(pair) or "the same module"
            for (first, second), shared in contests.items():
                if not shared:
                    continue
                members = {name: wheels.get(name, {}) for name in (first, second)}
                what = f"{first} and {second} both install {shared}, differently"
                fix = replacement_among(members, shared, environment, self.named) if self.may_adjust else None
                if fix:
                    raise FailedCheckError(Failure(environment, what, fix.reason, "leave one out", fixes=(fix,)))
                words = (
                    f"{what}: {second}'s files win, and removing either breaks the other. "
                    "To carry only one, --override the other with a marker that never holds"
                )
                yield Note(second, words, warning=True)


def _crcs_of_carried_wheels(environment: Environment, files: PlannedFiles) -> _Crcs:
    def crcs_in(package: Package) -> dict[str, int]:
        with files.zip_of(package) as archive:
            return {info.filename: info.CRC for info in archive.infolist() if not info.is_dir()}

    carried = [package for package in environment.having("wheel") if files.manifest.by_path[package.file].carried]
    carried.sort(key=lambda package: package.name)
    crcs = threads.run_all(crcs_in, carried, CONNECTIONS, patience=0)
    return {package.name: members for package, members in zip(carried, crcs, strict=True)}


def _require_no_file_where_a_folder_goes(wheels: _Crcs) -> None:
    owners: dict[str, str] = {}
    for name, wheel in wheels.items():
        owners.update(dict.fromkeys(wheel, name))
    for name, wheel in wheels.items():
        folders = {member.rpartition("/")[0] for member in wheel}
        if clash := min(folders & owners.keys(), default=None):
            why = f"{clash} is a file in one and a folder in the other"
            raise NoSolutionError(f"{owners[clash]} and {name} cannot both be installed", why, hint="leave one out")


def _contested_paths(wheels: _Crcs) -> dict[tuple[str, str], list[str]]:
    """The paths to which two packages write different bytes, by the pair of packages."""
    first_writers: dict[str, tuple[str, int]] = {}
    contested = defaultdict(list)
    for name, wheel in wheels.items():
        for member, crc in wheel.items():
            path = site_path(member)
            owner, first_crc = first_writers.setdefault(path, (name, crc))
            if first_crc != crc and owner != name:
                contested[owner, name].append(path)
    return contested


def _name_for(paths: list[str]) -> str | None:
    """The code among these paths, in a few words. Nobody is hurt by two read-mes, or two folders of tests."""
    # The parts of a namespace each bring an __init__.py for it, and any of them will do.
    code = [path for path in paths if not path.endswith("/__init__.py") and not is_accidental(path)]
    if modules := sorted(filter(None, map(module_at, code))):
        return f"the module {modules[0].partition('.')[0]}"
    return next((path for path in code if ".so." in path or path.endswith((".dll", ".dylib"))), None)
