"""Writes the request into a manifest, with all that tells of this host left out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from bundler.components.plain_files import package_name
from bundler.components.planned import Inherited, SettledRequest
from bundler.components.wheels.adjustments import Adjustment
from bundler.components.wheels.kept import meets
from bundler.fetch import inheritance, inherited_options
from bundler.format import compare
from bundler.format import recorded_request as uses
from bundler.format.components import KINDS
from bundler.format.manifest import AnyManifest, Draft, Environment, Manifest, Package, packages_of
from bundler.format.programs import PROGRAM, TOOLCHAINS
from bundler.format.recorded_request import ON_HOST, RecordedRequest, RequestLine, UpdateStep, package_key, short_hash
from bundler.net import urls
from bundler.request.programs import program_specs
from bundler.request.requirement import COMMAND_LINE, Requirement
from bundler.request.sources import addresses_in_flags
from bundler.solver.finder import python_allowed
from bundler.target import patch_levels, pep508, tags
from bundler.target.model import Target

SomeManifest = TypeVar("SomeManifest", Draft, Manifest)
_WHEEL = "wheel"
_R_REQUIREMENT = re.compile(r"([A-Za-z][A-Za-z0-9.]*) *[=<>@(][^/]*")
_MAIN_INDEX = "main-index"


@dataclass(frozen=True)
class RequestRecorder:
    settled: SettledRequest
    names_at_urls: Mapping[str, str]  # of the projects whose names only a build told
    redact: Callable[[str], str]

    def with_request(self, manifest: SomeManifest) -> SomeManifest:
        request = self._record(manifest)
        # A reader of format 2 would leave in place what an update drops.
        drops = manifest.base and any(step.dropped for step in request.steps)
        return replace(manifest, request=request, format_version=3 if drops else manifest.format_version)

    def _record(self, manifest: AnyManifest) -> RecordedRequest:
        """The request that *manifest* answers. For an update, it ends with a step that says what changed."""
        settled = self.settled
        earlier = settled.lock or settled.base
        inherited = earlier.inherited if earlier else Inherited()
        lines = [*self._own_lines(manifest), *self._found_limits(manifest)]
        lines += _still_holding(inherited.lines, lines, manifest)
        lines += self._lines_for_the_rest(manifest, lines)

        options = inherited_options.recorded_options(settled.request, inherited.options, manifest, self.redact)
        stated = settled.inputs.exclude_newer
        if cutoff := settled.request.exclude_newer or (stated and stated.value):
            options[inheritance.CUTOFF] = (cutoff,)

        before = earlier.manifest.recorded_request if earlier else RecordedRequest()
        if not settled.base:
            return RecordedRequest(_with_ids(lines, before, seed=""), options, before.steps, before.from_probe)
        base = settled.base.manifest
        before = base.recorded_request
        seed = short_hash(base.id, before.steps, sorted(inherited.upgraded), sorted(inherited.dropped))
        numbered = _with_ids(lines, before, seed)
        withdrawn = tuple(sorted({line.id for line in before.lines} - {line.id for line in numbered}))
        replaced, dropped = compare.former_packages(base, manifest)
        changed = tuple(sorted({key for key, _ in before.options.items() ^ options.items()}))
        step = UpdateStep(short_hash(seed, manifest.id, numbered, options), withdrawn, replaced, dropped, changed)
        return RecordedRequest(numbered, options, (*before.steps, step), before.from_probe)

    def _own_lines(self, manifest: AnyManifest) -> Iterator[RequestLine]:
        """Those that this command gave. The host's own settings are not among them: each host applies its own."""
        request, inputs = self.settled.request, self.settled.inputs
        lists = {
            uses.REQUIREMENT: inputs.requirements,
            uses.CONSTRAINT: inputs.constraints,
            uses.OVERRIDE: inputs.overrides,
        }
        if "wheels" in KINDS[self.settled.kind]:
            for use, requirements in lists.items():
                given = [requirement for requirement in requirements if requirement.given_in]
                yield from filter(None, (self._line_of(use, each, manifest.environments) for each in given))
        for name in sorted(inputs.metadata_edits.own_projects - {""}):
            yield RequestLine(uses.OWN_CODE, name, name)
        for stated in inputs.metadata_edits.replacements:
            requires = tuple(line for line in stated.requires if "@" not in line)  # a URL may be a path
            yield RequestLine(uses.METADATA, stated.name, stated.version, requires=requires)
        for spec in program_specs(request):
            yield RequestLine(uses.REQUIREMENT, spec.name, str(spec), PROGRAM, COMMAND_LINE)
        for word in request.requirements if self.settled.kind == "r" else ():
            if limited := _R_REQUIREMENT.fullmatch(word.strip()):
                yield RequestLine(uses.REQUIREMENT, limited[1], limited[0], "r-package", COMMAND_LINE)
        for address in [*addresses_in_flags(request), *inputs.addresses]:
            if urls.is_remote(address.location) and not address.is_from_host:
                sort = address.use.name.lower().replace("_", "-")
                yield RequestLine(uses.ADDRESS, sort, self.redact(address.location))

    def _found_limits(self, manifest: AnyManifest) -> Iterator[RequestLine]:
        """Those that mending set. With them, neither an update nor another bundle brings the fault back unnoticed."""
        machines_of: dict[Adjustment, list[Target]] = {}
        for environment in manifest.environments:
            for limit in self.settled.adjustments_to(environment, Adjustment):
                if not limit.add and meets(environment, limit.requirement):
                    machines_of.setdefault(limit, []).append(environment.target)
        for limit, machines in machines_of.items():
            is_for_all = all(environment.target in machines for environment in manifest.environments)
            marker = None if is_for_all else " or ".join(dict.fromkeys(map(tags.marker_for, machines)))
            origin = uses.A_REHEARSAL if limit.is_from_run else uses.A_CHECK
            yield RequestLine(uses.FOUND_LIMIT, limit.parsed.name, limit.requirement, origin=origin, marker=marker)

    def _line_of(self, use: str, requirement: Requirement, environments: Sequence[Environment]) -> RequestLine | None:
        name = requirement.name or self.names_at_urls.get(requirement.url or "")
        marker = _marker_of(requirement, environments)
        if not name or (marker == uses.NEVER and use != uses.OVERRIDE):
            return None
        url, index = requirement.url, requirement.index
        folder = _folder_of(requirement, environments)
        if any(map(_is_on_host, filter(None, (url, index)))):
            is_only_a_pin = use == uses.CONSTRAINT and requirement.specifier  # as each of a lock's is, under -c
            url, index = (None if is_only_a_pin else ON_HOST), None
        return RequestLine(
            use,
            name,
            str(replace(requirement, name=name, url=None)),
            origin=requirement.given_in,
            marker=marker,
            url=url and self.redact(url),
            index=index and self.redact(index),
            locked=requirement.is_locked,
            folder=folder,
        )

    def _lines_for_the_rest(self, manifest: AnyManifest, lines: Sequence[RequestLine]) -> list[RequestLine]:
        """A line for each requested package that has none yet."""
        covered = {line.key for line in lines if line.asks}
        lock_path = None if self.settled.lock else self.settled.request.locked
        more = {}
        for package in packages_of(manifest.environments):
            if lock_path and package.role == _WHEEL:
                pin = f"{package.name}=={package.version}"
                marker = _marker_where(partial(_has, manifest, package), manifest.environments)
                line = RequestLine(uses.REQUIREMENT, package.name, pin, origin=lock_path.name, marker=marker)
                more[package.key, pin] = replace(line, locked=True)
            elif package.requested and package.key not in covered:
                more[package.key, ""] = _line_for(package)
        return list(more.values())


