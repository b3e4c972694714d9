"""Finds a pack's volumes in the folders given, and checks them against the checksum list beside them."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import Sequence

from bundler.archive.members import ZIP_ERRORS
from bundler.archive.names import is_litter
from bundler.errors import IntegrityError, UsageError
from bundler.format.integrity.problems import DamageError, FileProblem, size_problem
from bundler.format.integrity.sums import read_sums
from bundler.format.pack.naming import LIST_SUFFIX, SIGNED_LIST_SUFFIX, is_pack_name, split_name, volume_names
from bundler.format.pack.volumes import Volumes
from bundler.system import disk, limits, text

HOW_TO_NAME = "name the bundle's folder, its zip or a volume"
_COPY_AGAIN = "copy those files again; if the volumes lie in several folders, name each of the others with --also"


class PackFiles:
    """Finds the files of the pack that *path* belongs to. Raises if a volume is plainly missing or short."""

    def __init__(self, path: Path, also: Sequence[Path] = ()) -> None:
        self._folders = [path.parent, *also]
        self._hashes: dict[Path, str] = {}
        self.remarks: list[FileProblem] = []  # what was noticed on the way, for `verify` to report
        self.name, names_a_volume = _pack_named_by(path)
        self.list_name = self.name + LIST_SUFFIX
        self.list_bytes = b""
        self.listed = self._read_list()

        self.names = [name for name in sorted(self.listed) if split_name(name)[0] == self.name]
        if not names_a_volume and path.is_file() and self.name not in self.names:
            # The volumes were joined by hand, so the list does not describe this file.
            self.names = [self.name]
            self.listed = {}
        elif self.names:
            left_over = [name for name in self._present_names() if name not in self.names]
            self.remarks += [FileProblem(name, "left-over", "not part of this pack") for name in left_over]
        else:
            self.names = self._numbered_names()
        if not self.names:
            raise UsageError(f"{path} does not exist", hint=HOW_TO_NAME)

        found = {name: self._find_volume(name) for name in self.names}
        self._volumes = {name: volume for name, volume in found.items() if volume}
        self.paths = list(self._volumes.values())
        self._refuse_if_incomplete()

    def find(self, name: str) -> Path | None:
        """The later folders come first: they hold what was sent again."""
        for folder in reversed(self._folders):
            if (folder / name).is_file():
                return folder / name
        return None

    def list_signature(self) -> bytes | None:
        path = self.find(self.name + SIGNED_LIST_SUFFIX)
        return _read_small(path) if path else None

    def _read_list(self) -> dict[str, str]:
        path = self.find(self.list_name)
        if not path:
            return {}
        self.list_bytes = _read_small(path)
        try:
            return read_sums(self.list_bytes, self.list_name)
        except IntegrityError as error:
            self.remarks.append(FileProblem(self.list_name, "altered", error.why[0]))
            return {}

    def _files(self) -> list[Path]:
        entries = chain.from_iterable(folder.iterdir() for folder in self._folders if folder.is_dir())
        return [path for path in entries if path.is_file()]

    def _present_names(self) -> list[str]:
        return sorted({path.name for path in self._files() if split_name(path.name)[0] == self.name})

    def _numbered_names(self) -> list[str]:
        """The volumes that there must be, going by the highest number that is present."""
        highest = max((split_name(name)[1] or 0 for name in self._present_names()), default=0)
        return volume_names(self.name, highest)

    def _sha256_of(self, path: Path) -> str:
        """Remembered, since a volume takes minutes to read from a stick."""
        if path not in self._hashes:
            self._hashes[path] = disk.sha256_of(path)
        return self._hashes[path]

    def _find_volume(self, name: str) -> Path | None:
        """By its name, or else by its hash, since scanners rename what they have seen."""
        by_name = self.find(name)
        if by_name or name not in self.listed:
            return by_name
        for path in self._files():
            if path.name in self.listed or is_litter(path.name):
                continue
            if self._sha256_of(path) == self.listed[name]:
                self.remarks.append(FileProblem(name, "renamed", f"found as {path.name}"))
                return path
        return None

    def _refuse_if_incomplete(self) -> None:
        """Sizes cost nothing to learn, so the volumes are hashed only if those look wrong."""
        missing = [FileProblem(name, "missing") for name in self.names if name not in self._volumes]
        if not missing and _sizes_agree([path.stat().st_size for path in self.paths]):
            return
        if problems := missing + self._volume_problems():
            raise self.damage(problems)

    def volume_hashes(self) -> dict[str, str]:
        return {name: self._sha256_of(path) for name, path in self._volumes.items()}

    def learn_hashes(self, hashes: Sequence[str]) -> None:
        """Remember the volumes' hashes, which the caller computed while it read them."""
        self._hashes.update(zip(self.paths, hashes))

    def check(self, *, has_end: bool = True) -> list[FileProblem]:
        """Name each volume that differs from the checksum list. *has_end* is whether the zip's last record was seen."""
        problems = self._volume_problems()
        if has_end or any(problem.kind == "swapped" for problem in problems):
            return problems
        last = self.names[-1]
        earlier_problems = [problem for problem in problems if problem.path != last]
        if self.listed and earlier_problems == problems:
            return problems
        other_cause = "" if self.listed else ", or a later volume is missing"
        return [*earlier_problems, FileProblem(last, "short", f"the end of the zip is not in it{other_cause}")]

    def _volume_problems(self) -> list[FileProblem]:
        last = self.names[-1]
        sizes = {name: path.stat().st_size for name, path in self._volumes.items()}
        true_names = self._true_names()
        sound_sizes = [sizes[name] for name in sizes if name != last and true_names.get(name) == name]
        full_size = max(sound_sizes or sizes.values(), default=0)

        problems = []
        for name, size in sizes.items():
            if true_names.get(name) == name:
                continue
            if name in true_names:
                problems.append(FileProblem(name, "swapped", f"it holds what should be in {true_names[name]}"))
            elif name != last and (wrong_size := size_problem(name, size, full_size)):
                problems.append(wrong_size)
            elif self.listed:
                problems.append(FileProblem(name, "altered", "damaged, or from another pack"))
        return problems

    def _true_names(self) -> dict[str, str]:
        """What the list calls each volume whose hash it knows, by the name that the volume has now."""
        if not self.listed:
            return {}
        names_by_hash = {sha256: name for name, sha256 in self.listed.items()}
        true_names = {}
        for name, path in self._volumes.items():
            sha256 = self._sha256_of(path)
            if sha256 == self.listed[name]:  # first, as two volumes may be alike
                true_names[name] = name
            elif sha256 in names_by_hash:
                true_names[name] = names_by_hash[sha256]
        return true_names

    def check_companions(self) -> list[FileProblem]:
        """Check the installer, the read-me and whatever else lies beside the volumes."""
        problems = []
        for name in sorted(self.listed.keys() - set(self.names)):
            path = self.find(name)
            if not path:
                problems.append(FileProblem(name, "missing"))
            elif disk.sha256_of(path) != self.listed[name]:
                problems.append(FileProblem(name, "altered"))
        return problems

    def are_only_misnamed(self, problems: Sequence[FileProblem]) -> bool:
        """Whether every volume is here and sound, and some merely have one another's names."""
        is_swap = bool(problems) and all(problem.kind == "swapped" for problem in problems)
        return is_swap and sorted(self._true_names().values()) == self.names

    def misnamed_hint(self) -> str:
        renames = [f"{name} to {true_name}" for name, true_name in self._true_names().items() if name != true_name]
        return f"nothing is lost: rename {text.listing(renames)}, by way of a spare name"

    def is_list_of_another_pack(self) -> bool:
        """For volumes that hold a whole bundle. Two packs differ at both ends, where the manifest and directory lie."""
        return bool(self.listed) and self._true_names().keys().isdisjoint({self.names[0], self.names[-1]})

    def stale_list(self) -> FileProblem:
        return FileProblem(self.list_name, "stale", "the pack is whole, but is not the one that this list describes")

    def stale_list_hint(self) -> str:
        """Which of the two is the older cannot be told from here."""
        return (
            f"one of the two is left from another pack of this name. Move {self.list_name} away, and `show` says which "
            "bundle this is; if it is the one that you expect, nothing needs to be sent again"
        )

    def _holds_a_pack_of_other_volumes(self) -> bool:
        """Whether the files here make up a zip from end to end, though they are not the ones that the list names."""
        names = self._numbered_names() or [self.name]
        paths = list(filter(None, map(self.find, names)))
        if not self.listed or names == self.names or len(paths) < len(names):
            return False
        if self._sha256_of(paths[0]) in self.listed.values():
            return False
        try:
            directory = Volumes(paths).directory()
        except ZIP_ERRORS:
            return False
        return bool(directory) and min(info.header_offset for info in directory) == 0

    def damage(self, problems: Sequence[FileProblem]) -> DamageError:
        if self.are_only_misnamed(problems):
            return DamageError(f"the volumes of {self.name} are in the wrong order", problems, self.misnamed_hint())
        if self._holds_a_pack_of_other_volumes():
            what = f"{self.list_name} does not belong to these volumes"
            return DamageError(what, [self.stale_list()], self.stale_list_hint())
        return DamageError(f"the pack {self.name} is not whole", problems, _COPY_AGAIN)


def _pack_named_by(path: Path) -> tuple[str, bool]:
    """The pack's name, and whether *path* is anything other than the plain NAME.zip."""
    # A scanner may have added to a volume's name, and the checksum list will do for naming the pack too.
    for listing in path.parent.glob(f"*{LIST_SUFFIX}"):
        if is_pack_name(listing.stem) and path.name.startswith(f"{listing.stem}."):
            return listing.stem, True
    name, number = split_name(path.name)
    return name, number is not None


def _sizes_agree(sizes: Sequence[int]) -> bool:
    """Every volume is of one size, but for the last, which may be smaller."""
    return len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0]


def _read_small(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.MANIFEST_BYTES)
