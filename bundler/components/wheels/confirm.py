"""Confirms, from the downloaded wheels themselves, that an environment is complete and is the build it claims."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from bundler.archive import wheel
from bundler.archive.members import Member
from bundler.archive.wheel import Metadata
from bundler.catalog import backends, torch
from bundler.catalog import packages as catalog
from bundler.errors import NoSolutionError
from bundler.format.manifest import Environment, Package
from bundler.python_env.wheel_layout import entry_points
from bundler.request.context import Context
from bundler.solver.finder import python_allowed
from bundler.system import text
from bundler.target import requirements
from bundler.target.model import Target
from bundler.torch_rules.torch_source import stated_build

_PATCHES = 30


class IncompleteError(NoSolutionError):
    """The wheels ask for something that the plan does not have."""


@dataclass(frozen=True)
class Wheel:
    filename: str
    path: Path
    members: Sequence[Member]
    raw_metadata: bytes

    def read(self, member: str) -> bytes | None:
        if not any(each.name == member for each in self.members):
            return None
        with self.path.open("rb") as file:
            return wheel.read_member(file, self.filename, member)


def _edges(packages: Mapping[str, Package], metadata: Mapping[str, Metadata], target: Target) -> dict[str, list[str]]:
    """What each package needs on the target, following extras from one package to the next."""
    extras = {name: set(package.extras) for name, package in packages.items()}
    found: dict[str, list[str]] = {}
    waiting = list(packages)
    while waiting:
        name = waiting.pop()
        try:
            needed = list(metadata[name].requirements(target, extras[name]))
        except InvalidRequirement as error:
            raise NoSolutionError(f"{name} has malformed metadata", str(error), hint="choose another release") from None
        found[name] = sorted(
            {requirements.without_marker(each) for each in needed if canonicalize_name(each.name) != name}
        )
        for requirement in needed:
            other, asked = canonicalize_name(requirement.name), set(map(canonicalize_name, requirement.extras))
            if other in extras and not asked <= extras[other]:
                extras[other] |= asked
                waiting.append(other)
    return found


def _unmet(packages: Mapping[str, Package], edges: Mapping[str, Sequence[str]]) -> Iterator[tuple[bool, str]]:
    """Each requirement that is not met, with whether the package is missing altogether."""
    for name, lines in sorted(edges.items()):
        for requirement in map(requirements.parse, lines):
            other = packages.get(canonicalize_name(requirement.name))
            if not other or not requirements.allows(requirement, other.version):
                has = f"has {other.name} {other.version}" if other else "lacks it"
                yield not other, f"{name} {packages[name].version} needs {requirement}, and the bundle {has}"


def _companion_build(version_py: bytes) -> str | None:
    source = text.decode(version_py)
    label = re.search(r"""(?m)^__version__\s*=\s*['"][^'"+]+\+([^'"]+)""", source)
    return backends.of_label(label[1]) if label else None


def _require_one_build(environment: Environment, packages: Mapping[str, Package], wheels: Mapping[str, Wheel]) -> None:
    backend = environment.backend
    actual = stated_build(wheels["torch"].read("torch/version.py") or b"") if "torch" in wheels else None
    if actual and actual != backend:
        raise NoSolutionError(
            f"torch {packages['torch'].version} is not the {backend} build",
            f"its own torch/version.py says {actual}",
            hint="try `--source pytorch`, or check what --index-url and --find-links offer",
        )
    for name in (name for name in torch.COMPANIONS if name in wheels and backend != "none"):
        built = _companion_build(wheels[name].read(f"{name}/version.py") or b"")
        if (
            built
            and built != backend
            and not (
                built[:2] == "cu"
                and built[:-1] == backend[:-1]
                and catalog.packages().spans_cuda_minors(name, packages[name].version)
            )
        ):
            raise NoSolutionError(
                f"{name} {packages[name].version} does not match torch",
                f"it is the {built} build, and torch is {backend}",
                hint=f"take it from the same place as torch, or leave {name} unpinned",
            )


def _overlaps(wheels: Mapping[str, Wheel]) -> Iterator[tuple[str, str, str]]:
    """Pairs of packages that write different code to one path."""
    owners: dict[str, tuple[str, int]] = {}
    told = set()
    for name, each in sorted(wheels.items()):
        for member in each.members:
            owner, crc = owners.setdefault(member.name, (name, member.crc))
            if crc != member.crc and (owner, name) not in told and re.search(r"\.(so|pyd|dll|dylib)\b", member.name):
                told.add((owner, name))
                yield owner, name, member.name


def _require_installable(wheels: Mapping[str, Wheel]) -> None:
    files = {member.name: name for name, each in wheels.items() for member in each.members}
    for name, each in sorted(wheels.items()):
        info = wheel.dist_info(each.filename, (member.name for member in each.members))
        entry_points(each.filename, text.decode(each.read(f"{info}/entry_points.txt") or b""))
        for clash in sorted({member.name.rpartition("/")[0] for member in each.members} & files.keys()):
            why = f"{clash} is a file in one and a folder in the other"
            raise NoSolutionError(f"{files[clash]} and {name} cannot both be installed", why, hint="leave one out")


def _python_range(packages: Mapping[str, Package], metadata: Mapping[str, Metadata], target: Target) -> str | None:
    """The patch levels of the target's Python that the set is right for, if that is not all of them."""
    series = text.minor(target.python_full)
    by_marker = any("python_full_version" in line for each in metadata.values() for line in each.requires)

    def lacks(machine: Target) -> set[tuple[bool, str]]:
        return set(_unmet(packages, _edges(packages, metadata, machine))) if by_marker else set()

    def suits(python: str) -> bool:
        allowed = all(python_allowed(each.requires_python, python) for each in metadata.values())
        return allowed and lacks(replace(target, python=python)) <= accepted

    accepted = lacks(target)
    good = [patch for patch in range(_PATCHES) if suits(f"{series}.{patch}")] or [0]
    bounds = [f">={series}.{good[0]}"] * (good[0] > 0) + [f"<={series}.{good[-1]}"] * (good[-1] < _PATCHES - 1)
    return ",".join(bounds + [f"!={series}.{patch}" for patch in range(good[0], good[-1]) if patch not in good]) or None


