"""Decides what to keep, replace and remove in a Python environment, from plain facts. It touches no disk."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import Collection, Iterable, Iterator, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata
from bundler.format.manifest import Package
from bundler.install.requests.needs import readable_requirements
from bundler.python_env.wheel_layout import INSTALLER_NAME
from bundler.system import graph, text
from bundler.target import pep508
from bundler.target.model import Target

_SEEDS = ("setuptools", "wheel")  # a venv may have come with them


@dataclass(frozen=True)
class Present:
    """What is known of a package that is in the environment."""

    metadata: Metadata
    installer: str = ""
    requested: bool = False
    extras: tuple[str, ...] | None = None  # those that the user asked for, if that is known
    identical: bool = False  # it came from the very file that is to be installed
    intact: bool = True
    moved: bool = False  # its scripts name the place where the environment once was
    clashes: frozenset[str] = frozenset()  # the packages that own one of its paths, with other content


@dataclass(frozen=True)
class Decision:
    actions: dict[str, str]  # install, replace, repair, keep or remove, for each name that is concerned
    warnings: list[str]


def decide(
    packages: Sequence[Package],
    present: Mapping[str, Present],
    machine: Target,
    *,
    readable: Collection[str],
    surplus: Collection[str] = (),
    wanted: Collection[str] = (),
    force: bool = False,
) -> Decision:
    """*readable* are the packages whose files can be read. *surplus* are to go, whoever wants them, and
    *wanted* are what some request needs.

    With *force*, a package that cannot be repaired for want of its file stays as it is.
    """
    packages = [package for package in packages if not _is_spare_pip(package, present)]
    actions = {package.name: _action(present.get(package.name), package.name in readable) for package in packages}
    unrepaired = [name for name, action in actions.items() if force and action == "repair" and name not in readable]
    actions.update(dict.fromkeys(unrepaired, "keep"))
    replaced = [name for name, action in actions.items() if action in ("replace", "repair")]
    superseded = present.keys() & chain.from_iterable(package.replaces for package in packages)
    removed = sorted({*surplus, *superseded, *_orphans(replaced, present, packages, machine).difference(wanted)})
    for name, action in actions.items():
        # One that leaves may have been the last to write a path that this one shares with it.
        if action == "keep" and name in readable and present[name].clashes.intersection(replaced + removed):
            actions[name] = "repair"
    actions.update(dict.fromkeys(removed, "remove"))

    staying = {name: facts for name, facts in present.items() if actions.get(name, "keep") == "keep"}
    new_versions = {package.name: package.version for package in packages if actions[package.name] != "keep"}
    warnings = list(_broken_requirements(staying, new_versions, machine)) if new_versions else []
    warnings += [
        f"the scripts of {name} name the place that the environment was moved from: install it again"
        for name, facts in staying.items()
        if facts.moved
    ]
    warnings += [f"{name} has changed or missing files, and stays so because of --force" for name in unrepaired]
    condas = [name for name in replaced if present[name].installer == "conda"]
    if condas:
        warnings.append(f"this replaces what conda installed, and conda will not know: {text.listing(condas)}")
    return Decision(actions, warnings)


def _is_spare_pip(package: Package, present: Mapping[str, Present]) -> bool:
    """Fetch carries pip unasked, for an environment that has none. The user's own is not ours to change."""
    is_unasked = package.name == "pip" and not (package.requested or package.required_by)
    return is_unasked and "pip" in present and present["pip"].installer != INSTALLER_NAME


def _action(old: Present | None, readable: bool) -> str:
    if old is None:
        return "install"
    if not old.identical:
        return "replace"
    if not old.intact or (old.moved and readable):
        return "repair"
    return "keep"


def _needs_of_extras(old: Present, machine: Target) -> list[Requirement]:
    """What the extras that were asked of it add. Where nothing records which those were, all of them count."""
    extras = old.metadata.extras if old.extras is None else old.extras
    plain = readable_requirements(old.metadata, machine)
    return [
        requirement for requirement in readable_requirements(old.metadata, machine, extras) if requirement not in plain
    ]


def _reachable(starts: Iterable[Requirement], among: Mapping[str, Present], machine: Target) -> set[str]:
    """The names that these requirements lead to, through the packages in *among*."""

    def installed(requirements: Iterable[Requirement]) -> list[tuple[str, frozenset[str]]]:
        nodes = [(canonicalize_name(each.name), frozenset(each.extras)) for each in requirements]
        return [(name, extras) for name, extras in nodes if name in among]

    found = graph.reachable(
        installed(starts), lambda node: installed(readable_requirements(among[node[0]].metadata, machine, node[1]))
    )
    return {name for name, _ in found}


def _orphans(
    replaced: Sequence[str], present: Mapping[str, Present], packages: Sequence[Package], machine: Target
) -> set[str]:
    """The packages that came only for those being replaced, and that nothing will need afterwards."""
    bundled = {package.name for package in packages}
    old_needs = chain.from_iterable(readable_requirements(present[name].metadata, machine) for name in replaced)
    candidates = _reachable(old_needs, present, machine) - bundled
    candidates = {name for name in candidates if _came_as_dependency(name, present)}
    if not candidates:
        return set()

    lines = chain.from_iterable(package.requires for package in packages)
    needs = [pep508.parse(line) for line in lines]
    for name, facts in present.items():
        if name in bundled:
            needs += _needs_of_extras(facts, machine)
        elif name not in candidates:
            # Its dependents may have asked for any of its extras.
            needs += readable_requirements(facts.metadata, machine, facts.metadata.extras)
    others = {name: facts for name, facts in present.items() if name not in bundled}
    return candidates - _reachable(needs, others, machine)


def _came_as_dependency(name: str, present: Mapping[str, Present]) -> bool:
    facts = present[name]
    if facts.requested or name == "pip":
        return False
    if facts.installer == "pip":
        # pip marks what the user asked for from 20.2 on. With no such mark anywhere, its packages could all be wanted.
        pip_marks = any(other.installer == "pip" and other.requested for other in present.values())
        return pip_marks and name not in _SEEDS
    return facts.installer == INSTALLER_NAME


def _broken_requirements(staying: Mapping[str, Present], versions: Mapping[str, str], machine: Target) -> Iterator[str]:
    """Each requirement of a package that stays which the new *versions* do not meet."""
    for dependent, facts in staying.items():
        for requirement in readable_requirements(facts.metadata, machine):
            name = canonicalize_name(requirement.name)
            if name in versions and not pep508.allows(requirement, versions[name]):
                yield (
                    f"{dependent} {facts.metadata.version} needs {pep508.without_marker(requirement)}, "
                    f"and this installs {name} {versions[name]}"
                )
