"""Checks every file of a bundle, and reports all that is wrong in one run."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Sequence

from bundler.errors import IntegrityError
from bundler.events import SILENT, Advance, Listener, ignore_progress
from bundler.format.bundle import Bundle
from bundler.format.integrity import resend, signature
from bundler.format.integrity.problems import DamageError, Problem, size_problem
from bundler.format.manifest import INSTALLER, MANIFEST, SUMS, PlannedFile
from bundler.format.pack.files import LIST_SUFFIX, PackFiles
from bundler.format.pack.volumes import Tap
from bundler.system import disk, threads


@dataclass(frozen=True)
class Verdict:
    problems: tuple[Problem, ...]
    files: int
    size: int
    signer: str | None = None
    resend_code: str | None = None

    @property
    def ok(self) -> bool:
        return not any(problem.harmful for problem in self.problems)

    @property
    def hint(self) -> str:
        return resend.hint(self.resend_code) if self.resend_code else "copy those files again"


def expected_files(bundle: Bundle) -> list[PlannedFile]:
    """Each file that the checksum list should cover, with the size and hash that it should have, where known."""
    manifest = bundle.manifest
    small = [PlannedFile(path, None, bundle.sums.get(path)) for path in (MANIFEST, *manifest.generated)]
    return small + manifest.carried


def presence_problem(bundle: Bundle, file: PlannedFile) -> Problem | None:
    """What can be told about a file without reading it."""
    found = bundle.locate(file.path, file.size, file.sha256)
    if not found:
        return Problem(file.path, "missing")
    medium, name = found
    if medium is bundle.medium and name != file.path:
        return Problem(file.path, "renamed", f"found as {name}")
    return size_problem(file.path, medium.size(name) or 0, file.size)


def damage(bundle: Bundle, problems: list[Problem]) -> DamageError:
    code = resend.encode(bundle.manifest, (problem.path for problem in problems if problem.harmful))
    return DamageError("the bundle is not whole", problems, resend.hint(code))


def _check(bundle: Bundle, file: PlannedFile, advance: Advance) -> Problem | None:
    try:
        if problem := presence_problem(bundle, file):
            return problem
        with bundle.open(file) as source:
            actual = disk.digest(source, advance=advance)[0]
    except IntegrityError as error:
        return Problem(file.path, "altered", " ".join(error.why))
    except OSError as error:
        return Problem(file.path, "unreadable", str(error.strerror))
    return Problem(file.path, "altered", "its SHA-256 differs") if file.sha256 and actual != file.sha256 else None


def require_files(bundle: Bundle, files: Sequence[PlannedFile]) -> None:
    problems = [problem for file in files if (problem := _check(bundle, file, ignore_progress)) and problem.harmful]
    if problems:
        raise damage(bundle, problems)


def _installer_problems(bundle: Bundle, files: PackFiles) -> list[Problem]:
    """The outer list may be unsigned, or forged. The signed one inside knows the installer too."""
    path = files.find(f"{files.name[: -len('zip')]}{INSTALLER}") or files.find(INSTALLER)
    if bundle.trust and path and INSTALLER in bundle.sums and disk.sha256_of(path) != bundle.sums[INSTALLER]:
        return [Problem(path.name, "altered", "it is not the installer that was signed")]
    return []


def _list_problems(bundle: Bundle, files: list[PlannedFile]) -> list[Problem]:
    if not bundle.sums_bytes:
        return [Problem(SUMS, "missing")]
    if bundle.sums_fault:
        return [Problem(SUMS, "altered", bundle.sums_fault.why[0])]
    if bundle.sums.get(MANIFEST, bundle.manifest_sha256) != bundle.manifest_sha256:
        return []  # the manifest is what changed, and is reported as such
    differing = [file.path for file in files if not file.sha256 or bundle.sums.get(file.path) != file.sha256]
    return [Problem(SUMS, "altered", f"it disagrees with the manifest about {differing[0]}")] if differing else []


def _signature_problems(name: str, data: bytes | None, signed: bytes | None) -> list[Problem]:
    """Whoever made it, a signature that does not match would be refused later, by `--trust`."""
    if signed is not None:
        with suppress(signature.UnsupportedError, OSError):  # the second for a full temporary folder
            if not signature.matches(data or b"", signed):
                return [Problem(name, "altered", f"it does not match {name}.sig")]
    return []


def verify(bundle: Bundle, listener: Listener = SILENT) -> Verdict:
    """Read everything once. Who signed it is checked when the bundle is opened with ``trust``."""
    files, pack = expected_files(bundle), bundle.pack
    stop = threads.Stop()
    if pack and pack.files.listed:
        places = {name: place for place, name in enumerate(pack.names())}
        files.sort(key=lambda file: places.get(file.path, 0))
        tap = pack.volumes.tap = Tap(pack.volumes.paths)
    else:
        files.sort(key=lambda file: -(file.size or 0))
        tap = None
    with listener.progress("Verifying", bundle.manifest.carried_size) as advance:
        checked = threads.run_all(
            lambda file: _check(bundle, file, stop.guarding(advance)), files, 1 if tap else threads.cores(), stop
        )
    of_list = _list_problems(bundle, files) or _signature_problems(SUMS, bundle.sums_bytes, bundle.signature)
    problems = sorted([*filter(None, checked), *of_list], key=lambda problem: problem.path)
    if bundle.manifest.id != bundle.manifest.identity() and MANIFEST not in (problem.path for problem in problems):
        problems.append(Problem(MANIFEST, "altered", "it does not match its own id"))
    lost = [problem.path for problem in problems if problem.harmful]
    renamed = {problem.detail for problem in problems if problem.kind == "renamed"}
    problems += [Problem(name, "litter") for name in bundle.strays if f"found as {name}" not in renamed]
    if pack:
        pack.volumes.tap = None
        problems += pack.files.remarks + pack.files.check_companions()
        problems += pack.files.check(tap.finish()) if tap else []
        signed = pack.files.find(f"{pack.files.name}{LIST_SUFFIX}.sig")
        if signed and (pack.files.list_bytes or bundle.trust):
            problems += _signature_problems(pack.files.name + LIST_SUFFIX, pack.files.list_bytes, signed.read_bytes())
        problems += _installer_problems(bundle, pack.files)
    code = resend.encode(bundle.manifest, lost) if lost else None
    return Verdict(tuple(problems), len(files), bundle.manifest.carried_size, bundle.signer, code)


def require_whole(bundle: Bundle, listener: Listener = SILENT) -> None:
    verdict = verify(bundle, listener)
    if not verdict.ok:
        raise DamageError("the bundle is not whole", [each for each in verdict.problems if each.harmful], verdict.hint)
