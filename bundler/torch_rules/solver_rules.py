"""`TorchRules`: the solver's hooks, answered from the catalog and from the source of torch."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.archive.wheel import Metadata
from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.net.index import IndexFile
from bundler.net.link import Link
from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate
from bundler.solver.rules import Cap, Rules, VersionsOf
from bundler.target.model import Target
from bundler.torch_rules import pairing, torch_source
from bundler.torch_rules.torch_source import GeneralEntries, TorchSource


class TorchRules(Rules):
    def __init__(
        self,
        source: TorchSource | None,
        target: Target,
        channel: str = "release",
        requirements: Sequence[Requirement] = (),
        *,
        carry_undeclared: bool = True,
    ) -> None:
        """There is no *source* for the backend none. The user's own *requirements* tell the torch to expect."""
        backend = source.backend if source else "none"
        self._source = source
        self._target = target
        self._channel = channel
        self._carry_undeclared = carry_undeclared
        self._caps = pairing.caps_by_package(backend, target)
        self._builds = [build for build in torch_source.wanted_builds(requirements, target) if build.backend == backend]

    def origin(self, name: str) -> str | None:
        if self._source and packages().in_family(name):
            return self._source.origin(name)
        return None

    def entries(self, name: str, general: GeneralEntries) -> list[IndexFile] | None:
        return self._source.entries(name, general) if self._source else None

    def last_resort(self, name: str) -> list[IndexFile]:
        return self._source.last_resort(name) if self._source else []

    def admits(self, name: str, version: Version, entry: IndexFile) -> bool:
        return not self._source or self._source.is_ours(name, version, entry)

    def objection(self, name: str, version: Version, link: Link, *, pinned: bool) -> str | None:
        if packages().is_placeholder(name, str(version)):
            return "it is an empty placeholder; the real one is on the PyTorch index, for a GPU backend"
        return self._source.objection(version, link, pinned) if self._source and name == "torch" else None

    def objection_to_building(self, name: str) -> str | None:
        if name not in packages().never_build:
            return None
        return (
            "which compiles against one build of torch or downloads as it installs; "
            "give the URL of a wheel made for this torch"
        )

    def preferred_versions(self, name: str) -> Collection[str]:
        if name not in torch.COMPANIONS or self._channel != "release":
            return self._source.preferred_versions(name) if self._source else ()
        return {build.companions[name] for build in self._builds}

    def takes_prereleases(self, name: str) -> bool:
        return self._channel != "release" and packages().in_family(name)

    def caps(self, name: str) -> Sequence[Cap]:
        return self._caps.get(name, ())

    def floors(self, candidate: Candidate, metadata: Metadata) -> Sequence[Requirement]:
        floor = pairing.torch_floor(metadata, self._target) if self._source else None
        return [floor] if floor and candidate.name != "torch" else []

    def unstated_needs(
        self, candidate: Candidate, stated: Sequence[Requirement], versions_of: VersionsOf
    ) -> Sequence[Requirement]:
        """A nightly companion that pins no torch belongs with the torch of its own date."""
        night = candidate.version.dev
        if not night or candidate.name not in torch.COMPANIONS:
            return []
        if any(requirement.name == "torch" and requirement.pin for requirement in stated):
            return []
        same_night = (version.public for version in versions_of("torch") if version.dev == night)
        return [Requirement("torch", SpecifierSet(f"=={next(same_night, f'0.dev{night}')}"))]

    def undeclared_imports(self, candidate: Candidate) -> Sequence[str]:
        if not self._carry_undeclared:
            return []
        return packages().undeclared_needs(candidate.name, candidate.version.base_version)
