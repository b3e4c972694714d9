"""The values that a setup.py is read into, beside Python's own texts, numbers, lists, tuples, sets and dicts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bundler.repack.declined import DeclinedError

MACHINE = "the building machine"
PYTHON = "the version of Python"
_MOST_STEPS = 1_000_000  # real scripts take under 50,000
_BYTES_PER_STEP = 50


class Unknown:
    """A value that is not known. In a list or a set, or as a key of a dict, it stands for any number of items."""

    def __init__(self, cause: str = "code that would have to be run") -> None:
        self.cause = cause


@dataclass(frozen=True)
class Imported:
    """Something that is known only by its dotted name, such as `os.path.join`."""

    name: str


@dataclass(frozen=True)
class ByPython:
    """A value for each Python that a target may have, when they are not all the same."""

    values: tuple[Any, ...]


@dataclass(eq=False)
class OpenFile:
    content: str | bytes | Unknown


class PathText(str):
    """A `pathlib.Path`."""

    __slots__ = ()


class Budget:
    def __init__(self) -> None:
        self._left = _MOST_STEPS

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise DeclinedError("its setup.py is too involved to read")

    def spend_on_items(self, value: Any) -> None:
        """Pay for one pass over *value* that does not look into its items."""
        length = len(value) if isinstance(value, list | tuple | set | dict) else _length(value)
        self.spend(1 + length // _BYTES_PER_STEP)

    def spend_on(self, value: Any) -> int:
        """Pay for one pass over *value*, and return its size in characters and items."""
        size = 0
        for part in parts_of(value):
            length = _length(part)
            self.spend(1 + length // _BYTES_PER_STEP)
            size += 1 + length
        return size


def _length(part: Any) -> int:
    if isinstance(part, OpenFile):
        return _length(part.content)
    if isinstance(part, int):
        return part.bit_length()
    return len(part) if isinstance(part, str | bytes) else 0


def parts_of(value: Any) -> Iterator[Any]:
    """*value* and all that it holds, however deep."""
    ahead = [value]
    budget = Budget()  # a list may hold itself
    while ahead:
        part = ahead.pop()
        yield part
        budget.spend_on_items(part)
        if isinstance(part, dict):
            ahead += [*part.values(), *part]
        elif isinstance(part, list | tuple):
            ahead += part
        elif isinstance(part, set):
            ahead += sorted(part, key=lambda item: getattr(item, "cause", ""))


def as_unknown(value: Any) -> Unknown | None:
    """None for plain data, though it may hold something that is not."""
    if isinstance(value, Unknown):
        return value
    if isinstance(value, OpenFile):
        return as_unknown(value.content)
    if isinstance(value, ByPython):
        return Unknown(PYTHON)
    if isinstance(value, Imported) and value.name.partition(".")[0] in ("os", "sys", "platform", "sysconfig"):
        return Unknown(MACHINE)
    if value is None or isinstance(value, str | bytes | int | float | list | tuple | set | dict | slice):
        return None
    return Unknown()


def first_unknown(value: Any) -> Unknown | None:
    return next(filter(None, map(as_unknown, parts_of(value))), None)


def unknown_among(container: Any) -> Unknown | None:
    """What keeps the items of a container from being listed. An item may itself hold unknown values."""
    if not isinstance(container, list | tuple | set | dict):
        return as_unknown(container)
    return next((item for item in container if isinstance(item, Unknown)), None)


def items_of(value: Any) -> list[Any]:
    """What iterating over *value* gives, in the same order on any host."""
    if unknown := as_unknown(value):
        return [unknown]
    if isinstance(value, OpenFile) and not isinstance(value.content, Unknown):
        return list(value.content.splitlines(keepends=True))
    if isinstance(value, set):
        unknown = first_unknown(value)
        return [unknown] if unknown else sorted(value, key=repr)
    return list(value) if isinstance(value, list | tuple | dict | str) else [Unknown()]


def spoil(value: Any, unknown: Unknown) -> None:
    """Record that a list, set or dict may have been changed in any way."""
    if isinstance(value, list):
        value.append(unknown)
    elif isinstance(value, set):
        value.add(unknown)
    elif isinstance(value, dict):
        value[unknown] = unknown


def spoil_items(container: Any, unknown: Unknown) -> None:
    """Record that one of a container's items, it is not known which, has been handed out and may be changed."""
    if isinstance(container, list | tuple | dict):
        for item in list(container.values() if isinstance(container, dict) else container):
            spoil(item, unknown)
    if isinstance(container, defaultdict):
        spoil(container, unknown)
