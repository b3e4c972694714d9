"""FileSource: reads, copies and unpacks the files of the bundle that is being installed, and of its bases."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Callable, Iterable, Mapping, Sequence, TypeVar

from bundler.archive import unpacker
from bundler.archive.members import Member, top_folder
from bundler.errors import IntegrityError
from bundler.events import Advance, Listener, Note
from bundler.format.bundle import Bundle, Folder
from bundler.format.integrity.verify import damage, presence_problem, require_files
from bundler.format.manifest import Environment, File, Job, Package
from bundler.format.recorded_request import RecordedRequest
from bundler.format.writer import Content
from bundler.install.options import MOST_LISTED, Change, probe_advice
from bundler.install.receipt import ReceiptEntry, written
from bundler.install.stamps import Stamp
from bundler.system import disk, text, threads

T = TypeVar("T")
_SMALL_BYTES = 40 * 10**6
_STATES = {
    "install": "it is missing",
    "replace": "there is a {} that did not come from it",
    "repair": "some of its files are changed or gone",
}


@dataclass(frozen=True)
class UnpackedTree:
    """The content of an archive, without the one folder that held it all."""

    folder: Path
    stamps: dict[str, Stamp]


def _workers() -> int:
    return threads.cores() + 1


class FileSource:
    """Every byte that it hands out has been checked against the manifest."""

    def __init__(self, bundle: Bundle, bases: Sequence[Bundle], listener: Listener, loose: Mapping[str, Path]) -> None:
        """*loose* are files on this machine, by their SHA-256, which can stand in for those that an update lacks."""
        self._bundle = bundle
        self._loose = loose
        self._bases = bases
        self._listener = listener
        self._oversized: set[Package] = set()  # more than one thread's share, so it would finish alone

    def file(self, package: Package) -> File:
        return self._bundle.manifest.by_path[package.file]

    def digest(self, package: Package) -> str:
        """What a receipt knows the package's content by: its file's SHA-256, or one that covers all its files."""
        return self._bundle.manifest.digest_of(package) or ""

    @property
    def added(self) -> list[File]:
        """The files that belong to no environment."""
        return self._bundle.manifest.added

    @property
    def bundle_id(self) -> str:
        return self._bundle.manifest.id

    @property
    def request(self) -> RecordedRequest:
        return self._bundle.manifest.recorded_request

    def rehearsed_job(self, environment: Environment) -> Job | None:
        for record in self._bundle.manifest.rehearsals_of(environment):
            script = self._bundle.manifest.by_path.get(record.script or "")
            if record.job or not script:
                return record.job
            # Format 2 records only the script, which started among the single added files.
            return Job(script=script.name, files={file.name: file.path for file in self.added})
        return None

    def has(self, package: Package) -> bool:
        """Whether the bundle or a given base carries the package's file. An update leaves most to its base."""
        file = self.file(package)
        return self._carrier(file) is not None or file.sha256 in self._loose

    def entry(self, package: Package, root: Path, folder: Path, stamps: Mapping[str, Stamp]) -> ReceiptEntry:
        """What the receipt of *root* is to say of a package whose files, named by *stamps*, go below *folder*."""
        return ReceiptEntry(
            version=package.version,
            sha256=self.digest(package),
            bundle=self._bundle.manifest.id,
            folder=folder.relative_to(root).as_posix(),
            files=written(stamps),
        )

    def _carrier(self, file: File) -> tuple[Bundle, File] | None:
        if file.carried:
            return self._bundle, file
        for base in self._bases:
            for base_file in base.manifest.carried:
                if base_file.sha256 == file.sha256:
                    return base, base_file
        return None

    def _required_carrier(self, package: Package) -> tuple[Bundle, File]:
        carrier = self._carrier(self.file(package))
        assert carrier, "the driver has called `require`"
        return carrier

    def _needs_base(self, lacking: Sequence[Package], changes: Sequence[Change]) -> IntegrityError:
        reasons = []
        for package in lacking:
            reason = f"{package.name} {package.version} is left to that base"
            for change in changes:
                if change.name == package.name and change.action in _STATES:
                    reason += f", and here {_STATES[change.action].format(change.previous)}"
            reasons.append(reason)
        return IntegrityError(
            f"this is an update to {self._bundle.manifest.base_label}, which is not installed here, or not whole",
            *text.some_lines(list(dict.fromkeys(reasons)), MOST_LISTED),
            hint="add --base with the path of that bundle, and again for each one that it builds on; "
            f"or {probe_advice(None)}",
        )

    def require(self, packages: Sequence[Package], changes: Sequence[Change] = ()) -> None:
        """Refuse, listing them all, if files that are needed are absent or have the wrong size."""
        if lacking := [package for package in packages if not self.has(package)]:
            raise self._needs_base(lacking, changes)
        carriers = list(filter(None, (self._carrier(self.file(package)) for package in packages)))
        for bundle in (self._bundle, *self._bases):
            files = [file for carrier, file in carriers if carrier is bundle]
            problems = list(filter(None, (presence_problem(bundle, file) for file in files)))
            if any(problem.harmful for problem in problems):
                with bundle.naming_volumes():
                    raise damage(bundle, problems)
            for problem in problems:
                self._listener.note(Note("renamed", str(problem)))

    def require_sound(self, files: Sequence[File]) -> None:
        """Read through files that this bundle carries, and refuse if any is damaged."""
        with self._bundle.naming_volumes():
            require_files(self._bundle, files)

    def path_of(self, file: File) -> Path | None:
        """Where a file that this bundle carries lies, unless that is inside a pack."""
        medium, name = self._bundle.locate(file) or (None, "")
        return medium.root / name if isinstance(medium, Folder) else None

    def space_for(self, packages: Iterable[Package]) -> int:
        """Room for the unpacked files and, from a pack that cannot be read in place, the archives being opened."""
        files = [self.file(package) for package in packages]
        space = sum(file.unpacked_size or file.size for file in files)
        if any(bundle.pack and bundle.pack.decodes for bundle in (self._bundle, *self._bases)):
            sizes = sorted(file.size for file in files if file.unpacked_size)
            space += sum(sizes[-_workers() :])
        return space

    def in_parallel(self, packages: Sequence[Package], work: Callable[[Package, Advance], T]) -> dict[Package, T]:
        """Run *work* on the packages, showing progress.

        The largest start first, one to a core. Small packages come next, on one thread more: they are mostly small
        files, which hold the GIL, so they overlap well with inflating and badly with each other.
        """
        if not packages:
            return {}
        sizes = {package: self.file(package).size for package in packages}
        total = sum(sizes.values())
        largest_first = sorted(packages, key=lambda package: -sizes[package])
        first, rest = largest_first[: threads.cores()], largest_first[threads.cores() :]
        ordered = first + sorted(rest, key=lambda package: sizes[package] >= _SMALL_BYTES)
        self._oversized = {package for package in packages if sizes[package] > total / _workers()}

        stop = threads.Stop()
        with self._listener.progress("Installing", total) as advance:
            guarded = stop.guarding(advance)

            def work_on(package: Package) -> T:
                with self._listener.working_on(package.name):
                    return work(package, guarded)

            results = threads.run_all(work_on, ordered, _workers(), stop)
        return dict(zip(ordered, results))

    def copy(self, package: Package, folder: Path, advance: Advance) -> Path:
        """Copy the package's file into the scratch *folder*."""
        carrier = self._carrier(self.file(package))
        bundle, file = carrier or (self._bundle, self.file(package))
        if carrier:
            content = Content(file.path, file.size, file.sha256, lambda: bundle.open(file))
        else:
            loose = self._loose[file.sha256]
            content = Content(str(loose), file.size, file.sha256, lambda: loose.open("rb"))
        path = folder / self.file(package).name
        with bundle.naming_volumes(), path.open("wb") as copy:
            content.copy_to(copy.write, advance)
        return path

    def unpack(
        self,
        package: Package,
        folder: Path,
        advance: Advance,
        *,
        links: bool,
        shortcut: unpacker.Shortcut | None = None,
    ) -> list[Member]:
        """Unpack the package's zip into the empty scratch *folder*."""
        bundle, file = self._required_carrier(package)
        unpack = partial(unpacker.unpack, links=links, spread=package in self._oversized, shortcut=shortcut)
        with bundle.naming_volumes(), bundle.open(file) as source:
            if source.seekable():
                advance = _reusing_memory(source, advance)
                return unpack(source, file.path, file.size, file.sha256, folder, advance=advance)
            # Decryption only runs forwards, and a zip's directory is at its end.
            spool = folder.with_suffix(".zip")
            try:
                with spool.open("w+b") as copy:
                    while copy.tell() < file.size and (chunk := source.read(disk.CHUNK)):
                        advance(copy.write(chunk))
                    return unpack(copy, file.path, file.size, file.sha256, folder)
            finally:
                spool.unlink(missing_ok=True)

    def unpack_trees(self, packages: Sequence[Package], scratch: Callable[[], Path]) -> dict[Package, UnpackedTree]:
        """Unpack archives that are installed as they are, such as libtorch, each into a new folder from *scratch*."""

        def unpack_tree(package: Package, advance: Advance) -> UnpackedTree:
            folder = scratch()
            members = self.unpack(package, folder, advance, links=True)
            top = top_folder(members)
            stamps = {member.name[len(top) :]: Stamp(member.size, crc=member.crc) for member in members}
            return UnpackedTree(folder / top, stamps)

        return self.in_parallel(packages, unpack_tree)


def _reusing_memory(source: IO[bytes], advance: Advance) -> Advance:
    """Free the archive's cached pages for the files being written: in a VM, untouched memory is slow to get."""
    if not isinstance(source, io.FileIO):
        return advance

    def advanced(count: int) -> None:
        disk.let_go(source, count)
        advance(count)

    return advanced
