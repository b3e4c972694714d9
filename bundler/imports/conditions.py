"""Judges the condition of an ``if``, where the target alone decides it."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from bundler.system import text
from bundler.target import patch_levels
from bundler.target.model import Target
from bundler.target.tags import marker_values

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}


class _UndecidedError(Exception):
    pass


class Conditions:
    """The conditions of one module, whose ``__name__`` is *module*."""

    def __init__(self, target: Target, module: str) -> None:
        self.python = text.numbers(target.python_series)[:2]
        markers = marker_values(target)
        self._facts = {
            "__name__": module,
            "TYPE_CHECKING": False,
            "typing.TYPE_CHECKING": False,
            "t.TYPE_CHECKING": False,
            "sys.platform": markers["sys_platform"],
            "os.name": markers["os_name"],
            "platform.system()": markers["platform_system"],
            "sys.version_info.major": self.python[0],
            "sys.version_info.minor": self.python[1],
        }

    def judge(self, test: ast.expr) -> bool | None:
        """None if it may go either way."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            verdict = self.judge(test.operand)
            return None if verdict is None else not verdict
        if isinstance(test, ast.BoolOp):
            verdicts = {self.judge(value) for value in test.values}
            decisive = isinstance(test.op, ast.Or)
            if decisive in verdicts:
                return decisive
            return None if None in verdicts else not decisive
        try:
            # The target may have any patch level of its Python, so a condition must come out the same for all.
            verdicts = {bool(_value(test, self._facts_at(patch))) for patch in patch_levels.LEVELS}
        except (_UndecidedError, TypeError, IndexError, ValueError):
            return None
        return verdicts.pop() if len(verdicts) == 1 else None

    def _facts_at(self, patch: int) -> dict[str, object]:
        return {**self._facts, "sys.version_info": (*self.python, patch, "final", 0)}


def dotted(node: ast.expr) -> str | None:
    """``a.b.c``, if the expression is nothing more than that."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(attributes)]) if isinstance(node, ast.Name) else None


def _value(node: ast.expr, facts: Mapping[str, object]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return tuple(_value(item, facts) for item in items)
        case ast.Name() | ast.Attribute() if (name := dotted(node) or "") in facts:
            return facts[name]
        case ast.Call(function, [], []) if (call := f"{dotted(function)}()") in facts:
            return facts[call]
        case ast.Call(ast.Attribute(subject, "startswith"), [prefix], []):
            return str.startswith(_value(subject, facts), _value(prefix, facts))
        case ast.Subscript(subject, ast.Slice(None, ast.Constant(int(end)), None)):
            return _value(subject, facts)[:end]
        case ast.Subscript(subject, ast.Constant(int(index))):
            return _value(subject, facts)[index]
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
            return _COMPARISONS[type(comparison)](_value(left, facts), _value(right, facts))
    raise _UndecidedError
