"""Chooses between PyPI and the PyTorch index for torch and its family, and tells which files are a backend's build."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from bundler.archive.wheel import torch_build_facts
from bundler.catalog import backends, torch
from bundler.catalog.packages import Route, packages
from bundler.errors import NoSolutionError
from bundler.events import HELD_BACK, Note
from bundler.format.manifest import Environment
from bundler.net.client import Client
from bundler.net.index import IndexFile
from bundler.net.link import Link
from bundler.request.requirement import Requirement
from bundler.request.sources import Sources
from bundler.system import text
from bundler.target import tags
from bundler.target.model import Target
from bundler.torch_rules import fitting
from bundler.torch_rules.torch_index import SHARED_FOLDERS, TorchIndex, folder_of, version_of, with_true_dates

LABELLED = ("torch", *torch.COMPANIONS)
COMMAND = "bundle fetch {}"
# torch chooses these, so a newer release elsewhere only belongs to a newer torch.
_FOLLOW_TORCH = (*LABELLED, "triton")

GeneralEntries = Callable[[str], list[IndexFile]]  # the files that the general indexes have of a package


def stated_build(version_py: bytes) -> str | None:
    """The backend that torch/version.py says it is."""
    return backends.of_torch(torch_build_facts(version_py))


class TorchSource:
    """PyPI, or whichever general index stands for it."""

    name = "pypi"

    def __init__(
        self,
        client: Client,
        sources: Sources,
        backend: str,
        target: Target,
        *,
        stand_in: bool = False,
        alone: bool = False,
        overlooks_misfits: bool = False,
    ) -> None:
        """With *stand_in*, PyPI's wheel of a release speaks for the index's, to learn which one suits the request.

        *alone* forbids asking the PyTorch index, even for what only it has.
        """
        self.backend = backend
        self.target = target
        self._client = client
        self._sources = sources
        self._index = TorchIndex(client, sources, backend)
        self._stand_in = stand_in
        self._alone = alone
        self._overlooks_misfits = overlooks_misfits

    def describe(self) -> str:
        return "the package index"

    def origin(self, name: str) -> str:
        """In words, where a member of the family is looked for."""
        if packages().route(name) is not Route.INDEX_ONLY:
            return f"{self.describe()} for {self.backend}"
        if self._alone:
            return "the package index, which is all that may be asked; only the PyTorch index has it"
        return f"{self._index.describe()} for {self.backend}"

    def entries(self, name: str, general: GeneralEntries = lambda name: []) -> list[IndexFile] | None:
        """The files of a member of the family, or ``None`` to ask the general index."""
        if packages().route(name) is not Route.INDEX_ONLY:
            return None
        if self._alone:
            # A site's own index may hold a real build where PyPI has a placeholder.
            return None if name in packages().placeholders else []
        return self._index_entries(name, general)

    def last_resort(self, name: str) -> list[IndexFile]:
        """The files of a package that no general index knows, and the catalog does not either."""
        return []

    def _index_entries(self, name: str, general: GeneralEntries) -> list[IndexFile]:
        entries = self._index.entries(name)
        if not self._sources.cutoff:
            return entries
        return with_true_dates(entries, [] if packages().route(name) is Route.INDEX_ONLY else general(name))

    def is_ours(self, name: str, version: Version, entry: IndexFile) -> bool:
        """Labels that merely begin with the backend sort above it, so a label must match exactly."""
        if name in LABELLED:
            return version.local in (None, self.backend)
        if packages().suits_any_backend(name, version.local):
            return True
        # The folder counts too: the index's rocm6.2.4 folder has wheels that are labelled rocm6.2.
        return backends.of_label(version.local) in (None, self.backend) or folder_of(entry) == self.backend

    def preferred_versions(self, name: str) -> set[str]:
        return set()

    def misfit(self, version: Version) -> str | None:
        """Why this release of torch will not run on the target."""
        return None if self._overlooks_misfits else self._misfit(version)

    def _misfit(self, version: Version) -> str | None:
        build = torch.find(version, self.backend, self.target.platform)
        reasons = [misfit.reason for misfit in build.misfits(self.target)] if build else []
        if not (build and build.needs.gpu_architectures) and self._sources.channel == "release":
            reasons += self._inherited_refusals(version)
        return "; ".join(reasons) or None

    def _inherited_refusals(self, version: Version) -> list[str]:
        """A release whose GPUs are not known is no way out of the refusal of the release beside it."""
        known = torch.nearest_with_kernels(version, self.backend, self.target.platform)
        if not known:
            return []
        premise = f"its GPUs are taken to be those of torch {known.version}"
        return [f"{premise}: {misfit.reason}" for misfit in known.misfits(self.target) if misfit.subject == "gpu"]

    def objection(self, version: Version, link: Link, pinned: bool) -> str | None:
        """Why this torch wheel will not do."""
        if version.local:
            return self.misfit(version)
        if version.public in torch.versions():
            build = torch.find(version, self.backend, self.target.platform)
            if not (build and (build.on_pypi or self._stand_in)):
                return f"PyPI's wheel of it is not the {self.backend} build"
            return self.misfit(version)
        if version < Version(min(torch.versions(), key=Version)) and not pinned:
            return "it is older than the catalog, so it must be pinned"
        actual = stated_build(self._client.wheels.read(link, "torch/version.py") or b"")
        if actual != self.backend:
            return f"PyPI's wheel of it is the {actual or 'unknown'} build"
        return self.misfit(version)

    def is_final(self, version: Version) -> bool:
        """Whether the wheel chosen here is the real thing, and not a stand-in."""
        build = torch.find(version, self.backend, self.target.platform)
        return not build or build.on_pypi or bool(version.local)

    def notes_on(self, name: str, version: Version, link: Link, general: GeneralEntries) -> Iterator[Note]:
        """What the user should know of where a chosen release came from."""
        if name == "torch" and not torch.find(version, self.backend, self.target.platform):
            if self._overlooks_misfits and (misfit := self._misfit(version)):
                yield Note("force", f"going on with torch {version} because of --force: {misfit}", warning=True)
        elif name in packages().placeholders and self._is_on_index(name, link):
            yield Note(name, f"{name} {version} comes from {self._index.describe()}: PyPI has only a placeholder")

    def _is_on_index(self, name: str, link: Link) -> bool:
        if self._alone:
            return False
        same_name = (entry for entry in self._index.entries(name) if entry.filename == link.filename)
        return any(entry.link.url == link.url for entry in same_name)


class IndexSource(TorchSource):
    """The PyTorch index, or a copy of it."""

    name = "pytorch"

    def describe(self) -> str:
        return self._index.describe()

    def origin(self, name: str) -> str:
        if packages().route(name) in (Route.INDEX_FIRST, Route.EITHER):
            return f"{self.describe()} or the package index"
        return super().origin(name)

    def entries(self, name: str, general: GeneralEntries = lambda name: []) -> list[IndexFile]:
        entries = self._index_entries(name, general)
        route = packages().route(name)
        if route is Route.EITHER:
            return entries + general(name)
        if route is Route.INDEX_FIRST:
            return entries + [entry for entry in general(name) if self._suits_any_build(entry)]
        return entries

    def _suits_any_build(self, entry: IndexFile) -> bool:
        """PyPI's Linux wheels are compiled for PyPI's own CUDA build of torch. Its others use no GPU."""
        return entry.filename.endswith("-any.whl" if self.target.os == "linux" else ".whl")

    def last_resort(self, name: str) -> list[IndexFile]:
        return self._index_entries(name, general=lambda name: [])

    def is_ours(self, name: str, version: Version, entry: IndexFile) -> bool:
        is_compiled_for_one_build = packages().route(name) is Route.WITH_TORCH and name != "triton"
        if version.local or not is_compiled_for_one_build:
            return super().is_ours(name, version, entry)
        folder = folder_of(entry)
        if backends.LABEL.fullmatch(folder):
            return folder == self.backend
        if self.backend == "cpu" and (self.target.os == "macos" or self.target.cpu == "aarch64"):
            return True
        # What lies unlabelled in a shared folder is PyPI's build of its day, whichever page lists it.
        return folder not in SHARED_FOLDERS and (name not in LABELLED or self.target.cpu == "aarch64")

    def preferred_versions(self, name: str) -> set[str]:
        """On Linux, the index's wheel has kernels that PyPI's plain one lacks."""
        if packages().route(name) is not Route.INDEX_FIRST or self.target.os != "linux":
            return set()
        return {version.public for version in self._releases_in(self._index.entries(name))}

    def _releases_in(self, entries: Sequence[IndexFile]) -> set[Version]:
        """Those that have a wheel for the target."""
        wheels = [entry for entry in entries if entry.filename.endswith(".whl") and entry.yanked is None]
        versions = {version_of(wheel) for wheel in wheels if tags.rank(wheel.filename, self.target) is not None}
        return {version for version in versions if version}

    def objection(self, version: Version, link: Link, pinned: bool) -> str | None:
        return self.misfit(version)

    def is_final(self, version: Version) -> bool:
        return True

    def notes_on(self, name: str, version: Version, link: Link, general: GeneralEntries) -> Iterator[Note]:
        yield from super().notes_on(name, version, link, general)
        route = packages().route(name)
        if name in _FOLLOW_TORCH or route not in (Route.WITH_TORCH, Route.INDEX_FIRST) or not link.url:
            return
        if not self._is_on_index(name, link):
            if route is Route.INDEX_FIRST:
                words = f"{name} {version} comes from the package index: {self.describe()} has no such wheel"
                lack = "" if self.backend == "cpu" else f", and this one has no kernels for {self.backend}"
                yield Note(name, f"{words} for {self.target.platform}{lack}")
            return
        last_here = max(self._releases_in(self._index.entries(name)), default=version)
        finals = [release for release in self._releases_in(general(name)) if not release.is_prerelease]
        newest_there = max(finals, default=version)
        if version == last_here and newest_there > version and not self._sources.cutoff:
            words = f"took {name} {version}, the last that was built for {self.backend}"
            yield Note(name, f"{words}: the package index has {newest_there}, for other builds", topic=HELD_BACK)


def _refuse_from_catalog(sources: Sources, backend: str, target: Target, requirements: Sequence[Requirement]) -> None:
    """Refuse, before any request, what the catalog knows cannot work. *requirements* are those on torch."""
    everything = torch.builds(target.platform)
    wanted = wanted_builds(requirements, target)
    ours = [build for build in wanted if build.backend == backend]
    may_have_newer = torch.may_have_newer(backend, target.platform)
    if ours and all(build.misfits(target) for build in ours):
        if may_have_newer and _awaits_newer_release(ours[0], target, requirements):
            return
        suggestions = wanted if any(not build.misfits(target) for build in wanted) else everything
        raise fitting.refusal(backend, ours, target, suggestions, COMMAND)
    if ours or may_have_newer or sources.torch_index:
        return

    releases = [build.version for build in everything if build.backend == backend]
    if not releases:
        raise fitting.never_built(backend, target, torch.builds, COMMAND)
    if wanted:
        others = dict.fromkeys(build.backend for build in wanted if build.version == wanted[0].version)
        raise NoSolutionError(
            f"{backend} has no torch that meets {text.listing(map(str, requirements))}",
            f"{backend} was built for torch {releases[-1]} to {releases[0]}",
            f"torch {wanted[0].version} was built for {text.listing(others)}",
            hint="change the backend or the pin; `bundle list` shows what exists",
        )


def _awaits_newer_release(newest: torch.Build, target: Target, requirements: Sequence[Requirement]) -> bool:
    """Whether the target's only fault is a Python so new that a release after the catalog's may support it."""
    if any(requirement.pin and requirement.pin.partition("+")[0] in torch.versions() for requirement in requirements):
        return False
    only_python = [misfit.subject for misfit in newest.misfits(target)] == ["python"]
    return only_python and text.numbers(target.python or "") > max(map(text.numbers, newest.pythons))


def admits(requirement: Requirement, build: torch.Build) -> bool:
    return requirement.allows(Version(f"{build.version}+{build.backend}")) or requirement.allows(Version(build.version))


def wanted_builds(requirements: Sequence[Requirement], target: Target) -> list[torch.Build]:
    """The known builds that the user's own requirements on torch allow."""
    builds = list(torch.builds(target.platform))
    for requirement in requirements:
        if requirement.name == "torch" and requirement.applies(target):
            builds = [build for build in builds if admits(requirement, build)]
    return builds


