"""Works out what an update keeps of its base's request, and adds that to its own.

A line of the base goes if --drop names it, if its file is given again, if a new lock takes its lock's place, or if a
new requirement on its package takes its place. Every other line holds as if it had been given again.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata
from bundler.components.plain_files import package_name
from bundler.components.planned import Inherited, PlannedEnvironment
from bundler.errors import BundleError, UsageError
from bundler.events import Note
from bundler.fetch import inherited_options
from bundler.format import compare
from bundler.format import recorded_request as uses
from bundler.format.manifest import THE_JOB, AnyManifest, Package, packages_of
from bundler.format.programs import PROGRAM, PYTHON
from bundler.format.recorded_request import ON_HOST, RequestLine, package_key
from bundler.net import urls
from bundler.request.given_files import unnumbered, unused_label
from bundler.request.inputs import Address, AddressUse, Inputs, Stated
from bundler.request.model import Request
from bundler.request.option import options_of, split_at_commas
from bundler.request.readers.reader import LineError
from bundler.request.readers.requirement_line import parse_requirement
from bundler.request.requirement import COMMAND_LINE, Requirement
from bundler.request.sources import addresses_in_flags, is_for_torch
from bundler.system import graph, text
from bundler.target import pep508

THE_BASE = "the base"
CUTOFF = "exclude-newer"
_WHEEL = "wheel"
_UPGRADABLE_ROLES = (_WHEEL, "libtorch", "lantern")  # besides those that an option names
_ROLES_WITH_LIMITS = (PROGRAM, "r-package")  # an option's value for one of these may limit its version
_MOST_NAMED = 8


class Inheritance:
    """One update's view of its base. `request` is the update's own, with the options that it inherits."""

    def __init__(self, base: AnyManifest, request: Request, *, has_addresses: bool) -> None:
        """A probe's file has no addresses, so which of its packages an index has is found out later."""
        self._base = base
        self._has_addresses = has_addresses
        self._recorded = base.recorded_request
        self._packages = {package.key: package for package in packages_of(base.environments)}

        needs = chain.from_iterable(environment.system_needs for environment in base.environments)
        self._system_needs = {need.name for need in needs if not need.wheel}  # such as a compiler, or the job's git

        self._drops = split_at_commas(request.drop)
        self._options = inherited_options.surviving_options(base, replace(request, drop=self._drops))
        for word in self._drops:
            self._require_droppable(word)
        self._lines = [line for line in self._recorded.lines if not self._is_dropped(line)]
        self._upgrades = [self._upgrade_of(word) for word in request.upgrade_package]

        origins = {line.origin for line in self._recorded.lines}
        request, self._remarks = inherited_options.with_base_options(request, base, self._options, origins)
        self._upgraded, self._unpublished = self._to_upgrade(request)
        request = self._building_again(self._asking_again(request))
        self.request = inherited_options.with_model_patterns(request, base, self._options)

    # --drop

    def _is_dropped(self, line: RequestLine) -> bool:
        """An override stays, since it may be all that keeps its package out."""
        if line.use == uses.ADDRESS:
            return any(urls.redact(word).rstrip("/") == line.text.rstrip("/") for word in self._drops)
        if line.origin != COMMAND_LINE and line.origin.partition(" (")[0] in self._drops:
            return True
        return line.use != uses.OVERRIDE and any(_names(word, line.name) for word in self._drops)

    def _require_droppable(self, word: str) -> None:
        base, lines = self._base, self._recorded.lines
        named = [package for package in self._packages.values() if _names(word, package.name)]
        if any(package.key == package_key(PROGRAM, PYTHON) for package in named):
            raise UsageError("an update cannot drop Python", "the environment stands on it", hint="fetch a new bundle")
        words = {file.name for file in base.added}.union(self._system_needs, *self._recorded.options.values())
        words.update(compare.variables_of(base))
        words.update(line.origin.partition(" (")[0] for line in lines if line.origin != COMMAND_LINE)
        words.update(line.text.rstrip("/") for line in lines if line.use == uses.ADDRESS)
        if urls.redact(word).rstrip("/") in words:
            return
        if any(_names(word, line.name) and line.use != uses.OVERRIDE for line in lines):
            return
        if any(THE_JOB in package.required_by for package in named):
            return
        if named:
            raise _not_asked_for(named[0], base)
        raise _unknown(word, "--drop", [*words, *(package.name for package in self._packages.values())])

    # --upgrade

    def _upgrade_of(self, word: str) -> Requirement:
        """As in uv, the name may come with limits, which hold for this fetch alone."""
        if any(_names(word, package.name) for package in self._packages.values()):
            return Requirement(word.strip())
        try:
            requirement = parse_requirement(word, "--upgrade-package")
        except LineError as error:
            raise UsageError(f"--upgrade-package cannot take {word!r}", str(error)) from error
        if package_key(_WHEEL, requirement.name) not in self._packages or requirement.url:
            raise _unknown(word, "--upgrade-package", [package.name for package in self._packages.values()])
        return requirement

    def _to_upgrade(self, request: Request) -> tuple[frozenset[str], list[str]]:
        """The keys of the packages to choose afresh, and the names of those that stay since no index gave them."""
        on_host = {line.key for line in self._lines if line.url == ON_HOST}
        keys, unpublished = set(), []
        for key, package in self._packages.items():
            is_named = any(_names(upgrade.name, package.name) for upgrade in self._upgrades)
            if not (is_named or request.upgrade):
                continue
            if (
                THE_JOB in package.required_by
                and package.role in _options_by_role()
                and package.contents
                and not request.has_job
            ):
                # Only a run of the job tells which files of a later revision it needs.
                self._remarks.append(f"kept {package.name}, which the job downloads: --rehearse upgrades that too")
                continue
            file = self._base.by_path[package.file]
            is_published = (
                file.url or urls.is_remote((file.built_from or "").removeprefix("git+")) or not self._has_addresses
            )
            if package.role not in (*_UPGRADABLE_ROLES, *_options_by_role()):
                unpublished += [package.name] if is_named else []
            elif key in on_host or not (is_published or is_named or request.find_links or package.contents):
                unpublished.append(package.name)  # its namesake on an index may be a stranger's
            else:
                keys.add(key)
        if package_key("r-package", "torch") in keys:
            keys.update(key for key, package in self._packages.items() if package.role in ("libtorch", "lantern"))
        return frozenset(keys), unpublished

    def _asking_again(self, request: Request) -> Request:
        """Add a package of the base to its option again, such as --with, if it has a limit or is to be upgraded.

        Providers keep the others by themselves.
        """
        for line in self._lines:
            option = _options_by_role().get(line.role)
            if not (option and line.asks) or (line.name == PYTHON and request.python):
                continue
            values = getattr(request, option)
            has_limit = line.role in _ROLES_WITH_LIMITS and line.text != line.name
            is_named = re.search(rf"(?<![\w.-]){re.escape(line.name)}(?![\w.-])", " ".join(values), re.IGNORECASE)
            if (has_limit or line.key in self._upgraded) and not is_named:
                more: dict[str, Any] = {option: (*values, line.text)}
                request = replace(request, **more)
        return request

    def _building_again(self, request: Request) -> Request:
        """Name the user's project again if the job starts in its folder. Or else the job would run the old code."""
        here = Path.cwd()
        is_named = any(
            Path(word.partition("[")[0]).resolve() == here for word in request.requirements if word[:1] in "./"
        )
        for line in self._lines if request.has_job and not is_named else ():
            if line.folder == package_name(here.name):
                self._remarks.append(f"building {line.name} again, since the job starts in its folder")
                extras = ",".join(sorted(pep508.parse(line.text).extras))
                return replace(request, requirements=(*request.requirements, f".[{extras}]" if extras else "."))
        return request

    # The lines

    def settle(self, inputs: Inputs) -> Inherited:
        """What is kept, given the update's own *inputs*. They get the base's addresses and date, and the remarks."""
        inputs.remarks += self._remarks
        self._warn_of_gaps(inputs)
        _name_files_as_before(inputs, self._recorded.lines)
        lines = [line for line in self._lines if not self._is_given_again(line, inputs)]
        lines = list(_not_superseded(lines, inputs))
        self._add_addresses(lines, inputs)
        self._add_cutoff(inputs)
        self._warn_of_pins(lines, inputs)
        inputs.constraints += [upgrade for upgrade in self._upgrades if upgrade.specifier]
        return Inherited(
            lines=tuple(lines),
            options=self._options,
            dropped=frozenset(self._dropped_keys(lines)),
            dropped_files=frozenset(file.name for file in self._base.added if file.name in self._drops),
            upgraded=self._upgraded,
        )

    def _warn_of_gaps(self, inputs: Inputs) -> None:
        base, request = self._base, self.request
        if not base.request:
            inputs.remarks.append(
                f"the base is from {base.created_by}, which recorded the names that were asked for and no limits on "
                "them: give any pins, constraints, overrides and --exclude-newer again"
            )
        if (base.rehearsals or self._recorded.has_job) and not request.wants_rehearsal:
            inputs.warnings.append("the base was rehearsed, and this update is not: --rehearse runs the same job again")
        if self._unpublished:
            names = text.some(self._unpublished, _MOST_NAMED)
            inputs.warnings.append(f"did not upgrade {names}: no index gave that; name its file or folder again")

    def _is_given_again(self, line: RequestLine, inputs: Inputs) -> bool:
        """Whether the update has its own version of the file that the line came from."""
        if line.use == uses.ADDRESS or line.role != _WHEEL:
            return False
        if self.request.locked:
            return True
        # A lock says all that its project needs. pip was never the project's.
        if inputs.locked and (line.locked or (line.use == uses.IMPLIED and line.name != "pip")):
            return True
        if line.locked and any(requirement.is_locked for requirement in inputs.requirements):
            return True
        return line.origin in inputs.files_given

    def _dropped_keys(self, lines: Sequence[RequestLine]) -> Iterator[str]:
        """What --drop names that has no line, and the packages, other than wheels, that no line leads to any more."""
        yield from (package_key(PROGRAM, name) for name in self._system_needs.intersection(self._drops))
        yield from (package_key(uses.VARIABLE, name) for name in compare.variables_of(self._base).keys() & self._drops)
        for key, package in self._packages.items():
            if THE_JOB in package.required_by and any(_names(word, package.name) for word in self._drops):
                yield key
        for environment in self._base.environments:
            asked = {line.key for line in lines if line.asks}
            was_asked = {line.key for line in self._recorded.lines if line.asks and line.role != _WHEEL}
            needs = compare.needs_by_key(environment)
            needed_before = graph.reachable(was_asked & needs.keys(), needs.__getitem__)
            yield from needed_before.keys() - graph.reachable(asked & needs.keys(), needs.__getitem__).keys()

    def _add_addresses(self, lines: Sequence[RequestLine], inputs: Inputs) -> None:
        """Without them, a private package would be looked for on the general index."""
        own = [*addresses_in_flags(self.request), *inputs.addresses]
        own_locations = [urls.redact(address.location).rstrip("/") for address in own]
        own_hosts = {urls.host(location) for location in own_locations if urls.is_remote(location)}
        for line in lines if not (self.request.no_index or inputs.no_index) else ():
            use = AddressUse.__members__.get(line.name.upper().replace("-", "_"))
            if line.use != uses.ADDRESS or not use or not urls.is_remote(line.text):
                continue
            is_named_again = line.text.rstrip("/") in own_locations
            has_its_token = "${" in line.text and urls.host(line.text) in own_hosts
            is_replaced = use is AddressUse.MAIN_INDEX and any(address.use is use for address in own)
            if not (
                is_named_again or has_its_token or is_replaced or (is_for_torch(line.text) and self.request.backend)
            ):
                inputs.addresses.append(Address(inputs.expand(line.text), use, THE_BASE))
                inputs.remarks.append(f"using {line.text}, as the base did; to do without, give it to --drop")

    def _add_cutoff(self, inputs: Inputs) -> None:
        dates = self._options.get(CUTOFF)
        if not dates or self.request.exclude_newer or inputs.exclude_newer:
            return
        inputs.exclude_newer = Stated(dates[0], THE_BASE)
        if self._upgraded:
            inputs.warnings.append(
                f"no upgrade goes past the base's date, {dates[0]}: give --exclude-newer a later one"
            )

    def _warn_of_pins(self, lines: Sequence[RequestLine], inputs: Inputs) -> None:
        pinned = [
            line for line in lines if line.key in self._upgraded and line.use in uses.LIMITS and "==" in line.text
        ]
        if pinned:
            pins = text.some([line.text for line in pinned], _MOST_NAMED)
            cure = f"give another version, as in '{pinned[0].name}>=...'"
            if pinned[0].origin != COMMAND_LINE:
                cure = f"change {pinned[0].origin} and give it again, or {cure}"
            inputs.warnings.append(f"an upgrade keeps to the request, which has {pins}: {cure}")