def _folder_of(requirement: Requirement, environments: Sequence[Environment]) -> str | None:
    """The name under which the folder of the user's own project travels, if it does."""
    if not (requirement.is_own_project and requirement.url):
        return None
    name = package_name(urls.local_path(requirement.url.partition("#")[0]).name)
    return name if any(package.key == package_key("folder", name) for package in packages_of(environments)) else None


def _is_on_host(url: str) -> bool:
    return "://" not in url or url.lower().removeprefix("git+").startswith("file:")


def _has(manifest: AnyManifest, package: Package, machine: Target) -> bool:
    """Whether the bundle installs this package on that machine."""
    for environment in manifest.environments:
        is_for_it = replace(environment.target, python=machine.python) == machine
        if is_for_it and environment.target.python_series == machine.python_series and package in environment.packages:
            return package.is_for(machine)
    return False


def _line_for(package: Package) -> RequestLine:
    if package.role in (_WHEEL, PROGRAM):
        return RequestLine(uses.IMPLIED, package.name, package.name, package.role)
    revision = f"@{package.model.revision}" if package.model else ""
    return RequestLine(uses.REQUIREMENT, package.name, package.name + revision, package.role, COMMAND_LINE)


def _still_holding(
    inherited: Sequence[RequestLine], own: Sequence[RequestLine], manifest: AnyManifest
) -> Iterator[RequestLine]:
    """The inherited lines, less those whose place was taken in a way that only planning showed."""
    asked = {line.key for line in own if line.asks}
    at_urls = {line.key for line in own if line.asks and line.url}
    requested = {package.key: package for package in packages_of(manifest.environments) if package.requested}
    has_main_index = any((line.use, line.name) == (uses.ADDRESS, _MAIN_INDEX) for line in own)
    for line in inherited:
        if line.use == uses.ADDRESS:
            if not (line.name == _MAIN_INDEX and has_main_index):
                yield line
        elif line.use == uses.FOUND_LIMIT:
            if any(meets(environment, line.text) for environment in manifest.environments):
                yield line
        elif line.use == uses.IMPLIED or line.role != _WHEEL:
            package = requested.get(line.key)
            has_other_revision = package and package.model and _line_for(package).text != line.text
            if (package or line.name in TOOLCHAINS) and not has_other_revision and line.key not in asked:
                yield line
        elif line.use == uses.REQUIREMENT and line.key in at_urls:
            if pep508.parse(line.text).extras:
                yield inheritance.with_extras_alone(line)
        elif not (line.use == uses.OWN_CODE and line.key in at_urls):
            yield line


