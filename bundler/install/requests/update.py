"""Chooses, for each package of an update, between the one that is there and the update's own.

An update changes only what it, or an update before it in its chain, changed of its base. Whatever else has changed in
the destination stays, provided that every requirement still holds. It never takes back what somebody else moved on.
"""

from __future__ import annotations

from itertools import chain
from typing import Collection, Iterator, Mapping, Sequence

from bundler.events import Note
from bundler.format.manifest import Package
from bundler.format.programs import PROGRAM
from bundler.format.recorded_request import OVERRIDE, FormerPackage, RequestLine
from bundler.install.requests import needs
from bundler.install.requests.merge import MOST_NAMED, Meeting, Merge, is_less
from bundler.install.requests.needs import Needed, SetMember, UnmetNeed
from bundler.install.requests.record import WHEEL
from bundler.system import text
from bundler.target import pep508

_OWN_BUILDS = ("built", "local-file")  # the version of such a file does not tell what is in it


def merge_update(meeting: Meeting, readable: Collection[str], *, force: bool) -> Merge:
    """*readable* are the packages whose files the update can read. With *force*, a conflict goes the update's way."""
    choice = _Choice(meeting)
    withdrawn = set(meeting.installed.withdrawn)
    own_lines = [line for line in meeting.own_lines if line.id not in withdrawn and meeting.is_live(line)]
    settled = set(filter(choice.must_take, meeting.differing))
    taken = settled | set(filter(choice.is_worth_taking, meeting.differing))
    taken |= meeting.offered.keys() - meeting.differing
    rivals = choice.rivals(taken)
    taken |= rivals.keys() & set(readable) if force else set()

    # Each package whose choice breaks a requirement gets one try with the other choice.
    while True:
        # A whole bundle may have loosened a line since, and then the destination's stands.
        lines = list({line.id: line for line in [*own_lines, *meeting.earlier_lines(taken)]}.values())
        members = meeting.members(taken)
        needed = meeting.needed(lines, members, _removable(meeting, members))
        involved = {unmet.key for unmet in needed.unmet} | {unmet.asker for unmet in needed.unmet}
        involved -= settled
        open_keys = [key for key in meeting.differing if key in involved]
        can_give_way = [key for key in open_keys if key in taken]
        can_be_taken = [key for key in open_keys if key in readable and (force or not meeting.is_downgrade(key))]
        if not (can_give_way or can_be_taken):
            break
        key = [*can_give_way, *can_be_taken][0]
        taken ^= {key}
        settled.add(key)

    arriving = taken & needed.keys
    staying = {key: meeting.found[key].version for key in meeting.differing if key in needed.keys - taken}
    notes = list(meeting.notes(taken, needed, lines))
    others = [key for key, version in staying.items() if version != meeting.offered[key].package.version]
    if others:
        kept = text.some([f"{meeting.found[key].name} {staying[key]}" for key in others], MOST_NAMED)
        notes.append(Note("update", f"kept {kept}: that has come since the base, and meets this update's requirements"))
    conflicts = [words for key, words in rivals.items() if key in needed.keys]
    conflicts += _unmet_in_words(meeting, needed, lines, own_lines, members)
    steps = [*meeting.installed.steps, *(step.id for step in meeting.request.steps)]
    return Merge(
        packages=[package for package in meeting.environment.packages if package.key in arriving],
        leaving=meeting.found.keys() - needed.keys,
        request=meeting.merged_request(lines, members, needed, steps),
        notes=notes,
        wanted=needed.keys,
        passed_over=meeting.offered.keys() - arriving,
        staying=staying,
        conflicts=conflicts,
    )


def _removable(meeting: Meeting, members: Mapping[str, SetMember]) -> set[str]:
    """What a recorded request installed, and what the update drops. A folder may have been out of sight until now."""
    keys = {key for key, member in members.items() if member.held}
    keys.update(former.key for former in meeting.dropped)
    ever_dropped = chain.from_iterable(step.dropped for step in meeting.request.steps)
    return keys.union(former.key for former in ever_dropped if not former.key.startswith(f"{WHEEL} "))