def _options_by_role() -> dict[str, str]:
    return {option.role: name for name, option in options_of(Request).items() if option.role and not option.is_location}


def _names(word: str, name: str) -> bool:
    """Whether a word of the user's is this package's name. A folder may have been typed with its slash."""
    return canonicalize_name(word.strip().rstrip("/")) == canonicalize_name(name)


def _not_asked_for(package: Package, base: AnyManifest) -> UsageError:
    chains = []
    for environment in base.environments:
        chains += compare.chains(environment, package.name)
    askers = list(dict.fromkeys(chain[0].name for chain in chains if len(chain) > 1))
    if not askers:
        return UsageError(f"nobody asked for {package.name}", "it came with another package", hint="drop that one")
    hint = f"drop {text.listing(askers)}"
    if package.role == _WHEEL:
        hint += f"; or give --override a file with the line `{package.name}; {uses.NEVER}`"
    return UsageError(f"nobody asked for {package.name}", f"it is there for {text.listing(askers)}", hint=hint)


def _unknown(word: str, flag: str, offered: Collection[str]) -> UsageError:
    near = difflib.get_close_matches(word, offered, 1)
    hint = f"did you mean {near[0]}?" if near else f"{flag} takes names as `bundle show` lists them"
    return UsageError(f"the base has nothing called {urls.redact(word)}", hint=hint)


