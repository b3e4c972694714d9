"""Finds packages and modules in an sdist as setuptools does: `find_packages`, and its automatic discovery."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from bundler.repack.declined import DeclinedError
from bundler.repack.sdist import Sdist, inside

# The names that setuptools passes over at the top of a project that does not list its packages.
_NOT_PACKAGES = (
    "ci bin debian doc docs documentation manpages news newsfragments changelog test tests unit_test unit_tests "
    "example examples scripts tools util utils python build dist venv env requirements tasks fabfile site_scons "
    "benchmark benchmarks exercise exercises htmlcov [._]*"
)
_NOT_MODULES = (
    "setup conftest test tests example examples build toxfile noxfile pavement dodo tasks fabfile [Ss][Cc]onstruct "
    "conanfile manage benchmark benchmarks exercise exercises [._]*"
)


def find_packages(
    sdist: Sdist, where: str, exclude: Sequence[str] = (), include: Sequence[str] = ("*",), *, namespaces: bool
) -> list[str]:
    """With *namespaces*, a folder needs no `__init__.py` to count."""
    exclude = ["ez_setup", "*__pycache__", *exclude]
    found = []
    ahead = [(inside(where), "")]
    while ahead:
        parent, prefix = ahead.pop()
        for name in sdist.names_in(parent):
            folder, package = posixpath.join(parent, name), prefix + name
            if "." in name or not sdist.is_folder(folder):
                continue
            if not (namespaces or sdist.is_file(f"{folder}/__init__.py")):
                continue
            if sdist.matches(package, include) and not sdist.matches(package, exclude):
                found.append(package)
            if f"{package}*" not in exclude and f"{package}.*" not in exclude:
                ahead.append((folder, f"{package}."))
    return sorted(found)


def discover(sdist: Sdist, package_dir: dict[str, str]) -> tuple[list[str], list[str], dict[str, str]]:
    """The packages, the modules and the `package_dir` of a project that lists neither packages nor modules."""
    if named := {package: folder for package, folder in package_dir.items() if package}:
        packages = list(named)
        for package, folder in named.items():
            packages += [f"{package}.{inner}" for inner in find_packages(sdist, folder, namespaces=True)]
        return packages, [], package_dir

    source = inside(package_dir.get("", "src"))
    if sdist.is_folder(source):
        return find_packages(sdist, source, namespaces=True), _modules_in(sdist, source), {"": source}

    packages = [package for package in find_packages(sdist, "", namespaces=True) if _is_flat_package(sdist, package)]
    modules = [name for name in _modules_in(sdist, "") if not sdist.matches(name, _NOT_MODULES.split())]
    tops = [package for package in packages if "." not in package and not package.endswith("-stubs")]
    if len(tops if packages else modules) > 1:
        raise DeclinedError("it does not say which of its packages to install")
    return packages, [] if packages else modules, package_dir


def _is_flat_package(sdist: Sdist, package: str) -> bool:
    top, *inner = package.split(".")
    is_importable = all(part.isidentifier() for part in (top.removesuffix("-stubs"), *inner))
    return is_importable and not sdist.matches(top, _NOT_PACKAGES.split())


def _modules_in(sdist: Sdist, folder: str) -> list[str]:
    stems = [name.removesuffix(".py") for name in sdist.names_in(folder) if name.endswith(".py")]
    return [stem for stem in stems if stem.isidentifier()]
