"""How an option of `bundle fetch` is declared. The options themselves are the fields in model.py.

One call of :func:`option` gives the flag, the key of a spec and the field of the API's `Request`. The field's
annotation says what sort of value it takes, and a `Sequence` can be repeated.
"""

from __future__ import annotations

import dataclasses
import re
import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any

from bundler.errors import UsageError
from bundler.format.components import KINDS

_ONE_DAY = 86400


class Inherit(Enum):
    """When an update takes an option from its base, if it gives no value of its own.

    The default is the `inherit` of the option's group. Without one it is ALWAYS, but NEVER for an option with a `role`,
    and for paths and locations, which are the host's. An option that is never inherited is not recorded.
    """

    NEVER = auto()
    ALWAYS = auto()
    WITH_FILES = auto()  # when one of the base's requirement files is given again
    WITH_MODEL = auto()  # when a model that it was given for is asked for again
    WITH_REHEARSAL = auto()  # only under --rehearse: a base is untrusted input, and must not make fetch run anything


@dataclass(frozen=True)
class Option:
    default: object
    help: str  # empty for an argument of the command, which has no flag
    metavar: str | None = None
    key: str = ""  # the long flag without its dashes; by default the field's name
    short: str | None = None
    choices: tuple[str, ...] = ()
    kinds: tuple[str, ...] = tuple(KINDS)  # the kinds of bundle that it applies to
    or_with: str | None = None  # the field of another option, beside which it applies to every kind
    only_with: tuple[str, ...] = ()  # the fields of other options, without one of which it means nothing
    for_resolving: bool = False  # it steers the choice of packages, so it cannot go with a lock
    is_location: bool = False  # text that is a URL or a path; a spec's paths start from the spec's folder
    inherit: Inherit | None = None
    role: str | None = None  # of the packages that it names. An update keeps them, and --upgrade names them again.
    # These come from the field.
    name: str = ""
    type: type = str
    repeats: bool = False

    @property
    def flag(self) -> str:
        return self.short if self.short in ("-r", "-c") else f"--{self.key}"

    def checked(self, value: Any) -> object:
        """*value* as the field holds it. One value may stand for a list, and text for a path or a number.

        Flags, specs and the API all come through here, and so take the same values.
        """
        if value is None:
            return None
        if not self.repeats:
            return self._checked_item(value)
        items = [value] if isinstance(value, str | Path) else value
        return tuple(map(self._checked_item, items))

    def _checked_item(self, value: Any) -> object:
        if self.choices:
            return self._checked_choice(value)
        if self.type is int:
            return self._checked_count(value)
        if self.type is float:
            return self._checked_seconds(value)
        return Path(value) if self.type is Path else value

    def _checked_choice(self, value: object) -> str:
        choice = str(value).strip().lower()
        if choice not in self.choices:
            raise UsageError(f"{self.flag} cannot be {value!r}", hint=f"choose from {', '.join(self.choices)}")
        return choice

    def _checked_count(self, value: object) -> int:
        if not re.fullmatch(r"[0-9]{1,6}", str(value).strip()):
            raise UsageError(f"{self.flag} cannot be {value}", hint="give a whole number, like 5")
        return int(str(value))

    def _checked_seconds(self, value: object) -> float:
        is_number = re.fullmatch(r"[0-9]*\.?[0-9]+", str(value).strip())
        if not is_number or not 0 < float(str(value)) <= _ONE_DAY:
            raise UsageError(f"{self.flag} cannot be {value}", hint="give a number of seconds, like 30")
        return float(str(value))


def option(default: object, help: str, metavar: str | None = None, **details: Any) -> Any:
    """Declare a field of a request. *details* are fields of :class:`Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(default, help, metavar, **details)})


@cache
def options_of(group: type) -> dict[str, Option]:
    """The options of a group, or of the whole request, by the names of their fields."""
    annotations = typing.get_type_hints(group)
    options = {}
    for field in dataclasses.fields(group):
        declared: Option = field.metadata["option"]
        annotation = annotations[field.name]
        options[field.name] = replace(
            declared,
            name=field.name,
            key=declared.key or field.name.strip("_").replace("_", "-"),
            type=(*typing.get_args(annotation), annotation)[0],  # str, of `str | None` and of `Sequence[str]`
            repeats=typing.get_origin(annotation) is Sequence,
        )
    return options


def split_at_commas(values: Sequence[str]) -> list[str]:
    """The words of a flag that may be repeated, or be given several with commas between them."""
    return [word.strip() for word in ",".join(values).split(",") if word.strip()]