def _name_files_as_before(inputs: Inputs, lines: Sequence[RequestLine]) -> None:
    """Files go by their names alone. Of several with one name, each is taken for the one that had most of its lines."""
    lists = (inputs.requirements, inputs.constraints, inputs.overrides)
    old_names: dict[str, set[str]] = {}
    for line in lines:
        old_names.setdefault(line.origin, set()).add(line.name)
    matches = []
    for label in inputs.files_given:
        names = {each.name for each in chain.from_iterable(lists) if each.given_in == label}
        namesakes = [origin for origin in old_names if unnumbered(origin) == unnumbered(label)]
        matches += [(-len(names & old_names[origin]), label, origin) for origin in namesakes]

    renamed: dict[str, str] = {}
    for _, label, origin in sorted(matches):
        if label not in renamed and origin not in renamed.values():
            renamed[label] = origin
    for label in inputs.files_given:
        if label not in renamed:
            renamed[label] = unused_label(unnumbered(label), [*old_names, *renamed.values()])
    inputs.files_given[:] = renamed.values()
    for requirements in lists:
        requirements[:] = [replace(each, given_in=renamed.get(each.given_in, each.given_in)) for each in requirements]


def _not_superseded(lines: Sequence[RequestLine], inputs: Inputs) -> Iterator[RequestLine]:
    """A requirement that is typed replaces the old limits. One in another file does so only if both cannot hold."""
    new_by_name: dict[str, list[Requirement]] = {}
    for requirement in inputs.requirements:
        new_by_name.setdefault(requirement.name, []).append(requirement)
    overridden = {requirement.name for requirement in inputs.overrides}
    replaced = []
    for line in lines:
        new = new_by_name.get(line.name, []) if line.role == _WHEEL else []
        if line.use == uses.OVERRIDE and line.name in overridden:
            continue
        if line.use == uses.REQUIREMENT and any(_supersedes(requirement, line) for requirement in new):
            old = pep508.parse(line.text)
            if old.specifier and all(requirement.specifier != old.specifier for requirement in new):
                replaced.append(line.text)
            if old.extras - set().union(*(requirement.extras for requirement in new)):
                yield with_extras_alone(line)
            continue
        yield line
    if replaced:
        inputs.remarks.append(f"the new requirements take the place of the base's {text.some(replaced, _MOST_NAMED)}")


