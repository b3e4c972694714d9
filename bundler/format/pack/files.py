"""The outside of a pack: its volumes, wherever they lie, and the checksum list beside them."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from bundler.archive.names import is_litter
from bundler.errors import IntegrityError, UsageError
from bundler.format.integrity.problems import DamageError, Problem, size_problem
from bundler.format.integrity.sums import read_sums
from bundler.format.pack.volumes import split_name, volume_name
from bundler.system import disk, limits

LIST_SUFFIX = ".sha256"
_HINT = "copy those files again; if the volumes lie in several folders, name each of the others with --also"


class PackFiles:
    """Finds the files of the pack that *path* belongs to. Raises if a volume is plainly missing or short."""

    def __init__(self, path: Path, also: Sequence[Path] = ()) -> None:
        # A scanner may have added to the name, and the checksum list will do for naming the pack too.
        own = next(
            (each for each in path.parent.glob(f"*{LIST_SUFFIX}") if path.name.startswith(f"{each.stem}.")), None
        )
        self.name, number = (own.stem, 0) if own and own.stem.lower().endswith(".zip") else split_name(path.name)
        self._folders = [path.parent, *also]
        self.remarks: list[Problem] = []
        self.list_path = self.find(self.name + LIST_SUFFIX)
        self.list_bytes, self.listed = b"", {}
        if self.list_path:
            with self.list_path.open("rb") as file:
                self.list_bytes = file.read(limits.MANIFEST_BYTES)
            try:
                self.listed = read_sums(self.list_bytes, self.list_path.name)
            except IntegrityError as error:
                self.remarks.append(Problem(self.list_path.name, "altered", error.why[0]))
        present = sorted({file.name for file in self._files() if split_name(file.name)[0] == self.name})
        self.names = [name for name in sorted(self.listed) if split_name(name)[0] == self.name]
        if number is None and path.is_file() and self.name not in self.names:
            self.names, self.listed = [self.name], {}  # the volumes, joined by hand
        elif not self.names:
            last = max((split_name(name)[1] or 0 for name in present), default=0)
            if not last:
                raise UsageError(f"{path} does not exist", hint="name the bundle's folder, its zip or a volume")
            self.names = [volume_name(self.name, number) for number in range(1, last + 1)]
        else:
            left_over = sorted(set(present) - set(self.names))
            self.remarks += [Problem(name, "left-over", "not part of this pack") for name in left_over]
        found = [self._volume(name) for name in self.names]
        self.paths = [path for path in found if path]
        self._refuse_if_incomplete(found)

    def find(self, name: str) -> Path | None:
        """The later folders come first: they hold what was sent again."""
        return next((folder / name for folder in reversed(self._folders) if (folder / name).is_file()), None)

    def _files(self) -> list[Path]:
        return [file for folder in self._folders if folder.is_dir() for file in folder.iterdir() if file.is_file()]

    def _volume(self, name: str) -> Path | None:
        found = self.find(name)
        if found or name not in self.listed:
            return found
        for file in self._files():
            if file.name not in self.listed and not is_litter(file.name) and disk.sha256_of(file) == self.listed[name]:
                self.remarks.append(Problem(name, "renamed", f"found as {file.name}"))
                return file
        return None

    def _refuse_if_incomplete(self, found: Sequence[Path | None]) -> None:
        sizes = [path.stat().st_size for path in self.paths]
        if all(found) and len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0]:
            return
        problems = [Problem(name, "missing") for name, path in zip(self.names, found) if not path]
        there = {name: path for name, path in zip(self.names, found) if path}
        problems += self._compare(there, [disk.sha256_of(path) if self.listed else "" for path in self.paths])
        if problems:
            raise self.damage(problems)

    def check(self, hashes: Sequence[str] | None = None, *, has_end: bool = True) -> list[Problem]:
        """Name each volume that differs from the checksum list. *hashes* are theirs, if already known."""
        hashes = hashes or [disk.sha256_of(path) if self.listed else "" for path in self.paths]
        problems = self._compare(dict(zip(self.names, self.paths)), hashes)
        if has_end or any(problem.kind == "swapped" for problem in problems):
            return problems
        last = self.names[-1]
        if self.listed and last not in (problem.path for problem in problems):
            return problems
        detail = "the end of the zip is not in it" + ("" if self.listed else ", or a later volume is missing")
        return [problem for problem in problems if problem.path != last] + [Problem(last, "short", detail)]

    def _compare(self, volumes: dict[str, Path], hashes: Sequence[str]) -> list[Problem]:
        owners = {sha256: name for name, sha256 in self.listed.items()}
        sound = {name for name, sha256 in zip(volumes, hashes) if self.listed.get(name) == sha256}
        sizes = {name: path.stat().st_size for name, path in volumes.items()}
        full = max([sizes[name] for name in sound if name != self.names[-1]] or sizes.values(), default=0)
        problems = []
        for name, sha256 in zip(volumes, hashes):
            if name in sound:
                continue
            wrong_size = size_problem(name, sizes[name], None if name == self.names[-1] else full)
            if sha256 in owners:
                problems.append(Problem(name, "swapped", f"it holds what should be in {owners[sha256]}"))
            elif wrong_size or self.listed:
                problems.append(wrong_size or Problem(name, "altered", "damaged, or from another pack"))
        return problems

    def check_companions(self) -> list[Problem]:
        """Check the installer and read-me that lie beside the volumes."""
        problems = []
        for name in sorted(self.listed.keys() - set(self.names)):
            path = self.find(name)
            if not path:
                problems.append(Problem(name, "missing"))
            elif disk.sha256_of(path) != self.listed[name]:
                problems.append(Problem(name, "altered"))
        return problems

    def damage(self, problems: Sequence[Problem]) -> DamageError:
        return DamageError(f"the pack {self.name} is not whole", problems, _HINT)