def sources_to_try(
    client: Client,
    sources: Sources,
    backend: str,
    target: Target,
    requirements: Sequence[Requirement],
    *,
    forced: str,
    base: Environment | None,
    force: bool = False,
) -> list[TorchSource]:
    """A later one is used only when the one before it was a stand-in, or had nothing that suits.

    *forced* is the value of `--source`. With *force*, a release that does not suit the target is the last resort.
    """
    on_torch = [requirement for requirement in requirements if requirement.name == "torch"]
    own_index = next((requirement.index for requirement in on_torch if requirement.index), None)
    if own_index and backends.in_url(own_index)[0]:
        # The index that a project or a lock names for torch serves the rest of its family too.
        sources = replace(sources, torch_index=own_index)
    if sources.channel != "release" and forced == "pypi":
        raise NoSolutionError(f"PyPI has no {sources.channel} builds of torch", hint="leave out `--source pypi`")
    if sources.channel == "release" and not force:
        _refuse_from_catalog(sources, backend, target, on_torch)

    ours = [build for build in wanted_builds(requirements, target) if build.backend == backend]
    fitting_builds = [build for build in ours if not build.misfits(target)]
    rounds = [(fitting_builds, False)]
    if force:
        rounds = [*(rounds if fitting_builds or not ours else []), (ours, True)]

    in_order = []
    for builds, overlooks in rounds:
        for way in _ways(sources, forced, requirements, [build.is_on_pypi_for(target) for build in builds], base):
            kind = IndexSource if way == "pytorch" else TorchSource
            options = {"stand_in": way == "stand-in", "alone": way == "pypi alone", "overlooks_misfits": overlooks}
            in_order.append(kind(client, sources, backend, target, **options))
    return in_order


