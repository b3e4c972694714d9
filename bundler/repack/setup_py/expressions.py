"""Works out the value of an expression in a setup.py, as far as it can be known."""

from __future__ import annotations

import ast
import operator
import posixpath
from abc import ABC, abstractmethod
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bundler.repack.declined import DeclinedError
from bundler.repack.sdist import Sdist
from bundler.repack.setup_py.library import FAILURES, SetupLibrary, is_safe_to_format, merge
from bundler.repack.setup_py.values import (
    MACHINE,
    Budget,
    ByPython,
    Imported,
    PathText,
    Unknown,
    as_unknown,
    first_unknown,
    items_of,
    spoil,
    spoil_items,
    unknown_among,
)

Scope = ChainMap[Any, Any]

_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mod: operator.mod,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}


@dataclass(eq=False)
class Function:
    """One that the script defines."""

    parameters: ast.arguments
    body: list[ast.stmt]
    scope: Scope


class ExpressionReader(ABC):
    def __init__(self, sdist: Sdist) -> None:
        self.budget = Budget()
        self.library = SetupLibrary(sdist, self.budget)
        self.doubt: Unknown | None = None  # set while reading code that may or may not be reached
        self.risk: Unknown | None = None  # the last thing read that might have raised an exception

    @abstractmethod
    def call(self, function: Any, arguments: list[Any], keywords: dict[Any, Any], scope: Scope) -> Any:
        """Return what calling *function* gives, and note what it changes."""

    @abstractmethod
    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        """Bind the names in *target*, or change the item that it stands for."""

    @contextmanager
    def doubting(self, doubt: Unknown | None) -> Iterator[None]:
        before = self.doubt
        if doubt:
            # A new one each time, so that a doubt within a function can be told from a doubt about its call.
            self.doubt = Unknown(MACHINE if before and before.cause == MACHINE else doubt.cause)
        try:
            yield
        finally:
            self.doubt = before

    def value(self, node: ast.expr | None, scope: Scope) -> Any:
        value = self._value(node, scope) if node else None
        self.budget.spend_on_items(value)
        if isinstance(value, Unknown | Imported):  # a name or an attribute may well not exist
            self.risk = as_unknown(value)
        return value

    def truth(self, node: ast.expr, scope: Scope) -> bool | Unknown:
        return self._truth(self.value(node, scope))

    def _truth(self, value: Any) -> bool | Unknown:
        return unknown_among(value) or bool(value)

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Name():
                return scope[node.id] if node.id in scope else self._undefined(node.id, scope)
            case ast.Attribute():
                return self.library.attribute(self.value(node.value, scope), node.attr)
            case ast.List():
                return self._items(node.elts, scope)
            case ast.Tuple():
                return tuple(self._items(node.elts, scope))
            case ast.Set():
                return self.library.call("set", [self._items(node.elts, scope)], {})
            case ast.Dict():
                return self._table(node.keys, node.values, scope)
            case ast.Slice():
                bounds = [self.value(bound, scope) for bound in (node.lower, node.upper, node.step)]
                return slice(*bounds) if all(isinstance(bound, int | None) for bound in bounds) else Unknown()
            case ast.Subscript():
                return self._item(self.value(node.value, scope), self.value(node.slice, scope))
            case ast.BinOp():
                return self.combine(node.op, self.value(node.left, scope), self.value(node.right, scope))
            case ast.Compare():
                return self._comparison(node, scope)
            case ast.UnaryOp(op=ast.Not()):
                truth = self.truth(node.operand, scope)
                return truth if isinstance(truth, Unknown) else not truth
            case ast.UnaryOp(op=ast.USub()):
                return self.combine(ast.Sub(), 0, self.value(node.operand, scope))
            case ast.BoolOp():
                return self._and_or(node, scope)
            case ast.IfExp():
                return self._conditional(node, scope)
            case ast.JoinedStr():
                return self.library.call_method("", "join", [self._items(node.values, scope)], {}, None)
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.library.call("str", [self.value(node.value, scope)], {})
            case ast.ListComp() | ast.GeneratorExp():
                return list(self._comprehension([node.elt], node.generators, scope.new_child()))
            case ast.SetComp():
                items = list(self._comprehension([node.elt], node.generators, scope.new_child()))
                return self.library.call("set", [items], {})
            case ast.DictComp():
                pairs = list(self._comprehension([node.key, node.value], node.generators, scope.new_child()))
                return self.library.call("dict", [pairs], {})
            case ast.Lambda():
                return Function(node.args, [ast.Return(node.body)], scope)
            case ast.NamedExpr():
                value = self.value(node.value, scope)
                self.assign(node.target, value, scope)
                return value
            case ast.Call():
                return self._call(node, scope)
            case ast.FormattedValue() | ast.UnaryOp():
                self.value(node.value if isinstance(node, ast.FormattedValue) else node.operand, scope)
                return Unknown()
        raise DeclinedError(f"line {node.lineno} of its setup.py is too involved to read")

    def _undefined(self, name: str, scope: Scope) -> Any:
        """A built-in, unless `from setuptools import *` has brought it."""
        has_star = scope.get("*") == Imported("setuptools.*")
        if has_star and name in ("setup", "find_packages", "find_namespace_packages", "Extension"):
            return Imported(f"setuptools.{name}")
        return Imported(name)

    def _items(self, nodes: Sequence[ast.expr], scope: Scope) -> list[Any]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += items_of(self.value(node.value, scope))
                self.budget.spend(len(items))
            else:
                items.append(self.value(node, scope))
        return items

    def _table(self, keys: Sequence[ast.expr | None], values: Sequence[ast.expr], scope: Scope) -> dict[Any, Any]:
        table: dict[Any, Any] = {}
        for key, value in zip(keys, values, strict=True):
            if key:
                table[self.as_key(self.value(key, scope))] = self.value(value, scope)
            else:
                merge(table, self.value(value, scope), None)
                self.budget.spend(len(table))
        return table

    def as_key(self, value: Any) -> Any:
        return value if isinstance(value, str | int | None) else as_unknown(value) or Unknown()

    def _item(self, container: Any, key: Any) -> Any:
        if isinstance(container, dict) and isinstance(key, str) and not unknown_among(container):
            return container[key] if isinstance(container, defaultdict) else container.get(key, Unknown())
        if isinstance(container, list | tuple) and isinstance(key, int) and not unknown_among(container):
            return container[key] if -len(container) <= key < len(container) else Unknown()
        item = self._apply(operator.getitem, container, key)
        if isinstance(item, Unknown):
            spoil_items(container, item)
        return item

    def combine(self, operation: ast.AST, left: Any, right: Any) -> Any:
        self.budget.spend_on([left, right])
        if isinstance(operation, ast.Add) and isinstance(left, list | tuple) and type(left) is type(right):
            return operator.add(left, right)
        if isinstance(operation, ast.Is | ast.IsNot) and (right is None or isinstance(right, bool)):
            return as_unknown(left) or (left is right) == isinstance(operation, ast.Is)
        if isinstance(operation, ast.In | ast.NotIn) and right == Imported("os.environ") and isinstance(left, str):
            return self.library.variable(left) or isinstance(operation, ast.NotIn)
        if isinstance(operation, ast.Div) and isinstance(left, PathText):
            return self._apply(
                lambda folder, name: PathText(posixpath.normpath(posixpath.join(folder, name))), left, right
            )
        is_formatting = isinstance(operation, ast.Mod) and isinstance(left, str | bytes)
        if is_formatting and not is_safe_to_format(left, right, self.budget):
            return first_unknown(right) or Unknown()
        if type(operation) not in _OPERATORS:
            return first_unknown([left, right]) or Unknown()
        return self._apply(_OPERATORS[type(operation)], left, right)

    def _apply(self, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        self.budget.spend_on([left, right])
        if isinstance(left, ByPython) and not first_unknown(right):
            results = [self._apply(function, each, right) for each in left.values]
            is_settled = all(result == results[0] for result in results)
            return first_unknown(results) or (results[0] if is_settled else ByPython(tuple(results)))
        try:
            return first_unknown([left, right]) or function(left, right)
        except FAILURES:
            return Unknown()

    def _comparison(self, node: ast.Compare, scope: Scope) -> Any:
        operands = [self.value(operand, scope) for operand in (node.left, *node.comparators)]
        results = list(map(self.combine, node.ops, operands, operands[1:]))
        return False if any(result is False for result in results) else first_unknown(results) or True

    def _and_or(self, node: ast.BoolOp, scope: Scope) -> Any:
        stops_at = isinstance(node.op, ast.Or)
        doubt = None
        for operand in node.values:
            with self.doubting(doubt):
                value = self.value(operand, scope)
            truth = self._truth(value)
            if truth is stops_at:
                # `unknown and False` is false either way.
                return value if not doubt or isinstance(value, bool) else doubt
            if isinstance(truth, Unknown):
                doubt = doubt or truth
        return doubt or value

    def _conditional(self, node: ast.IfExp, scope: Scope) -> Any:
        truth = self.truth(node.test, scope)
        if isinstance(truth, bool):
            return self.value(node.body if truth else node.orelse, scope)
        with self.doubting(truth):
            spoil(self.value(node.body, scope), truth)
            spoil(self.value(node.orelse, scope), truth)
        return truth

    def _comprehension(self, results: list[ast.expr], loops: list[ast.comprehension], scope: Scope) -> Iterator[Any]:
        if not loops:
            values = self._items(results, scope)
            yield values[0] if len(values) == 1 else (self.as_key(values[0]), values[1])
            return
        loop, *inner = loops
        for item in items_of(self.value(loop.iter, scope)):
            self.assign(loop.target, item, scope)
            truth = self.truth(ast.BoolOp(ast.And(), loop.ifs), scope) if loop.ifs else True
            if doubt := next((each for each in (item, truth) if isinstance(each, Unknown)), None):
                with self.doubting(doubt):
                    list(self._comprehension(results, inner, scope))
                yield doubt
            elif truth:
                yield from self._comprehension(results, inner, scope)

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else None
        risk = self.risk
        callee = self.value(node.func.value if isinstance(node.func, ast.Attribute) else node.func, scope)
        if isinstance(callee, Imported):
            self.risk = risk  # the call's result tells whether it is understood
        arguments = self._items(node.args, scope)
        names = [ast.Constant(keyword.arg) if keyword.arg else None for keyword in node.keywords]
        keywords = self._table(names, [keyword.value for keyword in node.keywords], scope)
        if method and isinstance(callee, Imported):
            callee = Imported(f"{callee.name}.{method}")
        elif method:
            return self.library.call_method(callee, method, arguments, keywords, self.doubt)
        return self.call(callee, arguments, keywords, scope)
