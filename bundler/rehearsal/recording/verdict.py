"""Says what a run of the job amounts to, given what it downloaded and what it was refused. It is pure.

No failure from here has suspects: another release of a package does not bring a download.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bundler.catalog.jobs import job_catalog
from bundler.checks.failure import Failure
from bundler.components.job_downloads import HubDownload, JobDownload, RecordedResponse
from bundler.components.wheels.adjustments import Adjustment
from bundler.events import Note
from bundler.format.manifest import Environment
from bundler.rehearsal.recording.recorder import Refusal
from bundler.rehearsal.steps import StepReport
from bundler.replay import addresses, hub
from bundler.system import text

_OF_THE_NETWORK = re.compile(r"(?i)network|download|connect|offline|HTTP ?Error|URLError|\b40[14]\b|not ?found.*http")
# As curl, git, wget and Rust's clients say it.
_NO_SUCH_HOST = re.compile(r"(?i)(could not|couldn't|unable to) resolve host.*|failed to lookup address.*")
_OTHER_PROGRAM = (
    "only requests that go through Python's HTTP clients can be recorded: download it with urllib or requests, or "
    "carry it with --add and have the job read that"
)


def of_failed_job(
    failure: Failure,
    step: StepReport,
    refusals: Sequence[Refusal],
    downloads: Sequence[JobDownload],
    *,
    may_record: bool,
) -> Failure:
    """The *failure* that its traceback shows, or else the download that it failed for want of."""
    for_want = replace(failure, suspects=(), missing_module=None)
    messages = "\n".join(f"{error.type}: {error.message}" for error in step.errors)
    if failure.fixes:
        return failure
    if lacking := [refusal for refusal in refusals if refusal.is_download]:
        return replace(for_want, hint=lacking[-1].hint, details=(*failure.details, *_reasons(lacking)))
    if cure := _known_cure(for_want, messages):
        return cure
    if _NO_SUCH_HOST.search(f"{messages}\n{step.output}"):
        return replace(for_want, hint=_OTHER_PROGRAM)
    # Code that says `local_files_only=True` asks no server, and so only its traceback names the model.
    last = step.attempts[-1] if step.attempts else None
    carried = {package.name for package in failure.environment.having("model")}
    if may_record and last and last.is_model and not last.host and last.repository not in (None, *carried):
        download = HubDownload("model", last.repository or "", last.revision or hub.DEFAULT_REVISION, None)
        return replace(for_want, fixes=(download,))
    if _OF_THE_NETWORK.search(messages):
        if absent := [each for each in downloads if isinstance(each, RecordedResponse) and each.status >= 400]:
            return replace(for_want, hint=f"the server has no {absent[-1].name}: check that address")
        if others := sorted(refusals, key=lambda refusal: not refusal.is_chatter):
            return replace(for_want, hint=others[-1].hint, details=(*failure.details, *_reasons(others[-1:])))
    return failure


def _known_cure(failure: Failure, messages: str) -> Failure | None:
    """Some libraries do not download their data when they need it, but raise an error that names it."""
    versions = {wheel.name: wheel.version for wheel in failure.environment.having("wheel")}
    for absent in job_catalog().absent_data:
        match = re.search(absent.error, messages)
        if match and absent.package in versions:
            words = {**match.groupdict(), "series": text.minor(versions[absent.package])}
            reason = f"the job loads it through {absent.package}"
            fixes = (Adjustment(absent.wheel.format(**words), reason, add=True),) if absent.wheel else ()
            return replace(failure, hint=absent.hint.format(**words), fixes=fixes)
    return None


def of_finished_job(
    environment: Environment, step: StepReport, refusals: Sequence[Refusal], downloads: Sequence[JobDownload]
) -> Failure | None:
    """None if it ran from the bundle alone, and went without nothing that it tried to download."""
    what = f"`{step.name}` goes on without a download, so its results may be wrong"
    if lacking := [refusal for refusal in refusals if refusal.is_download]:
        *others, last = _reasons(lacking)
        return Failure(environment, what, last, lacking[-1].hint, details=tuple(others))
    if match := _NO_SUCH_HOST.search(step.output):
        return Failure(environment, what, addresses.without_secrets_in(match[0]), _OTHER_PROGRAM)
    if unseen := [attempt.url for attempt in step.attempts if attempt.url]:
        return Failure(environment, what, addresses.without_secrets(addresses.normalised(unseen[0])), _OTHER_PROGRAM)
    if not downloads:
        return None
    return Failure(
        environment,
        f"`{step.name}` asks for something new each time that it runs",
        downloads[0].describe(),
        "an answer is replayed only for the very same URL, so keep times and random numbers out of it",
        fixes=tuple(downloads),
    )


def _reasons(refusals: Sequence[Refusal]) -> list[str]:
    return text.some_lines([f"{refusal.request}: {refusal.why}" for refusal in refusals], 4, "request")


def notes_on(refusals: Sequence[Refusal], environment: Environment) -> Iterator[Note]:
    """For a job that has passed."""
    if chatter := sorted({refusal.request.partition("?")[0] for refusal in refusals if refusal.is_chatter}):
        yield Note("rehearsal", f"the job's telemetry and version checks were not sent: {text.some(chatter)}")
    if sent := sorted({refusal.request for refusal in refusals if not refusal.is_chatter}):
        words = f"the job goes on although {text.some(sent)} fails, as it will on the target"
        yield Note("rehearsal", words, warning=True)
    if absent := [each.name for each in environment.packages if each.response and each.response.status >= 400]:
        yield Note("rehearsal", f"the job asks for {text.some(absent)}, which the server does not have, and goes on")
