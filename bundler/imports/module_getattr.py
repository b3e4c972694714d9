"""Reads which names a module's ``__getattr__`` answers, where its code spells them all out.

That is how libraries keep a few deprecated names, such as ``__version__``. Any other ``__getattr__`` may answer all.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence


def names_answered(tree: ast.Module, source: str) -> set[str] | None:
    """None unless the module has one plain ``__getattr__``, which compares the name with literals and else raises."""
    if source.count("__getattr__") != 1:
        return None
    for statement in tree.body:
        match statement:
            case ast.FunctionDef("__getattr__", ast.arguments(args=[parameter]), body, decorator_list=[]):
                return _answered_by(body, parameter.arg)
    return None


def _answered_by(body: Sequence[ast.stmt], parameter: str) -> set[str] | None:
    for position, statement in enumerate(body):
        match statement:
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
                continue
            case ast.Raise():
                return set()
            case ast.If(test, _, otherwise):
                compared = _literals_compared(test, parameter)
                later = _answered_by([*otherwise, *body[position + 1 :]], parameter)
                return None if compared is None or later is None else compared | later
            case _:
                return None
    return None  # it returns None, which is an answer


def _literals_compared(test: ast.expr, parameter: str) -> set[str] | None:
    """Of ``name == "a"``, or ``name in ("a", "b")``."""
    match test:
        case ast.Compare(ast.Name(name), [ast.Eq()], [ast.Constant(str(literal))]) if name == parameter:
            return {literal}
        case ast.Compare(ast.Name(name), [ast.In()], [ast.Tuple(items) | ast.List(items) | ast.Set(items)]):
            literals = [str(item.value) for item in items if isinstance(item, ast.Constant)]
            return set(literals) if name == parameter and len(literals) == len(items) else None
    return None
