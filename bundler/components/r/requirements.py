"""Parses the requirements of an R request: names, perhaps with a version, and paths of tarballs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bundler.components.r import local
from bundler.components.r.cran import RCandidate
from bundler.components.r.description import Dependency
from bundler.errors import UsageError
from bundler.target.model import Target

_TARBALL = re.compile(r".*\.(tar\.gz|tgz|tar|zip)", re.IGNORECASE)


@dataclass(frozen=True)
class RRequirements:
    packages: list[Dependency] = field(default_factory=list)
    files: list[RCandidate] = field(default_factory=list)  # each is among the packages too, pinned to its version

    @property
    def on_torch(self) -> list[Dependency]:
        return [requirement for requirement in self.packages if requirement.name == "torch"]

    @property
    def torch_pin(self) -> str | None:
        return next((requirement.pin for requirement in self.on_torch if requirement.pin), None)

    def allow_release(self, release: str) -> bool:
        return all(requirement.allows(release) for requirement in self.on_torch)


def read_requirements(words: Iterable[str], target: Target) -> RRequirements:
    requirements = RRequirements()
    for word in words:
        path = Path(word).expanduser()
        if _TARBALL.fullmatch(word) and path.is_file():
            candidate = local.candidate_from_file(path, target)
            requirements.files.append(candidate)
            requirements.packages.append(Dependency(candidate.description.name, "==", candidate.description.version))
        elif dependency := Dependency.parse(re.sub(r"(?<=[\w.])(@|=)(?=[0-9])", "==", word)):
            requirements.packages.append(dependency)
        else:
            raise _not_a_package(word, path)
    return requirements


def _not_a_package(word: str, path: Path) -> UsageError:
    if path.is_dir():
        return UsageError(f"{word} is a folder", hint=f"run `R CMD build {word}`, and name the tarball that it makes")
    if "://" in word:
        return UsageError(f"{word} is an address", hint="download the tarball, and name the file")
    if _TARBALL.fullmatch(word):
        return UsageError(f"{word} does not exist", hint="check the path")
    return UsageError(f"{word!r} is not an R package", hint="write it like luz, torch==0.13.0 or ./mine_1.0.tar.gz")