def with_extras_alone(line: RequestLine) -> RequestLine:
    """What is left of a line whose version or URL was replaced. As in `uv add`, its extras stay."""
    return replace(line, text=pep508.without_limits(line.text), url=None, locked=False)


def _supersedes(new: Requirement, old: RequestLine) -> bool:
    if new.url or new.is_locked:
        return True
    if not new.specifier:
        return False
    if new.given_in == COMMAND_LINE:
        return True
    return (new.specifier & pep508.parse(old.text).specifier).is_unsatisfiable()


def add_requirements(inherited: Inherited, inputs: Inputs, admit: Callable[[str], str]) -> None:
    """Add the inherited lines on wheels to *inputs*, after its own. *admit* makes a recorded address usable."""
    lists = {
        uses.REQUIREMENT: inputs.requirements,
        uses.CONSTRAINT: inputs.constraints,
        uses.OVERRIDE: inputs.overrides,
    }
    edits = inputs.metadata_edits
    carried = {requirement.name for requirement in inputs.requirements}
    for line in inherited.lines:
        if line.role != _WHEEL:
            continue
        if line.use == uses.OWN_CODE and line.name not in carried:
            edits.own_projects.add(line.name)
        elif line.use == uses.METADATA:
            edits.replacements.append(Metadata(line.name, line.text, line.requires))
        elif line.use in lists:
            origin = THE_BASE if line.origin == COMMAND_LINE else f"{THE_BASE}'s {line.origin}"
            requirement = replace(
                Requirement.of(pep508.parse(line.text), origin),
                marker=Marker(line.marker) if line.marker else None,
                index=admit(line.index) if line.index else None,
                is_inherited=True,
            )
            # Otherwise the base's own file stands for the URL, so that nothing is downloaded or built again.
            if line.url and line.url != ON_HOST and line.key in inherited.upgraded:
                requirement = replace(requirement, url=admit(line.url))
            lists[line.use].append(requirement)


