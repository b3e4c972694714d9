"""Checks that the wheels of an environment can be installed, and side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from bundler.checks.files import BundleFiles
from bundler.checks.modules import is_accidental, module_at, site_path
from bundler.components.wheels.contents import Wheel, wheels_of
from bundler.errors import NoSolutionError
from bundler.events import Note
from bundler.format.manifest import Manifest
from bundler.python_env.wheel_rules import require_installable
from bundler.system import text


def check_wheels_coexist(manifest: Manifest, files: BundleFiles) -> Iterator[Note]:
    for environment in manifest.environments:
        wheels = wheels_of(environment, files.downloads)
        for wheel in wheels.values():
            names = [member.name for member in wheel.members]
            wheel_file = text.decode(wheel.read_info("WHEEL"))
            require_installable(wheel.filename, names, wheel_file, text.decode(wheel.read_info("entry_points.txt")))
        _require_no_file_where_a_folder_goes(wheels)
        for (first, second), paths in _contested_paths(wheels).items():
            if shared := _name_for(paths):
                words = (
                    f"{first} and {second} both install {shared}, differently: {second}'s files win, and removing "
                    f"either breaks the other. To carry only one, --override the other with a marker that never holds"
                )
                yield Note(second, words, warning=True)


def _require_no_file_where_a_folder_goes(wheels: Mapping[str, Wheel]) -> None:
    owners: dict[str, str] = {}
    for name, wheel in wheels.items():
        owners.update({member.name: name for member in wheel.members})
    for name, wheel in wheels.items():
        folders = {member.name.rpartition("/")[0] for member in wheel.members}
        if clash := min(folders & owners.keys(), default=None):
            why = f"{clash} is a file in one and a folder in the other"
            raise NoSolutionError(f"{owners[clash]} and {name} cannot both be installed", why, hint="leave one out")


def _contested_paths(wheels: Mapping[str, Wheel]) -> dict[tuple[str, str], list[str]]:
    """The paths to which two packages write different bytes, by the pair of packages."""
    first_writers: dict[str, tuple[str, int]] = {}
    contested = defaultdict(list)
    for name, wheel in wheels.items():
        for member in wheel.members:
            path = site_path(member.name)
            owner, crc = first_writers.setdefault(path, (name, member.crc))
            if crc != member.crc and owner != name:
                contested[owner, name].append(path)
    return contested


def _name_for(paths: list[str]) -> str | None:
    """The code among these paths, in a few words. Nobody is hurt by two read-mes, or two folders of tests."""
    # The parts of a namespace each bring an __init__.py for it, and any of them will do.
    code = [path for path in paths if not path.endswith("/__init__.py") and not is_accidental(path)]
    if modules := sorted(filter(None, map(module_at, code))):
        return f"the module {modules[0].partition('.')[0]}"
    return next((path for path in code if ".so." in path or path.endswith((".dll", ".dylib"))), None)
