"""Joins a bundle's request to those that a destination holds. A whole bundle is then installed as it is."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Collection, Iterator, Mapping, Sequence

from packaging.version import InvalidVersion, Version

from bundler.events import Note
from bundler.format.manifest import Environment, Manifest, Package
from bundler.format.recorded_request import IMPLIED, OVERRIDE, RequestLine
from bundler.install.requests import needs
from bundler.install.requests.needs import Needed, SetMember
from bundler.install.requests.record import WHEEL, InstalledRequest, held_packages
from bundler.install.requests.survey import FoundPackage
from bundler.system import text
from bundler.target import pep508
from bundler.target.model import Target

MOST_NAMED = 5


@dataclass(frozen=True)
class Merge:
    """What an install comes to. Packages go by their keys."""

    packages: Sequence[Package] = ()  # those of the bundle's that are to be there afterwards
    leaving: Collection[str] = ()
    request: InstalledRequest = field(default_factory=InstalledRequest)
    notes: Sequence[Note] = ()
    wanted: Collection[str] = ()  # after an update, all that is needed, whatever the wheels' own metadata says
    passed_over: Collection[str] = ()  # those of an update's that are not needed here, or that another stands in for
    staying: Mapping[str, str] = field(default_factory=dict)  # the version of each that stands in
    conflicts: Sequence[str] = ()  # why an update cannot be installed here
    unlisted: Collection[str] = ()  # what stays even with --exact, since the update's probe could not list it


class Meeting:
    """One environment of a bundle, and the destination that it is to go into."""

    def __init__(
        self,
        manifest: Manifest,
        environment: Environment,
        installed: InstalledRequest,
        found: Mapping[str, FoundPackage],
        machine: Target,
    ) -> None:
        self.manifest = manifest
        self.environment = environment
        self.installed = installed
        self.found = found
        self.machine = machine
        self.request = manifest.recorded_request
        self.offered = held_packages(manifest, environment)
        self.differing = [
            key for key, held in self.offered.items() if key in found and found[key].digest != held.digest
        ]

        self.new_steps = [step for step in self.request.steps if step.id not in installed.steps]
        self.dropped = list(chain.from_iterable(step.dropped for step in self.new_steps))
        self._withdrawn = set(chain.from_iterable(step.withdrawn for step in self.new_steps))

        # A line that the bundle itself leaves unmet, as where one wheel stands in for another, claims nothing.
        as_bundled = {key: SetMember(held.package.version, held, None) for key, held in self.offered.items()}
        unmet = {each.asker for each in needs.follow(self.request.lines, (), as_bundled, machine).unmet}
        self.own_lines = [line for line in self.request.lines if line.id not in unmet]

    def members(self, taken: Collection[str]) -> dict[str, SetMember]:
        """The packages there would be with these *taken* from the bundle, before any is removed."""
        members = {key: SetMember(found.version, found.held, found) for key, found in self.found.items()}
        for key in taken:
            members[key] = SetMember(self.offered[key].package.version, self.offered[key], self.found.get(key))
        return members

    def is_live(self, line: RequestLine) -> bool:
        """What the user installed with another tool is asked for only until they remove it."""
        return not line.is_another_tools or line.key in self.found

    def earlier_lines(self, taken: Collection[str]) -> list[RequestLine]:
        """The destination's lines that the bundle leaves standing, with one for each package that somebody added."""
        lines = list(self.installed.lines)
        requested = {key for key in taken if self.offered[key].package.requested}
        requested.update(former.key for former in self.dropped if former.requested)
        for key, found in self.found.items():
            # An older installer recorded only that it was requested, and most likely this bundle's base did that.
            if found.own_line and not (found.digest and key in requested):
                lines.append(found.own_line)
        return [line for line in dict.fromkeys(lines) if line.id not in self._withdrawn and self.is_live(line)]

    def needed(
        self, lines: Sequence[RequestLine], members: Mapping[str, SetMember], removable: Collection[str]
    ) -> Needed:
        """By the *lines*, and by the members that stay in any case, as all do that are not *removable*."""
        dropped = chain.from_iterable(step.dropped for step in self.request.steps)
        ever_dropped = {former.key for former in dropped} - self.offered.keys()
        fixed = set(members) - set(removable)
        for key, member in members.items():
            is_loose = member.held and member.held.is_loose and key not in ever_dropped
            if is_loose or (member.found and member.found.is_irremovable and member.held is member.found.held):
                fixed.add(key)
        needed = needs.follow(lines, fixed, members, self.machine)

        # Nothing records which extras another tool was asked for, so a package that one of them names stays too.
        for_extras = needs.named_by_extras([members[key] for key in needed.keys], self.machine) & self.found.keys()
        for_extras -= needed.keys | {former.key for former in self.dropped if former.requested}
        return needs.follow(lines, fixed | for_extras, members, self.machine) if for_extras else needed

    def is_downgrade(self, key: str) -> bool:
        package = self.offered[key].package
        return not package.contents and is_less(package.version, self.found[key].version)

    def merged_request(
        self, lines: Sequence[RequestLine], members: Mapping[str, SetMember], needed: Needed, steps: Sequence[str]
    ) -> InstalledRequest:
        installed = self.installed
        options = {**self.request.options, **installed.options}
        for key in chain.from_iterable(step.options for step in self.new_steps):
            options[key] = self.request.options.get(key, ())
        # The survey finds these again at each install, for as long as they are true.
        surveyed = {member.found.own_line for member in members.values() if member.found and not member.held}
        environment = replace(self.environment, packages=())
        if installed.environment and environment.backend == "none":
            environment = installed.environment
        return InstalledRequest(
            lines=tuple(line for line in lines if line not in surveyed),
            options={key: values for key, values in options.items() if values},
            steps=tuple(dict.fromkeys(steps)),
            withdrawn=tuple(sorted({*installed.withdrawn, *self._withdrawn} - {line.id for line in lines})),
            packages={key: member.held for key, member in members.items() if member.held and key in needed.keys},
            environment=environment,
        )

    def notes(self, taken: Collection[str], needed: Needed, lines: Sequence[RequestLine]) -> Iterator[Note]:
        """On each downgrade, and on each package that stays although the bundle drops it."""
        for key in self.differing:
            if key in taken and key in needed.keys and self.is_downgrade(key):
                found, version = self.found[key], self.offered[key].package.version
                yield Note(found.name, f"this takes {found.name} back from {found.version} to {version}", warning=True)
        for key in dict.fromkeys(former.key for former in self.dropped):
            if key in self.found and key in needed.keys and key not in self.offered:
                found = self.found[key]
                yield Note(found.name, f"the update drops {found.name}, but it stays: {_why_staying(found, lines)}")


