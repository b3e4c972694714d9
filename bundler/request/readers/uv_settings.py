"""uv's settings, which are the same in a uv.toml, under [tool.uv] and in its variables."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata
from bundler.errors import UsageError
from bundler.net import urls
from bundler.request import settings
from bundler.request.inputs import Address, AddressUse, Inputs, Stated
from bundler.request.readers.table import Table, load_toml
from bundler.system import text
from bundler.target import pep508

_ADDRESS_KEYS = {
    "index-url": AddressUse.MAIN_INDEX,
    "extra-index-url": AddressUse.EXTRA_INDEX,
    "find-links": AddressUse.FIND_LINKS,
}
# These change which releases uv takes, though not where from. Each has its harmless value, and what to do instead.
_NOT_APPLIED = {
    "resolution": ("highest", "lock with uv, and give its lock to -r"),
    "exclude-newer-package": (None, "limit those packages with -c, or give uv's lock to -r"),
    "prerelease-package": (None, "name a pre-release in those packages' requirements"),
    "no-binary": (False, "published wheels are preferred to building"),
    "no-binary-package": (None, "published wheels are preferred to building"),
}
_HOURS = {"h": 1, "d": 24, "w": 168}


@dataclass(frozen=True)
class UvIndex:
    """One of uv's `index` tables."""

    name: str
    url: str
    origin: str
    is_default: bool = False
    is_explicit: bool = False  # only for the packages that name it as their source
    is_flat: bool = False

    @property
    def url_with_login(self) -> str:
        return with_login(self.url, "UV_INDEX", self.name)

    @property
    def use(self) -> AddressUse:
        if self.is_flat:
            return AddressUse.FIND_LINKS
        return AddressUse.MAIN_INDEX if self.is_default else AddressUse.EXTRA_INDEX


def with_login(url: str, prefix: str, index_name: str) -> str:
    """*url* with the login that variables such as PREFIX_NAME_PASSWORD hold for the index."""
    stem = f"{prefix}_{re.sub(r'[^A-Z0-9]', '_', index_name.upper())}"
    user, password = os.environ.get(f"{stem}_USERNAME", ""), os.environ.get(f"{stem}_PASSWORD", "")
    if not urls.is_remote(url):
        return url
    urls.check_url(url)
    if not (user or password):
        return url
    scheme, _, rest = urls.redact(url).partition("://")
    login = ":".join(quote(part, safe="", errors="surrogateescape") for part in (user, password))
    return f"{scheme}://{login}@{rest}"


def location_of(words: str, folder: Path) -> str:
    """An index's URL, or its path from *folder* as a URL."""
    return words.rstrip("/") if urls.is_remote(words) else urls.local_path(words, folder).absolute().as_uri()


def looks_flat(location: str) -> bool:
    if urls.is_remote(location):
        return location.endswith(".html")
    return any(urls.local_path(location).glob("*.whl"))


def settings_in(folder: Path) -> Table | None:
    """As for uv, a uv.toml takes the place of the [tool.uv] beside it."""
    if os.path.isfile(folder / "uv.toml"):
        return load_toml(folder / "uv.toml")
    if os.path.isfile(folder / "pyproject.toml"):
        tool = load_toml(folder / "pyproject.toml").table("tool")
        return tool.table("uv") if "uv" in tool else None
    return None


def indexes_of(table: Table) -> Iterator[UvIndex]:
    for entry in table.tables("index"):
        yield UvIndex(
            name=entry.text("name"),
            url=location_of(entry.required_text("url"), table.path.parent),
            origin=table.origin("index"),
            is_default=entry.flag("default"),
            is_explicit=entry.flag("explicit"),
            is_flat=entry.text("format") == "flat",
        )


def indexes_in_variables() -> Iterator[UvIndex]:
    for variable in ("UV_INDEX", "UV_DEFAULT_INDEX"):
        for word in (settings.variable(variable) or "").split():
            named = re.fullmatch(r"([\w.-]+)=(.*)", word)
            name, location = named.groups() if named else ("", word)
            yield UvIndex(name, location_of(location, Path()), variable, is_default=variable == "UV_DEFAULT_INDEX")


def indexes_beside(lock: Path) -> dict[str, UvIndex]:
    """The indexes of a lock's project, by URL. They say what the lock does not: the login, and which are flat."""
    table = settings_in(lock.parent) or Table({}, lock)
    flat = [UvIndex("", location_of(words, lock.parent), "", is_flat=True) for words in table.texts("find-links")]
    return {index.url: index for index in (*flat, *indexes_of(table))}


