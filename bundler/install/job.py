"""What an install is asked to do, what it did, and the files that it draws on."""

from __future__ import annotations

import io
import os
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Callable, ContextManager, Iterable, Sequence, TypeVar

from bundler.archive import unpacker
from bundler.archive.members import Member
from bundler.errors import IntegrityError, MisfitError, UsageError
from bundler.events import Advance, Listener, Note
from bundler.format.bundle import Bundle
from bundler.format.integrity.verify import damage, presence_problem
from bundler.format.manifest import File, Package
from bundler.format.writer import Content
from bundler.install.receipt import Entry
from bundler.system import disk, threads
from bundler.system.transaction import Transaction

T = TypeVar("T")
_SMALL = 40 * 10**6


def _workers() -> int:
    return threads.cores() + 1


@dataclass(frozen=True)
class InstallOptions:
    venv: Path | None = None
    interpreter: str | None = None  # a Python; for an R bundle, an Rscript
    prefix: Path | None = None
    r_library: Path | None = None
    backend: str | None = None  # or the name of an environment
    bases: Sequence[Bundle] = ()
    compile: bool = False
    check: bool = True
    force: bool = False
    reinstall: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Change:
    name: str
    action: str  # install, replace, repair, remove or keep
    version: str | None = None
    previous: str | None = None


@dataclass(frozen=True)
class Step:
    """One part of the check."""

    name: str
    status: str  # ok, remark, warning or failed
    detail: str = ""


@dataclass
class Outcome:
    environment: str
    destination: Path
    changes: list[Change] = field(default_factory=list)
    check: list[Step] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    created: bool = False

    @property
    def changed(self) -> bool:
        return self.created or any(change.action != "keep" for change in self.changes)

    @property
    def ok(self) -> bool:
        return all(step.status != "failed" for step in self.check)


def _reusing_memory(source: IO[bytes], folder: Path, advance: Advance) -> Advance:
    """Free the archive's cached pages for the files being written: in a VM, untouched memory is slow to get.

    What lies on another disk stays cached, since that may be a stick and a second install may follow.
    """
    if not (isinstance(source, io.FileIO) and os.fstat(source.fileno()).st_dev == folder.stat().st_dev):
        return advance

    def advanced(count: int) -> None:
        disk.let_go(source, count)
        advance(count)

    return advanced


