"""Lists the names that the statements of a module or a class may bind, in any branch."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable

from bundler.imports.conditions import dotted

# Where an imported name came from: a module and one of its attributes, or a top-level module and "".
Origin = tuple[str, str]

_TAKE_A_NAME_HARMLESSLY = ("getLogger", "get_logger", "filterwarnings", "warn", "version")


class Bindings:
    def __init__(self, statements: Iterable[ast.stmt], package: str, *, in_expressions: bool = False) -> None:
        """*package* is what a relative import starts from.

        Expressions are most of the nodes and seldom bind a name, so they are entered only with *in_expressions*.
        """
        self.defined: set[str] = set()  # by anything but an import
        self.imported: dict[str, set[Origin]] = defaultdict(set)
        self.stars: list[str] = []  # the modules of its `import *`
        self.attributes: list[tuple[str, str]] = []  # those that it sets, each after the object that it is set on
        self.is_open = False  # whether it hands its namespace to code that may add to it
        self._package = package
        waiting: list[ast.AST] = list(statements)
        while waiting:
            node = waiting.pop()
            if in_expressions or not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store):
                waiting += self._bind(node)

    def _bind(self, node: ast.AST) -> Iterable[ast.AST]:
        """Returns the nodes inside it that are in the same scope."""
        match node:
            case ast.Constant() | ast.Lambda():
                return ()
            case ast.Name(name, context):
                if isinstance(context, ast.Store):
                    self.defined.add(name)
                return ()
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                self.defined.add(name)
                return ()
            case ast.Import(aliases):
                self._bind_modules(aliases)
                return ()
            case ast.ImportFrom():
                self._bind_attributes(absolute(node, self._package), node.names)
                return ()
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                self.defined.add(name)
            case ast.Attribute(subject, name, ast.Store()):
                self.attributes.append((dotted(subject) or "", name))
            case ast.Call(ast.Name("vars" | "locals"), []) | ast.Call(ast.Name("exec")):
                self.is_open = True
            case ast.Expr(ast.Call() as call) if _hands_over_module(call):
                self.is_open = True
        return ast.iter_child_nodes(node)

    def _bind_modules(self, aliases: Iterable[ast.alias]) -> None:
        for alias in aliases:
            parent, _, last = alias.name.rpartition(".")
            top = alias.name.partition(".")[0]
            self.imported[alias.asname or top].add((parent, last) if alias.asname and parent else (top, ""))

    def _bind_attributes(self, module: str, aliases: Iterable[ast.alias]) -> None:
        for alias in aliases:
            if alias.name == "*":
                self.stars.append(module)
            else:
                self.imported[alias.asname or alias.name].add((module, alias.name))


def _hands_over_module(call: ast.Call) -> bool:
    """A statement such as ``install_aliases(__name__)`` is there for what it does to the module."""
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    is_harmless = (dotted(call.func) or "").endswith(_TAKE_A_NAME_HARMLESSLY)
    return not is_harmless and any(dotted(argument) in ("__name__", "__package__") for argument in arguments)


def absolute(statement: ast.ImportFrom, package: str) -> str:
    """The module that it imports from, or "" if a relative import leads out of *package*."""
    if not statement.level:
        return statement.module or ""
    parts = package.split(".") if package else []
    if statement.level > len(parts):
        return ""
    return ".".join(filter(None, [*parts[: len(parts) - statement.level + 1], statement.module]))
