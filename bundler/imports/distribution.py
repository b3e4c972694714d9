"""The modules of one wheel or folder. Each is summarised when it is first needed, and the summaries can be saved."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Protocol

import msgspec

from bundler.imports.summary import OPAQUE, Summary, summarise
from bundler.target.model import Target

_IN_DATA_FOLDER = re.compile(r"^(\./)?([^/]+\.data/(purelib|platlib)/)?")
_MODULE_FILE = re.compile(r"(?P<path>[^.]+)(\.pyc?|(\.[\w-]+)?\.(so|pyd))")
_MENTIONED_NAME = re.compile(r"""(?:\n(?:def |class )?| as |["']|\n +\w+\.(?=\w+,\n))(\w+)""")


class Archive(Protocol):
    def names(self) -> Iterable[str]:
        """The path of every member, with forward slashes."""

    def read(self, name: str) -> bytes | None:
        """None if the member cannot be read, or is too large to parse."""


class _Learnt(msgspec.Struct):
    files: dict[str, str]  # the member that holds each module
    folders: set[str]  # each of which imports as a package, whether or not it has an __init__.py
    has_pth_file: bool
    summaries: dict[str, msgspec.Raw] = {}  # decoded on demand, since another plan may need few of them
    declared: dict[str, frozenset[str]] = {}


class ParsedDistribution:
    def __init__(self, name: str, archive: Archive, target: Target, saved: bytes | None = None) -> None:
        """*saved* is what `save` gave for the same archive and the same target."""
        self.name = name
        self.has_news = not saved  # whether there is anything to save
        self._archive = archive
        self._target = target
        self._learnt = msgspec.msgpack.decode(saved, type=_Learnt) if saved else _list(archive.names())
        self._summaries: dict[str, Summary] = {}
        self.files = self._learnt.files
        self.folders = self._learnt.folders
        self.has_pth_file = self._learnt.has_pth_file

    def save(self) -> bytes:
        self.has_news = False
        return msgspec.msgpack.encode(self._learnt)

    def is_package(self, module: str) -> bool:
        return self.files[module].rpartition("/")[2].startswith("__init__.")

    def summary(self, module: str) -> Summary:
        if module not in self._summaries:
            if stored := self._learnt.summaries.get(module):
                self._summaries[module] = msgspec.msgpack.decode(stored, type=Summary)
            else:
                self._summaries[module] = self._summarise(module)
                self._learnt.summaries[module] = msgspec.Raw(msgspec.msgpack.encode(self._summaries[module]))
                self.has_news = True
        return self._summaries[module]

    def _summarise(self, module: str) -> Summary:
        member = self.files[module]
        content = self._archive.read(member) if member.endswith(".py") else None
        if content is None:
            return OPAQUE
        package = module if self.is_package(module) else module.rpartition(".")[0]
        return summarise(content, module, package, self._target)

    def declared_in(self, member: str) -> frozenset[str]:
        """Every name that the file defines at its top level, imports with ``as``, quotes, or lists one to a line."""
        if member not in self._learnt.declared:
            content = self._archive.read(member) or b""
            self._learnt.declared[member] = frozenset(_MENTIONED_NAME.findall(content.decode(errors="replace")))
            self.has_news = True
        return self._learnt.declared[member]


def _list(members: Iterable[str]) -> _Learnt:
    learnt = _Learnt({}, set(), has_pth_file=False)
    for member in sorted(members, key=_precedence):
        path = _without_dotted_folders(_IN_DATA_FOLDER.sub("", member))
        folder = path.rpartition("/")[0]
        learnt.has_pth_file |= not folder and path.endswith(".pth")
        learnt.folders.add(folder.partition(".")[0].replace("/", "."))
        if "__pycache__" not in folder and (match := _MODULE_FILE.fullmatch(path)):
            learnt.files[match["path"].removesuffix("/__init__").replace("/", ".")] = member
    for folder in list(learnt.folders):
        learnt.folders.update(parents(folder))
    learnt.folders.discard("")
    return learnt


def _without_dotted_folders(path: str) -> str:
    """A folder such as vendor/gql-0.2.0 is no package, but what lies in it is found once it is on ``sys.path``."""
    parts = path.split("/")
    parts[1:-1] = [folder.replace(".", "-") for folder in parts[1:-1]]
    return "/".join(parts)


def _precedence(member: str) -> tuple[bool, ...]:
    """Python takes a package before a module of the same name, compiled code before source, and bytecode last."""
    return "/__init__." in member, member.endswith((".so", ".pyd")), member.endswith(".py")


def parents(module: str) -> list[str]:
    """The packages above a module, the outermost first."""
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts))]