class _Choice:
    """For the packages that are there, and are not the update's."""

    def __init__(self, meeting: Meeting) -> None:
        self._meeting = meeting
        self._is_new_here = meeting.request.steps[-1] in meeting.new_steps
        self._formers: dict[str, list[FormerPackage]] = {}
        for step in meeting.new_steps:
            for former in (*step.replaced, *step.dropped):
                self._formers.setdefault(former.key, []).append(former)

    def must_take(self, key: str) -> bool:
        """Whether a step that is new here replaced what is there, or moved the package past it."""
        found, formers = self._meeting.found[key], self._formers.get(key, [])
        if found.digest:
            was_replaced = any(found.digest.startswith(former.digest) for former in formers)
        else:
            was_replaced = any(found.version == former.version for former in formers)
        return was_replaced or (bool(formers) and self._is_upgrade(key))

    def is_worth_taking(self, key: str) -> bool:
        """A file that the update carries is the one that fetch checked it with."""
        meeting = self._meeting
        package = meeting.offered[key].package
        if not self._is_carried(package) or meeting.is_downgrade(key):
            return False
        if meeting.found[key].digest:
            return self._is_new_here and self._is_upgrade(key)
        return self._is_upgrade(key) or self._is_own_build(package)

    def rivals(self, taken: Collection[str]) -> dict[str, str]:
        """In words, each package that this update and another bundle both change, where no version can decide."""
        meeting = self._meeting
        changes_programs = any(map(self._changes, meeting.environment.having(PROGRAM)))
        rivals = {}
        for package in meeting.environment.packages:
            key, name = package.key, package.name
            if key in taken or key not in meeting.differing or not meeting.found[key].digest:
                continue
            is_other_code = meeting.found[key].version == package.version and self._is_own_build(package)
            if package.role == PROGRAM and changes_programs:
                rivals[key] = f"this update's programs were chosen for {name} {package.version}, and another is here"
            elif self._changes(package) and (package.role != WHEEL or is_other_code):
                rivals[key] = f"this update changes {name}, and so has another bundle"
        return rivals

    def _changes(self, package: Package) -> bool:
        return package.key in self._formers or (self._is_new_here and self._is_carried(package))

    def _is_upgrade(self, key: str) -> bool:
        """The version of a model or a checkpoint is a hash, and has no order."""
        package = self._meeting.offered[key].package
        return not package.contents and is_less(self._meeting.found[key].version, package.version)

    def _is_carried(self, package: Package) -> bool:
        return any(file.carried for file in self._meeting.manifest.files_of(package))

    def _is_own_build(self, package: Package) -> bool:
        return self._meeting.manifest.by_path[package.file].hash_origin in _OWN_BUILDS


def _unmet_in_words(
    meeting: Meeting,
    needed: Needed,
    lines: Sequence[RequestLine],
    own_lines: Sequence[RequestLine],
    members: Mapping[str, SetMember],
) -> Iterator[str]:
    """What was unmet before, and has nothing to do with this update, is no reason to refuse it."""
    if not needed.unmet:
        return
    before = needs.follow(meeting.installed.lines, meeting.found, meeting.members(()), meeting.machine).unmet
    overrides = [line for line in lines if line.use == OVERRIDE]
    own_askers = needs.follow([*own_lines, *overrides], (), members, meeting.machine).keys
    own_askers.update(line.id for line in own_lines)
    line_ids = {line.id for line in lines}
    for unmet in sorted(needed.unmet):
        if unmet in before and (unmet.asker not in own_askers or _was_left_alone(meeting, unmet)):
            continue
        if unmet.asker in line_ids:
            asks = f"{'this update' if unmet.asker in own_askers else 'an earlier install'} asks for"
        else:
            asks = f"{unmet.asker.partition(' ')[2]} {members[unmet.asker].version} needs"
        yield f"{asks} {unmet.requirement}, and {_state_of(unmet.key, meeting, members)}"


def _was_left_alone(meeting: Meeting, unmet: UnmetNeed) -> bool:
    """Whether fetch saw this very fault in another tool's package, and planned without that requirement."""
    found, held = meeting.found.get(unmet.asker), meeting.offered.get(unmet.asker)
    if not (found and held and not found.digest and found.version == held.package.version):
        return False
    return unmet.requirement not in (pep508.without_marker(pep508.parse(line)) for line in held.requires)


def _state_of(key: str, meeting: Meeting, members: Mapping[str, SetMember]) -> str:
    name, member = key.partition(" ")[2], members.get(key)
    if not member:
        return f"{name} would not be there"
    if not (member.found and member.found.version == member.version):
        return f"this update brings {name} {member.version}"
    if key not in meeting.differing:
        return f"{name} {member.version} is here"
    return (
        f"{'another bundle' if member.found.digest else member.found.tool} has installed {name} {member.version} here"
    )