class Job:
    """One install of one bundle."""

    def __init__(self, bundle: Bundle, options: InstallOptions, listener: Listener) -> None:
        self.bundle, self.options, self.listener = bundle, options, listener
        self.gpu_in_doubt = False
        self._outlasting: set[Package] = set()  # more than one thread's share, so it would finish alone

    def file(self, package: Package) -> File:
        return self.bundle.manifest.by_path[package.file]

    def changing(self, root: Path, *others: Path) -> ContextManager[Transaction | None]:
        """A transaction on these folders, or none in a dry run."""
        if self.options.dry_run:
            return nullcontext()
        return Transaction(root, *others, durable=False, listener=self.listener)

    def tell(self, subject: str, text: str) -> None:
        self.listener.note(Note(subject, text))

    def warn(self, subject: str, text: str) -> None:
        self.listener.note(Note(subject, text, warning=True))

    def refuse_unless_forced(self, error: MisfitError) -> None:
        if not self.options.force:
            raise error
        self.warn("force", f"going on because of --force, although {'; '.join(error.why) or error.what}")

    def require_outside_bundle(self, destination: Path, flag: str) -> Path:
        destination = destination.resolve()
        if not self.bundle.pack and self.bundle.location.resolve() in (destination, *destination.parents):
            raise UsageError(
                f"{destination} is inside the bundle, which is never written to",
                hint=f"give {flag} a folder elsewhere, such as `{flag} {Path.home() / destination.name}`",
            )
        disk.require_folder(destination)
        return destination

    def _carrier(self, file: File) -> tuple[Bundle, File] | None:
        if file.carried:
            return self.bundle, file
        carried = ((base, old) for base in self.options.bases for old in base.manifest.carried)
        return next(((base, old) for base, old in carried if old.sha256 == file.sha256), None)

    def _source(self, package: Package) -> tuple[Bundle, File]:
        carrier = self._carrier(self.file(package))
        assert carrier, "require_files comes first"
        return carrier

    def has(self, package: Package) -> bool:
        return self._carrier(self.file(package)) is not None

    def came_from(self, package: Package, entry: Entry | None, fingerprint: str | None = None) -> bool:
        """Whether the receipt shows that what is installed came from this very file, and may stay."""
        if not entry or (self.options.reinstall and self.has(package)):
            return False
        return (entry.sha256, entry.fingerprint) == (self.file(package).sha256, fingerprint)

    def require_files(self, packages: Sequence[Package]) -> None:
        """Refuse, listing them all, if files that are needed are absent or have the wrong size."""
        if lacking := [package for package in packages if not self.has(package)]:
            raise IntegrityError(
                f"this bundle is an update to bundle {(self.bundle.manifest.base or '')[:12]}, which is not installed "
                "here",
                *(f"{package.name} {package.version} is left to that base" for package in lacking[:5]),
                *([f"and {len(lacking) - 5} more"] if len(lacking) > 5 else []),
                hint="add --base with the path of that bundle, and again for each one that it builds on",
            )
        sources = [self._source(package) for package in packages]
        for bundle in (self.bundle, *self.options.bases):
            problems = [each for of, file in sources if of is bundle and (each := presence_problem(bundle, file))]
            if any(problem.harmful for problem in problems):
                with bundle.naming_volumes():
                    raise damage(bundle, problems)
            for problem in problems:
                self.tell("renamed", str(problem))

    def space_for(self, packages: Iterable[Package]) -> int:
        """Room for the unpacked files and, from a pack that cannot be read in place, the archives being opened."""
        files = [self.file(package) for package in packages]
        spooled = sorted(file.size or 0 for file in files)[-_workers() :]
        in_order = any(bundle.pack and bundle.pack.decodes for bundle in (self.bundle, *self.options.bases))
        return sum(file.unpacked_size or file.size or 0 for file in files) + (sum(spooled) if in_order else 0)

    def each(self, packages: Sequence[Package], work: Callable[[Package, Advance], T]) -> dict[Package, T]:
        """Run *work* on the packages in parallel.

        The largest start first, one to a core. Small packages come next, on one thread more: they are mostly small
        files, which hold the GIL, so they overlap well with inflating and badly with each other.
        """
        sizes = {package: self.file(package).size or 0 for package in packages}
        cores, total = threads.cores(), sum(sizes.values())
        ordered = sorted(packages, key=lambda package: -sizes[package])
        ordered[cores:] = sorted(ordered[cores:], key=lambda package: sizes[package] >= _SMALL)
        self._outlasting = {package for package in packages if sizes[package] > total / _workers()}
        stop = threads.Stop()
        with self.listener.progress("Installing", total) as advance:
            guarded = stop.guarding(advance)
            results = threads.run_all(lambda package: work(package, guarded), ordered, _workers(), stop)
        return dict(zip(ordered, results))

    def copy(self, package: Package, folder: Path, advance: Advance) -> Path:
        """Put a verified copy of the package's file in *folder*."""
        bundle, file = self._source(package)
        content = Content(file.path, file.size or 0, file.sha256 or "", lambda: bundle.open(file))
        with bundle.naming_volumes(), (folder / file.name).open("wb") as copy:
            content.copy_to(copy.write, advance)
        return folder / file.name

    def unpack(self, package: Package, folder: Path, advance: Advance) -> list[Member]:
        """Unpack the package's archive into the empty staging *folder*, verifying it on the way."""
        bundle, file = self._source(package)
        size = file.size or 0
        unpack = partial(unpacker.unpack, links=package.role != "wheel", spread=package in self._outlasting)
        with bundle.naming_volumes(), bundle.open(file) as source:
            if source.seekable():
                advance = _reusing_memory(source, folder, advance)
                return unpack(source, file.path, size, file.sha256 or "", folder, advance=advance)
            # Decryption only runs forwards, and a zip's directory is at its end.
            spool = folder.with_suffix(".zip")
            try:
                with spool.open("w+b") as copy:
                    while copy.tell() < size and (chunk := source.read(disk.CHUNK)):
                        advance(copy.write(chunk))
                    return unpack(copy, file.path, size, file.sha256 or "", folder)
            finally:
                spool.unlink(missing_ok=True)
