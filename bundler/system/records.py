"""Turns parsed JSON or TOML into dataclasses, naming the faulty key when it cannot.

The annotations of a record are read at run time, on Python 3.8 too, so records spell them with ``typing``.
"""

from __future__ import annotations

import dataclasses
import difflib
from functools import lru_cache
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")

_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


class RecordError(ValueError):
    """The data does not have the record's shape."""


def load(record: type[T], data: object, *, strict: bool = False) -> T:
    """Build *record* from *data*. Unknown keys are ignored, or refused if *strict*."""
    return cast(T, _convert(record, data, "", strict))


@lru_cache(maxsize=None)
def _fields(record: Any) -> dict[str, tuple[Any, bool]]:
    hints = get_type_hints(record)
    missing = dataclasses.MISSING
    return {
        field.name: (hints[field.name], field.default is missing and field.default_factory is missing)
        for field in dataclasses.fields(record)
    }


def _expect(kind: type, value: Any, where: str) -> Any:
    if type(value) is not kind:
        raise RecordError(f"{where or 'the top level'} should be {_NAMES[kind]}")
    return value


def _convert(hint: Any, value: Any, where: str, strict: bool) -> Any:
    if hint in _NAMES:
        return _expect(hint, value, where)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union:
        return None if value is None else _convert(arguments[0], value, where, strict)
    if origin is tuple:
        items = enumerate(_expect(list, value, where))
        return tuple(_convert(arguments[0], item, f"{where}[{index}]", strict) for index, item in items)
    table = _expect(dict, value, where)
    prefix = f"{where}." if where else ""
    if origin is dict:
        return {key: _convert(arguments[1], item, prefix + key, strict) for key, item in table.items()}
    fields = _fields(hint)
    for key in sorted(table.keys() - fields.keys()) if strict else ():
        near = difflib.get_close_matches(key, fields, 1)
        raise RecordError(f"{prefix}{key} is not a known key" + (f"; did you mean {near[0]}?" if near else ""))
    values = {}
    for name, (field, required) in fields.items():
        if name in table:
            values[name] = _convert(field, table[name], prefix + name, strict)
        elif required:
            raise RecordError(f"{prefix}{name} is missing")
    return hint(**values)