def _ways(
    sources: Sources,
    forced: str,
    requirements: Sequence[Requirement],
    on_pypi: Sequence[bool],
    base: Environment | None,
) -> list[str]:
    """Which of pypi, pypi alone, stand-in and pytorch to try. *on_pypi* has an entry for each suitable build."""
    if sources.channel != "release":
        return ["pytorch"]
    if forced == "pypi" or not (sources.indexes or sources.torch_index or sources.torch_pages):
        return ["pypi alone"]
    pins_a_label = any("+" in (line.pin or "") and packages().in_family(line.name) for line in requirements)
    if forced == "pytorch" or sources.torch_index or pins_a_label:
        return ["pytorch"]
    if not on_pypi:
        return ["pypi", "pytorch"]  # a release or backend that the catalog does not know

    if all(on_pypi):
        usual = ["pypi"]
    elif any(on_pypi):
        usual = ["stand-in", "pytorch"]
    else:
        usual = ["pytorch"]
    if base and base.source in ("pypi", "pytorch") and _keeps_torch(base, requirements):
        return list(dict.fromkeys([base.source, *usual]))
    return usual


def _keeps_torch(base: Environment, requirements: Sequence[Requirement]) -> bool:
    versions = [Version(package.version) for package in base.packages if package.name == "torch"]
    return bool(versions) and all(line.allows(versions[0]) for line in requirements if line.name == "torch")