def addresses_in(table: Table) -> Iterator[Address]:
    """The indexes and find-links that any package may come from, which leaves the explicit indexes out."""
    for index in indexes_of(table):
        if not index.is_explicit:
            yield Address(index.url_with_login, index.use, index.origin)
    for section in (table.table("pip"), table):
        for key, use in _ADDRESS_KEYS.items():
            for words in section.texts(key):
                yield Address(location_of(words, table.path.parent), use, section.origin(key))


def first_text(table: Table, key: str) -> Stated | None:
    """A setting's value under [pip] or, failing that, at the top level."""
    sections = (table.table("pip"), table)
    return next((Stated(section.text(key), section.origin(key)) for section in sections if section.text(key)), None)


def read_policy(table: Table, inputs: Inputs) -> None:
    """Apply the settings that say how releases are chosen, such as `prerelease` and `index-strategy`."""
    for section in (table.table("pip"), table):
        for key, value in section.data.items():
            apply_setting(key, value, section.origin(key), inputs)
        read_dependency_metadata(section, inputs)
    for entry in table.tables("index"):
        for key in ("exclude-newer", "exclude-newer-package"):
            if key in entry:
                inputs.warnings.append(f"did not apply {entry.origin(key)}: one date holds for all indexes")


def read_dependency_metadata(table: Table, inputs: Inputs) -> None:
    """Apply `dependency-metadata`, of uv's settings or of its lock, which replaces what a package says it needs."""
    key = "dependency-metadata"
    for entry in table.tables(key):
        name, lines = canonicalize_name(entry.required_text("name")), entry.texts("requires-dist")
        for line in lines:
            try:
                pep508.parse(line)
            except (InvalidRequirement, RecursionError) as error:
                raise entry.error("requires-dist", f"has a line that is no requirement: {line}") from error
        requires_python = str(entry.specifier("requires-python"))
        inputs.metadata_edits.replacements.append(Metadata(name, entry.text("version"), tuple(lines), requires_python))
        inputs.remarks.append(f"took the requirements of {name} from {table.origin(key)}, in place of its own")


def apply_setting(key: str, value: object, origin: str, inputs: Inputs) -> None:
    if key == "no-index" and value is True:
        inputs.no_index = True
        inputs.remarks.append(f"using no index, from {origin}")
    elif key == "index-strategy" and str(value).startswith("unsafe-"):
        inputs.best_match = True
        inputs.remarks.append(f"taking each package's best release from all the indexes, from {origin}")
    elif key == "prerelease" and value == "allow":
        inputs.pre = True
        inputs.remarks.append(f"taking pre-releases too, from {origin}")
    elif key == "exclude-newer" and value and not inputs.exclude_newer:
        inputs.exclude_newer = Stated(_as_date(str(value)), origin)
    elif key in _NOT_APPLIED and value and value != _NOT_APPLIED[key][0]:
        inputs.warnings.append(f"did not apply {origin}: {_NOT_APPLIED[key][1]}")


class ConflictItem(NamedTuple):
    """An extra or a group of one project in a workspace, or the project itself."""

    project: str
    kind: str  # "extra", "group" or "project"
    name: str = ""


def conflicts_in(table: Table, project: str) -> list[list[ConflictItem]]:
    """uv's `conflicts`. Of each list, at most one may be taken. *project* is for the items that name none."""
    return [list(map(partial(_choice, project=project), row)) for row in table.rows("conflicts")]


def _choice(item: Table, project: str) -> ConflictItem:
    project = canonicalize_name(item.text("package") or project)
    for kind in ("extra", "group"):
        if kind in item:
            return ConflictItem(project, kind, canonicalize_name(item.text(kind)))
    return ConflictItem(project, "project")


def require_no_conflict(
    conflicts: Iterable[list[ConflictItem]], taken: Collection[ConflictItem], roots: Collection[str], path: Path
) -> None:
    """The choices of the projects in *roots* are the user's, and are named by their flags."""

    def describe(choice: ConflictItem) -> str:
        if not choice.name:
            return choice.project
        if choice.project in roots:
            return f"--{choice.kind} {choice.name}"
        return f"the {choice.kind} {choice.name} of {choice.project}"

    for conflict in conflicts:
        clashing = [describe(choice) for choice in conflict if choice in taken]
        if len(clashing) > 1:
            raise UsageError(f"{path} says that {text.listing(clashing)} conflict", hint="choose one of them")


def _as_date(words: str) -> str:
    """uv also takes an age, like "7 days" or P1W."""
    spans = re.findall(r"([0-9]{1,4})\s*([hdw])[a-z]*", words.lower())
    if not spans:
        return words
    age = timedelta(hours=sum(int(count) * _HOURS[unit] for count, unit in spans))
    return (datetime.now(timezone.utc) - age).isoformat(timespec="seconds")
