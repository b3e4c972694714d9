"""Checks every file of a bundle, and reports all that is wrong in one run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

from bundler.errors import IntegrityError
from bundler.events import SILENT, Advance, Listener, ignore_progress
from bundler.format.bundle import Bundle
from bundler.format.integrity import resend, signature
from bundler.format.integrity.problems import DamageError, FileProblem, size_problem
from bundler.format.manifest import MANIFEST, SUMS, PlannedFile
from bundler.format.pack.companions import RUNNABLE
from bundler.format.pack.files import PackFiles
from bundler.format.pack.naming import stem_of
from bundler.format.pack.volumes import VolumeHasher
from bundler.system import disk, text, threads


@dataclass(frozen=True)
class VerifyResult:
    problems: tuple[FileProblem, ...]
    files: int
    size: int
    signer: str | None = None
    resend_code: str | None = None
    cure: str | None = None  # where nothing needs to be sent again, what to do instead

    @property
    def ok(self) -> bool:
        return not any(problem.harmful for problem in self.problems)

    @property
    def hint(self) -> str:
        if self.resend_code:
            return resend.hint(self.resend_code)
        return self.cure or "copy those files again"

    @property
    def what(self) -> str:
        """The headline of a result that is not ok."""
        if self.cure:
            return "the pack's files do not match its checksum list"
        count = sum(problem.harmful for problem in self.problems)
        return f"the bundle is not whole: {text.plural(count, 'file')} damaged or missing"


def expected_files(bundle: Bundle) -> list[PlannedFile]:
    """Each file that the checksum list should cover, with the size and hash that it should have, where known."""
    manifest = bundle.manifest
    small = [PlannedFile(path, None, bundle.sums.get(path)) for path in (MANIFEST, *manifest.generated)]
    return small + manifest.carried


def presence_problem(bundle: Bundle, file: PlannedFile) -> FileProblem | None:
    """What can be told about a file without reading it."""
    location = bundle.locate(file)
    if not location:
        return FileProblem(file.path, "missing")
    medium, name = location
    if medium is bundle.medium and name != file.path:
        return FileProblem(file.path, "renamed", f"found as {name}")
    return size_problem(file.path, medium.size(name) or 0, file.size)


def damage(bundle: Bundle, problems: list[FileProblem]) -> DamageError:
    code = resend.encode(bundle.manifest, (problem.path for problem in problems if problem.harmful))
    return DamageError("the bundle is not whole", problems, resend.hint(code))


def _problem_of(bundle: Bundle, file: PlannedFile, advance: Advance) -> FileProblem | None:
    try:
        if problem := presence_problem(bundle, file):
            return problem
        with bundle.open(file) as source:
            actual_sha256, _ = disk.digest(source, advance=advance)
    except IntegrityError as error:
        return FileProblem(file.path, "altered", " ".join(error.why))
    if file.sha256 and actual_sha256 != file.sha256:
        return FileProblem(file.path, "altered", "its SHA-256 differs")
    return None


def require_files(bundle: Bundle, files: Sequence[PlannedFile]) -> None:
    """Raise if any is damaged. An OSError is passed on: the medium may be unplugged, and its files quite whole."""
    problems = [_problem_of(bundle, file, ignore_progress) for file in files]
    if harmful := [problem for problem in problems if problem and problem.harmful]:
        raise damage(bundle, harmful)


def _installer_problems(bundle: Bundle, files: PackFiles) -> list[FileProblem]:
    """The outer list may be unsigned, or forged. The signed one inside knows the installer too."""
    problems = []
    for name in RUNNABLE:  # a launcher has the hashes of all else that it runs
        path = files.find(f"{stem_of(files.name)}.{name}") or files.find(name)
        if bundle.trust and path and name in bundle.sums and disk.sha256_of(path) != bundle.sums[name]:
            problems.append(FileProblem(path.name, "altered", "it is not the installer that was signed"))
    return problems


def _list_problems(bundle: Bundle, files: list[PlannedFile]) -> list[FileProblem]:
    if not bundle.sums_bytes:
        return [FileProblem(SUMS, "missing")]
    if bundle.sums_fault:
        return [FileProblem(SUMS, "altered", bundle.sums_fault.why[0])]
    if bundle.sums.get(MANIFEST, bundle.manifest_sha256) != bundle.manifest_sha256:
        return []  # the manifest is what changed, and is reported as such
    differing = [file.path for file in files if not file.sha256 or bundle.sums.get(file.path) != file.sha256]
    return [FileProblem(SUMS, "altered", f"it disagrees with the manifest about {differing[0]}")] if differing else []


def _signature_problems(name: str, data: bytes | None, signed: bytes | None) -> list[FileProblem]:
    """Whoever made it, a signature that does not match would be refused later, by `--trust`."""
    if signed is not None and signature.is_mismatch(data or b"", signed):
        return [FileProblem(name, "altered", f"it does not match {name}.sig")]
    return []


def _read_files(bundle: Bundle, files: Sequence[PlannedFile], workers: int, listener: Listener) -> list[FileProblem]:
    stop = threads.Stop()
    with listener.progress("Verifying", bundle.manifest.carried_size) as advance:

        def read(file: PlannedFile) -> FileProblem | None:
            with listener.working_on(file.path):
                try:
                    return _problem_of(bundle, file, stop.guarding(advance))
                except OSError as error:
                    return FileProblem(file.path, "unreadable", str(error.strerror))

        return [problem for problem in threads.run_all(read, files, workers, stop) if problem]


def _file_problems(bundle: Bundle, files: Sequence[PlannedFile], listener: Listener) -> list[FileProblem]:
    pack = bundle.pack
    if not (pack and pack.files.listed):
        largest_first = sorted(files, key=lambda file: -(file.size or 0))
        return _read_files(bundle, largest_first, threads.cores(), listener)
    # One thread reads the files in the order in which they lie, so that the same reads can hash the volumes.
    positions = {name: position for position, name in enumerate(pack.names())}
    in_order = sorted(files, key=lambda file: positions.get(file.path, 0))
    hasher = pack.volumes.hasher = VolumeHasher(pack.volumes.paths)
    try:
        problems = _read_files(bundle, in_order, 1, listener)
    finally:
        pack.volumes.hasher = None
    pack.files.learn_hashes(hasher.finish())
    return problems


def _verify_members(bundle: Bundle, listener: Listener) -> VerifyResult:
    manifest = bundle.manifest
    files = expected_files(bundle)
    problems = _file_problems(bundle, files, listener)
    problems += _list_problems(bundle, files) or _signature_problems(SUMS, bundle.sums_bytes, bundle.signature)
    problems.sort(key=lambda problem: problem.path)
    if manifest.id != manifest.identity() and all(problem.path != MANIFEST for problem in problems):
        problems.append(FileProblem(MANIFEST, "altered", "it does not match its own id"))

    lost = [problem.path for problem in problems if problem.harmful]
    renamings = {problem.detail for problem in problems if problem.kind == "renamed"}
    problems += [FileProblem(name, "litter") for name in bundle.extra_files if f"found as {name}" not in renamings]
    return VerifyResult(
        problems=tuple(problems),
        files=len(files),
        size=manifest.carried_size,
        signer=bundle.signer,
        resend_code=resend.encode(manifest, lost) if lost else None,
    )


def _with_pack_problems(inner: VerifyResult, bundle: Bundle, outer: PackFiles) -> VerifyResult:
    """Add what is wrong with a pack's own files. Where that explains all the rest, it is all that is reported."""
    volume_problems = outer.check() if outer.listed else []
    if outer.are_only_misnamed(volume_problems):
        return replace(inner, problems=tuple(volume_problems), resend_code=None, cure=outer.misnamed_hint())
    installer_problems = _installer_problems(bundle, outer)
    if inner.ok and not installer_problems and outer.is_list_of_another_pack():
        return replace(inner, problems=(*inner.problems, outer.stale_list()), cure=outer.stale_list_hint())

    problems = [*inner.problems, *outer.remarks, *outer.check_companions(), *volume_problems]
    if outer.list_bytes or bundle.trust:
        problems += _signature_problems(outer.list_name, outer.list_bytes, outer.list_signature())
    return replace(inner, problems=(*problems, *installer_problems))


def verify(bundle: Bundle, listener: Listener = SILENT) -> VerifyResult:
    """Read everything once. Who signed it is checked when the bundle is opened with ``trust``."""
    result = _verify_members(bundle, listener)
    return _with_pack_problems(result, bundle, bundle.pack.files) if bundle.pack else result


def require_whole(bundle: Bundle, listener: Listener = SILENT) -> None:
    result = verify(bundle, listener)
    if not result.ok:
        raise DamageError(result.what, [problem for problem in result.problems if problem.harmful], result.hint)