def all_of(lock: AnyManifest) -> Inherited:
    """`--locked` fetches the same bundle again, and so records the same request."""
    return Inherited(lock.recorded_request.lines, lock.recorded_request.options)


def add_advice(error: BundleError) -> None:
    """Say how to change the base's request, if that is part of what went wrong."""
    if any(reason.startswith(THE_BASE) for reason in error.why):
        advice = "A requirement on the command line replaces the base's, and --drop NAME takes one out"
        error.hint = f"{error.hint}. {advice}" if error.hint else advice


def notes_on_staying(
    drops: Sequence[str], inputs: Inputs, environments: Sequence[PlannedEnvironment]
) -> Iterator[Note]:
    """A warning for each package that --drop names, and that is needed all the same."""
    words = split_at_commas(drops)
    for planned in environments if words else ():
        for package, _ in planned.parts:
            if not any(_names(word, package.name) for word in words):
                continue
            askers = [line.given_in for line in inputs.requirements if line.name == package.name and line.given_in]
            if askers and COMMAND_LINE not in askers:
                yield Note(package.name, f"{package.name} stays, since {askers[0]} asks for it", warning=True)
            elif not package.requested:
                needers = text.some(package.required_by) or "another package"
                yield Note(package.name, f"{package.name} stays, for {needers}", warning=True)
            elif not askers and package.name in ("torch", "numpy") and planned.backend != "none":
                yield Note(package.name, f"{package.name} stays, as in any bundle with a backend", warning=True)