def _with_ids(lines: Sequence[RequestLine], before: RecordedRequest, seed: str) -> tuple[RequestLine, ...]:
    """A line that was there before keeps its id. The others' ids depend on all that this request says."""
    old_ids = {replace(line, id=""): line.id for line in before.lines}
    plain = list(dict.fromkeys(replace(line, id="") for line in lines))
    seed = short_hash(seed, plain)
    return tuple(replace(line, id=old_ids[line]) if line in old_ids else line.with_id(seed) for line in plain)


def _marker_of(requirement: Requirement, environments: Sequence[Environment]) -> str | None:
    if requirement.condition:
        return _marker_where(requirement.applies, environments)
    return str(requirement.marker) if requirement.marker else None


def _marker_where(holds: Callable[[Target], bool], environments: Sequence[Environment]) -> str | None:
    """A marker for a condition, such as that a lock reaches a release. It is right for these environments."""
    machines_of: dict[Target, list[Target]] = {}
    for environment in environments:
        target = environment.target
        machines = patch_levels.machines(target) if patch_levels.is_unknown(target) else [target]
        served = [each for each in machines if python_allowed(environment.needs.requires_python, each.python_full)]
        machines_of.setdefault(target, []).extend(served)

    patch_markers = {}
    for target, machines in machines_of.items():
        if where := list(filter(holds, machines)):
            patch_markers[target] = patch_levels.marker(where, among=machines)
    if len(patch_markers) == len(machines_of) and len(set(patch_markers.values())) == 1:
        return next(iter(patch_markers.values()))
    clauses = [" and ".join(filter(None, [tags.marker_for(each), patch])) for each, patch in patch_markers.items()]
    return " or ".join(dict.fromkeys(clauses)) or uses.NEVER
