"""Which modules the wheels of an environment provide, and which wheel a file or a module came from."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from packaging.utils import canonicalize_name

from bundler.checks.files import BundleFiles
from bundler.format.manifest import Environment

_MODULE_FILE = re.compile(r"(?P<module>(\w+/)*?\w+?)(/__init__)?(\.[\w-]+)?\.(py|so|pyd)", re.ASCII)
_IN_DATA_FOLDER = re.compile(r"^[^/]+\.data/(purelib|platlib)/")
# Many wheels ship these by accident.
_ACCIDENTAL = re.compile(r"(benchmarks?|build|conftest|docs?|examples?|scripts|setup|tests?|tools|tutorials)\b")


def site_path(member_name: str) -> str:
    """Where in site-packages a wheel's member lands."""
    return _IN_DATA_FOLDER.sub("", member_name)


def is_accidental(path_or_module: str) -> bool:
    return bool(_ACCIDENTAL.match(path_or_module))


def module_at(path: str) -> str | None:
    match = _MODULE_FILE.fullmatch(path)
    return match["module"].replace("/", ".") if match else None


def main_modules(package_name: str, modules: set[str]) -> list[str]:
    """What somebody who asked for the package would import."""
    outermost = [module for module in sorted(modules) if modules.isdisjoint(_parents(module))]
    public = [module for module in outermost if not module.startswith("_") and not is_accidental(module)]
    namesakes = [module for module in modules if canonicalize_name(module) == package_name]
    if namesakes:
        return sorted(namesakes)[:1]
    # Below a folder with no __init__.py lies either a part of a namespace, such as google.protobuf, or mere data.
    least_depth = min((module.count(".") for module in public), default=0)
    return [module for module in public if module.count(".") == least_depth]


def _parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]


class Ownership:
    def __init__(self, paths_by_package: Mapping[str, Sequence[str]]) -> None:
        self.modules: dict[str, set[str]] = {}  # by package
        self._by_path: dict[str, str] = {}
        self._by_module: dict[str, str] = {}
        for name, paths in paths_by_package.items():
            self.modules[name] = set(filter(None, map(module_at, paths)))
            self._by_path.update(dict.fromkeys(paths, name))
            self._by_module.update(dict.fromkeys(self.modules[name], name))

    @classmethod
    def of(cls, environment: Environment, files: BundleFiles) -> Ownership:
        paths = {}
        for wheel in environment.having("wheel"):
            paths[wheel.name] = [site_path(member.name) for member in files.of(wheel).zip_members()]
        return cls(paths)

    def of_file(self, path: str) -> str | None:
        return self._by_path.get(within_site(path))

    def of_module(self, module: str) -> str | None:
        """The owner of the module or, if there is no such module, of the nearest package above it."""
        return next((self._by_module[name] for name in (module, *_parents(module)) if name in self._by_module), None)


def within_site(path: str) -> str:
    """A file of the scratch environment, named as its wheel names it. Any other path is left as it is."""
    return PurePath(path).as_posix().rpartition("/site-packages/")[2]
