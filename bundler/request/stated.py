"""Reconciles what the request's files say of the Python, the platform and the backend with what the flags say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bundler.errors import NoSolutionError, UsageError
from bundler.events import TARGET
from bundler.request.inputs import BackendClue, Inputs, PythonRange, Stated
from bundler.request.model import Request
from bundler.request.services import Notes
from bundler.request.sources import chooses_torch_source
from bundler.system import text
from bundler.target import patch_levels
from bundler.target.model import Target

_PYTHON_MINORS = range(8, 20)
_LABELS = {"python": "Python", "platform": "the platform", "r_version": "R"}


def with_target_defaults(request: Request, inputs: Inputs, notes: Notes) -> Request:
    """The request with the Python, platform and R that its files name, where nothing else describes the target."""
    if request.target or request.base:
        return request
    defaults = dict(inputs.target_defaults)
    for python_range in inputs.python_ranges:
        allowed = _series_allowed([python_range])
        if len(allowed) == 1:
            defaults.setdefault("python", Stated(allowed[0], python_range.origin))
    for field, stated in defaults.items():
        if not getattr(request, field):
            request = replace(request, **{field: stated.value})  # type: ignore[arg-type]
            notes.tell("target", f"took {_LABELS[field]} {stated.value} from {stated.origin}", TARGET)
    return request


def check_target(target: Target, inputs: Inputs, notes: Notes) -> None:
    for field, stated in inputs.target_defaults.items():
        actual = getattr(target, field)
        if actual and _series(actual) != _series(stated.value):
            notes.warn("target", f"{stated.origin} is for {_LABELS[field]} {stated.value}, and the target has {actual}")
    for python_range in inputs.python_ranges if target.python else ():
        if not _allows(python_range, target.python or ""):
            raise _wrong_python(python_range, target, inputs)


def backends_for(target: Target, named: Sequence[str], request: Request, inputs: Inputs, notes: Notes) -> list[str]:
    """The backends that were named, if the files agree. If none was, the one that the files mean."""
    meanings = {clue: _meant_on(target, clue) for clue in inputs.backend_clues}
    clues = {clue: backend for clue, backend in meanings.items() if backend}
    if not clues:
        return list(named)
    first_clue, meant = next(iter(clues.items()))
    if not named or list(named) == ["auto"]:
        if len(set(clues.values())) > 1:
            reasons = (f"{clue.origin} means {backend}" for clue, backend in clues.items())
            raise UsageError(
                "the files mean more than one backend", *reasons, hint="make them agree, or choose one extra"
            )
        notes.tell("backend", f"the backend is {meant}, from {first_clue.origin}")
        return [meant]

    # `none` contradicts nothing here: if torch is needed after all, planning says so. A Mac has only one build.
    firmest_first = sorted(clues, key=lambda clue: (not clue.is_locked, not clue.cure))
    for backend, clue in {clues[clue]: clue for clue in reversed(firmest_first)}.items():
        others = [other for other in named if other not in (backend, "none", "auto")]
        if others and target.os != "macos":
            _refuse_or_warn(clue, backend, others, request, notes)
    return list(named)


def _series(words: str) -> str:
    """A version without its patch level. A platform stays as it is."""
    return text.minor(words) if words[0].isdigit() else words


def _meant_on(target: Target, clue: BackendClue) -> str | None:
    backend = clue.backend_on(target)
    return "cpu" if target.os == "macos" and backend not in (None, "none") else backend


def _refuse_or_warn(clue: BackendClue, meant: str, others: Sequence[str], request: Request, notes: Notes) -> None:
    asked = text.listing(others)
    if meant == "none":
        hint = "leave the backend out; or add the --extra or --group that has torch, or name torch too"
        raise UsageError(f"{clue.origin} has no torch, and the backend is {asked}", hint=hint)
    if clue.cure and (clue.is_locked or not chooses_torch_source(request)):
        raise UsageError(
            f"the requirements contradict the backend {asked}",
            f"{clue.origin} means {meant}",
            hint=f"leave the backend out, to have {meant}. For {asked}, {clue.cure}",
        )
    notes.warn("backend", f"took {asked}, although {clue.origin} means {meant}")


def _allows(python_range: PythonRange, python: str) -> bool:
    """Where only the series is known, any patch level will do. The wheels' own limits are checked at install."""
    version = python.rstrip("t")
    if version.count(".") == 2:
        return python_range.allows(version)
    return any(python_range.allows(f"{version}.{patch}") for patch in patch_levels.LEVELS)


def _series_allowed(ranges: Sequence[PythonRange]) -> list[str]:
    every_series = (f"3.{minor}" for minor in _PYTHON_MINORS)
    return [series for series in every_series if all(_allows(python_range, series) for python_range in ranges)]


def other_pythons(target: Target, inputs: Inputs) -> list[str]:
    """The series that the files allow besides the target's, the nearest first. Files that name one allow no other."""
    if "python" in inputs.target_defaults:
        return []
    own_minor = text.numbers(target.python or "")[1]
    others = [series for series in _series_allowed(inputs.python_ranges) if series != text.minor(target.python or "")]
    return sorted(others, key=lambda series: abs(text.numbers(series)[1] - own_minor))


def python_advice(series: str) -> str:
    return f"give --python {series}, and add `--with python` if the target has no such Python"


def _wrong_python(unmet: PythonRange, target: Target, inputs: Inputs) -> NoSolutionError:
    others = other_pythons(target, inputs)
    hint = python_advice(others[0]) if others else "use a release of the project that runs on the target's Python"
    return NoSolutionError(f"{unmet.origin} needs Python {unmet}, and the target has {target.python}", hint=hint)
