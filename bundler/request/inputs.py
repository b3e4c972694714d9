"""The requirements, indexes and settings in a request's arguments and files, in one form for every file format."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packaging.specifiers import SpecifierSet

from bundler.errors import UsageError
from bundler.request.bad_lines import BadLine
from bundler.request.metadata_edits import MetadataEdits
from bundler.request.requirement import Requirement
from bundler.target.model import Target

if TYPE_CHECKING:
    from bundler.python_env.distributions import Distribution

_VARIABLE = re.compile(r"\$\{([A-Za-z0-9_]+)\}")
_SECRET_NAME = re.compile(r"TOKEN|PASS|SECRET|KEY|CRED|AUTH|PAT\b", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w=-]{6,}")


class Stated(NamedTuple):
    """A setting, and where it was made."""

    value: str
    origin: str


class AddressUse(Enum):
    """What an address is for. Indexes are asked in this order."""

    EXTRA_INDEX = auto()
    MAIN_INDEX = auto()
    FALLBACK_INDEX = auto()
    FIND_LINKS = auto()


@dataclass(frozen=True)
class Address:
    location: str  # a URL, or a path on this host
    use: AddressUse
    origin: str
    is_from_host: bool = False  # as opposed to named by the request or its files


@dataclass(frozen=True)
class PythonRange:
    """The Pythons that a project or a lock is for."""

    alternatives: Sequence[SpecifierSet]
    origin: str

    def allows(self, python: str) -> bool:
        return any(versions.contains(python, prereleases=True) for versions in self.alternatives)

    def __str__(self) -> str:
        return " or ".join(map(str, self.alternatives))


@dataclass(frozen=True)
class BackendClue:
    """Something in a file that implies a backend, such as an index's URL or a pin with a label."""

    backend_on: Callable[[Target], str | None]
    origin: str
    cure: str | None  # how to have another backend all the same. None: just name it.
    is_locked: bool = False  # then no flag overrules it


@dataclass
class Inputs:
    # what
    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    overrides: list[Requirement] = field(default_factory=list)  # each replaces every requirement on its package
    build_constraints: list[Requirement] = field(default_factory=list)
    metadata_edits: MetadataEdits = field(default_factory=MetadataEdits)
    r_packages: list[str] = field(default_factory=list)  # like luz==0.4.0
    projects: list[Path] = field(default_factory=list)  # the folders of the user's own code
    files_given: list[str] = field(default_factory=list)  # as in `Requirement.given_in`
    installed: dict[str, Distribution] = field(default_factory=dict)  # by name, what --from-env has pinned
    unnamed_project: Path | None = None  # the job's folder, if it travels though --add does not name it
    locked: bool = False  # the wants are a whole environment, to which nothing may be added
    pre: bool = False
    require_hashes: bool = False
    exclude_newer: Stated | None = None
    # for
    python_ranges: list[PythonRange] = field(default_factory=list)
    target_defaults: dict[str, Stated] = field(default_factory=dict)  # by the field of a request that they stand in for
    backend_clues: list[BackendClue] = field(default_factory=list)
    # from
    addresses: list[Address] = field(default_factory=list)  # of several main indexes, the first counts
    flat_indexes: set[str] = field(
        default_factory=set
    )  # those in a `Requirement.index` that list all files on one page
    no_index: bool = False
    best_match: bool = False
    cran_url: Stated | None = None
    settings_read: set[Path] = field(default_factory=set)  # the folders whose uv settings are in here already
    proxy_indexes: list[str] = field(default_factory=list)  # the places where a project has one for uv
    secrets: dict[str, str] = field(default_factory=dict)
    # to tell the user
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[BadLine] = field(default_factory=list)  # a bad line stops no reading, so that one run tells of all

    def expand(self, words: str) -> str:
        """Fill in each ${VARIABLE}. A value that may be a secret is remembered, so that it is never shown or stored."""

        def value_of(match: re.Match[str]) -> str:
            placeholder, name = match[0], match[1]
            value = os.environ.get(name)
            if value is None:
                raise UsageError(f"the variable {name} is not set; set it")
            has_secret_name = len(value) > 3 and _SECRET_NAME.search(name)
            is_token_in_url = "://" in words and _TOKEN.fullmatch(value)
            if has_secret_name or is_token_in_url:
                self.secrets[value] = placeholder
            return value

        return _VARIABLE.sub(value_of, words)
