"""The request as a manifest records it: why the packages are there, and what each update of a chain changed.

An update inherits it on the connected host. On the target it is merged with the requests that are installed already.
Both go by the ids of its lines: a line keeps its id from one update to the next, and another bundle that asks for the
same thing has a line with another id. So taking a line out never takes away what somebody else asked for.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field, replace
from typing import Dict, Iterable, Iterator, Optional, Tuple

from bundler.target import pep508

# What a line is for.
REQUIREMENT = "requirement"
CONSTRAINT = "constraint"
OVERRIDE = "override"
IMPLIED = "implied"  # fetch carried it unasked, as it does pip, or the bundle is too old to say who asked
FOUND_LIMIT = "found-limit"  # a later release failed. Its origin says where.
OWN_CODE = "own-code"  # a project of the user's that does not travel, and whose namesake on an index must not either
METADATA = "metadata"  # what the user's files say that a release needs, in place of its own metadata
ADDRESS = "address"  # an index or a page of links

LIMITS = (REQUIREMENT, CONSTRAINT, OVERRIDE)

A_CHECK, A_REHEARSAL = "a check", "a rehearsal"
ON_HOST = "a file or folder on the host"  # in place of the URL of a local wheel or project
NEVER = "python_version < '0'"  # the marker of an override that takes its package out
VARIABLE = "variable"  # the role in the key of a variable of --env, which is no package
# A response is named by its URL, a variable may be a secret, and a folder or a tree lies outside the venv.
ROLES_NOT_IN_A_PROBE = ("response", VARIABLE, "folder", "tree")
_ID_DIGITS = 12


@dataclass(frozen=True)
class RequestLine:
    """One thing that was asked for. It holds no path, name or secret of the host's."""

    use: str
    name: str  # of the package. For an address, what sort it is.
    text: str  # a requirement with no marker or URL, a value of --with or --model, or an address
    role: str = "wheel"
    origin: str = ""  # the name of the file that it came from, or "the command line"
    marker: Optional[str] = None
    url: Optional[str] = None
    index: Optional[str] = None
    locked: bool = False  # it is one of a lock's releases
    requires: Tuple[str, ...] = ()  # for METADATA
    folder: Optional[str] = None  # for the user's own project, the name under which its folder travels too
    id: str = ""

    @property
    def key(self) -> str:
        return package_key(self.role, self.name)

    @property
    def asks(self) -> bool:
        """Whether it brings its package in, and does not merely limit it."""
        return self.use in (REQUIREMENT, IMPLIED)

    @property
    def is_another_tools(self) -> bool:
        """Whether it stands for a package that the user installed themselves. Its origin is then the tool."""
        return self.use == IMPLIED and bool(self.origin)

    @property
    def with_marker(self) -> str:
        return f"{self.text}; {self.marker}" if self.marker else self.text

    def with_id(self, seed: str) -> RequestLine:
        return replace(self, id=short_hash(seed, vars(replace(self, id=""))))


@dataclass(frozen=True)
class FormerPackage:
    """A package of a base, which an update replaced or dropped."""

    key: str
    version: str
    digest: str  # the start of what a receipt knows its content by
    requested: bool = False


@dataclass(frozen=True)
class UpdateStep:
    """What one update changed of its base."""

    id: str
    withdrawn: Tuple[str, ...] = ()  # the ids of lines
    replaced: Tuple[FormerPackage, ...] = ()
    dropped: Tuple[FormerPackage, ...] = ()
    options: Tuple[str, ...] = ()  # those whose values it changed


@dataclass(frozen=True)
class RecordedRequest:
    lines: Tuple[RequestLine, ...] = ()
    options: Dict[str, Tuple[str, ...]] = field(default_factory=dict, hash=False)  # by flag, less its dashes
    steps: Tuple[UpdateStep, ...] = ()  # one for each update of the chain, the oldest first
    from_probe: bool = False  # whether the chain started from a probe or a receipt, which do not list everything

    @property
    def has_job(self) -> bool:
        return "rehearse-command" in self.options or "rehearse-script" in self.options

    @property
    def unlisted_roles(self) -> Tuple[str, ...]:
        """The sorts of thing that the target may need, although the bundle does not list them."""
        return ROLES_NOT_IN_A_PROBE if self.from_probe else ()


def package_key(role: str, name: str) -> str:
    """As a receipt lists it."""
    return f"{role} {name}"


def short_hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=vars).encode()).hexdigest()[:_ID_DIGITS]


def implied_line(role: str, name: str) -> RequestLine:
    """For a bundle or a receipt that records no request. Either gives the same id."""
    return RequestLine(IMPLIED, name, name, role).with_id("")


def request_faults(request: RecordedRequest) -> Iterator[str]:
    """A manifest is untrusted input, and both halves parse these lines."""
    on_wheels = [line for line in request.lines if line.role == "wheel"]
    yield from requirement_faults(line.with_marker for line in on_wheels if line.use in (*LIMITS, IMPLIED, FOUND_LIMIT))


def requirement_faults(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        try:
            if pep508.parse(line).url:
                yield f"the requirement {line!r} has a URL"
        except (ValueError, RecursionError):
            yield f"{line!r} is not a requirement"
