"""Plans source trees, with their submodules and the wheels that they declare for building."""

from __future__ import annotations

import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bundler.archive.names import links_that_leave
from bundler.catalog.packages import packages
from bundler.components import own_builds
from bundler.components.wheels import plan as wheels
from bundler.errors import UsageError
from bundler.format.manifest import Package
from bundler.net.git import Checkout, Repository
from bundler.net.link import Link
from bundler.request import settings
from bundler.request.context import Context, Resolved
from bundler.request.inputs import Reader
from bundler.request.spec import read_toml
from bundler.request.want import Want
from bundler.target.model import Target


@dataclass(frozen=True)
class _Tree:
    package: Package
    link: Link
    wants: list[Want]


def _group(groups: dict[str, Any], name: str, including: tuple[str, ...] = ()) -> Iterator[str]:
    for item in groups.get(name, []) if name not in including else ():
        yield from (
            _group(groups, str(item.get("include-group")), (*including, name))
            if isinstance(item, dict)
            else [str(item)]
        )


def _declared(context: Context, folder: Path, name: str) -> list[Want]:
    reader = Reader(may_build=False)
    if (folder / "pyproject.toml").is_file():
        project = read_toml(folder / "pyproject.toml")
        for line in [
            *project.get("build-system", {}).get("requires", []),
            *_group(project.get("dependency-groups", {}), "dev"),
        ]:
            reader.add(str(line), f"{name}/pyproject.toml", folder)
    if (folder / "requirements.txt").is_file():
        reader.read(folder / "requirements.txt")
    for problem in reader.inputs.problems:
        context.warn(name, f"left out a build requirement: {problem.replace(str(folder), name)}")
    # The checkout is gone by the time that they are resolved, and its own files travel with it anyway.
    remote = [want for want in reader.inputs.wants if not (want.url or "").startswith("file:")]
    return [replace(want, origin=want.origin.replace(str(folder), name)) for want in remote]


def _members(context: Context, checkout: Checkout, tree: str) -> Iterator[tuple[str, Path, int]]:
    modes = dict(checkout.files())
    links = {name: own_builds.link_text(checkout.folder / name) for name, mode in modes.items() if stat.S_ISLNK(mode)}
    for name in links_that_leave(links):
        context.warn(tree, f"left out {tree}/{name}, a link that points outside the tree")
        del modes[name]
    return ((name, checkout.folder / name, mode) for name, mode in modes.items())


def _tree(context: Context, repository: Repository) -> _Tree:
    name = repository.name
    context.listener.step(f"Checking out {name} and its submodules")
    with context.client.cache.workspace() as folder:
        checkout = Checkout(context.client.session, repository, folder)
        commits = checkout.fetch()
        link = own_builds.make_archive(
            context, f"{name}-{commits['.'][:12]}.zip", name, _members(context, checkout, name)
        )
        wants = _declared(context, folder, name)
    package = Package(name, commits["."][:12], "", role="tree", requested=True, commits=commits)
    return _Tree(package, replace(link, hash_origin="built", built_from=repository.origin(commits["."])), wants)


def _repositories(context: Context) -> list[Repository]:
    if context.request.git or context.base:
        found = [Repository.parse(words) for words in context.request.git]
        if len({repository.name.lower() for repository in found}) < len(found):
            raise UsageError("two of the repositories have the same name", hint="fetch them into separate bundles")
        return found
    ref = settings.variable("TORCH_GITREF")
    context.note(
        "source", f"carrying PyTorch's repository at {f'{ref}, from TORCH_GITREF' if ref else 'its default branch'}"
    )
    return [Repository(packages().torch_repository, ref)]


def plan(context: Context, backend: str, target: Target) -> Resolved:
    once = context.client.prefetcher.once
    trees = [once(("tree", each), partial(_tree, context, each)) for each in _repositories(context)]
    wants = [*context.inputs.wants, *(want for tree in trees for want in tree.wants)]
    resolved = wheels.plan(context, backend, target, wants, "source")
    parts = {tree.package.name: (tree.package, tree.link) for tree in trees}
    base = context.base_environment(backend, target)
    for package in base.having("tree") if base else ():
        if context.base:
            parts.setdefault(package.name, (package, context.link_to(context.base, package.file)))
    context.note("source", "nothing is built: compilers and system packages are not in the bundle")
    return Resolved(resolved.environment, [*parts.values(), *resolved.parts])