def confirm(context: Context, environment: Environment, wheels: Mapping[str, Wheel]) -> Environment:
    """*wheels* are by name, and leave out those that a delta leaves to its base."""
    target = environment.target
    packages = {package.name: package for package in environment.having("wheel")}
    metadata = {
        name: wheel.parse_metadata(wheels[name].raw_metadata)
        if name in wheels
        else Metadata(name, each.version, each.requires, each.requires_python, license=each.license)
        for name, each in packages.items()
    }
    edges = _edges(packages, metadata, target)
    unmet = list(_unmet(packages, edges))
    # A lock may override a version on purpose. Nothing makes up for a package that is missing.
    faults = [words for missing, words in unmet if missing or not context.request.locked]
    faults += [
        f"{name} needs Python {each.requires_python}"
        for name, each in metadata.items()
        if not python_allowed(each.requires_python, target.python_full)
    ]
    if faults:
        hint = (
            "lock again for this target"
            if context.request.locked
            else "the index describes these wheels wrongly; tell its owner, and name what is lacking yourself"
        )
        raise IncompleteError(f"the wheels are not a complete set for {target.describe()}", *faults, hint=hint)
    for _, words in unmet:
        context.warn("locked", words)
    _require_one_build(environment, packages, wheels)
    for first, second, path in _overlaps(wheels):
        context.warn(second, f"{first} and {second} both install {path}, differently; {second} wins")
    _require_installable(wheels)
    pythons = _python_range(packages, metadata, target)
    if pythons and target.python == target.python_series:
        context.warn("python", f"these wheels are right only for Python {pythons}; give --python in full, like 3.11.7")
    parents: dict[str, list[str]] = {name: [] for name in packages}
    for name, lines in sorted(edges.items()):
        for other in {canonicalize_name(requirements.parse(line).name) for line in lines}:
            parents[other].append(name)
    confirmed = [
        replace(
            each,
            required_by=tuple(parents[each.name]),
            requires=tuple(edges[each.name]),
            requires_python=metadata[each.name].requires_python,
            license=metadata[each.name].license,
        )
        if each.role == "wheel"
        else each
        for each in environment.packages
    ]
    return replace(
        environment,
        packages=tuple(confirmed),
        needs=replace(environment.needs, requires_python=pythons),
    )