def merge_whole(meeting: Meeting, packages: Sequence[Package], *, exact: bool) -> Merge:
    """*packages* are all of the bundle's, or those that --only takes."""
    taken = {package.key for package in packages}
    is_all = taken == meeting.offered.keys()
    own_lines = meeting.own_lines if is_all else _lines_for_some(meeting, packages)
    members = meeting.members(taken)
    earlier = meeting.earlier_lines(taken)
    if exact:
        roles = {package.role for package in meeting.environment.packages}
        replaced_roles = {line.role for line in earlier} if WHEEL in roles else roles
        replaced_roles = replaced_roles.difference(meeting.request.unlisted_roles)
        earlier = [line for line in earlier if line.role not in replaced_roles]

    # The user chose this bundle, so where an earlier request disagrees with it, that one gives way.
    unmet = needs.follow([*earlier, *own_lines], (), members, meeting.machine).unmet
    broken_ids = {each.asker for each in unmet if each.key in taken}
    broken = [line for line in earlier if line.id in broken_ids or _is_lifted_override(line, meeting, taken)]
    loosened = [replace(line, text=pep508.without_limits(line.text), locked=False) for line in broken if line.asks]
    standing = [line for line in earlier if line not in broken]
    lines = list({line.id: line for line in [*standing, *loosened, *own_lines]}.values())
    needed = meeting.needed(lines, members, {former.key for former in meeting.dropped} - taken)

    # Once a bundle has taken the destination back, the updates that came after it must have their effect again.
    comes_back = {line.id for line in own_lines}.intersection(meeting.installed.withdrawn)
    steps = [] if comes_back or taken.intersection(meeting.differing) else list(meeting.installed.steps)
    steps += [step.id for step in meeting.request.steps if is_all]
    request = meeting.merged_request(lines, members, needed, steps)
    request = replace(request, options={**request.options, **meeting.request.options})

    notes = list(meeting.notes(taken, needed, lines))
    if broken:
        limits = text.some(list(dict.fromkeys(line.text for line in broken)), MOST_NAMED)
        notes.append(Note("request", f"this replaces what an earlier bundle asked for: {limits}", warning=True))
    return Merge(packages, meeting.found.keys() - needed.keys, request, notes)


def _is_lifted_override(line: RequestLine, meeting: Meeting, taken: Collection[str]) -> bool:
    """Whether an earlier override keeps out, or holds at another version, a package that the bundle installs."""
    if (
        line.use != OVERRIDE
        or line.key not in taken
        or any(line.text == own.text for own in meeting.own_lines if own.use == OVERRIDE)
    ):
        return False
    requirement = pep508.parse(line.with_marker)
    version = meeting.offered[line.key].package.version
    return not (pep508.marker_holds(requirement.marker, meeting.machine) and pep508.allows(requirement, version))


def _lines_for_some(meeting: Meeting, packages: Sequence[Package]) -> list[RequestLine]:
    requested = {package.key: package for package in packages if package.requested}
    lines = [line for line in meeting.own_lines if line.key in requested or not line.asks]
    for key in sorted(requested.keys() - {line.key for line in lines if line.asks}):
        package = requested[key]
        lines.append(RequestLine(IMPLIED, package.name, package.name, package.role).with_id(meeting.manifest.id))
    return lines


def _why_staying(found: FoundPackage, lines: Sequence[RequestLine]) -> str:
    line = next((line for line in lines if line.key == found.key and line.asks), None)
    if found.is_below:
        return "it belongs to the environment that this one is layered on"
    if found.is_irremovable:
        return f"only {found.tool} can remove it"
    if not line:
        return "another package here needs it"
    return f"it was installed with {line.origin}" if line.is_another_tools else "another bundle asked for it"


def is_less(version: str, other: str) -> bool:
    """Two builds of one release, such as 2.6.0+cpu and 2.6.0+cu126, have no order."""
    try:
        return Version(Version(version).public) < Version(Version(other).public)
    except InvalidVersion:
        return text.numbers(version) < text.numbers(other)
