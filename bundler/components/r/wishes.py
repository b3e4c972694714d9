"""The words of an R request: packages by name, perhaps with a version, and packages as files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bundler.components.r import by_hand
from bundler.components.r.cran import Offer
from bundler.components.r.description import Dependency
from bundler.errors import UsageError
from bundler.target.model import Target

_TARBALL = re.compile(r".*\.(tar\.gz|tgz|tar|zip)", re.IGNORECASE)


@dataclass(frozen=True)
class Wishes:
    packages: list[Dependency] = field(default_factory=list)
    files: list[Offer] = field(default_factory=list)  # each is among the packages too, pinned to its version

    @property
    def on_torch(self) -> list[Dependency]:
        return [wish for wish in self.packages if wish.name == "torch"]

    @property
    def torch_pin(self) -> str | None:
        return next((wish.pin for wish in self.on_torch if wish.pin), None)

    def allow_release(self, release: str) -> bool:
        return all(wish.allows(release) for wish in self.on_torch)


def read_wishes(words: Iterable[str], target: Target) -> Wishes:
    wishes = Wishes()
    for word in words:
        path = Path(word).expanduser()
        if _TARBALL.fullmatch(word) and path.is_file():
            offer = by_hand.offer_of_file(path, target)
            wishes.files.append(offer)
            wishes.packages.append(Dependency(offer.description.name, "==", offer.description.version))
        elif dependency := Dependency.parse(re.sub(r"(?<=[\w.])(@|=)(?=[0-9])", "==", word)):
            wishes.packages.append(dependency)
        else:
            raise _not_a_package(word, path)
    return wishes


def _not_a_package(word: str, path: Path) -> UsageError:
    if path.is_dir():
        return UsageError(f"{word} is a folder", hint=f"run `R CMD build {word}`, and name the tarball that it makes")
    if "://" in word:
        return UsageError(f"{word} is an address", hint="download the tarball, and name the file")
    if _TARBALL.fullmatch(word):
        return UsageError(f"{word} does not exist", hint="check the path")
    return UsageError(f"{word!r} is not an R package", hint="write it like luz, torch==0.13.0 or ./mine_1.0.tar.gz")
