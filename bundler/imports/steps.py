"""Lists what importing a module is certain to do: the imports that it runs, and the attributes that it reads."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from bundler.imports.bindings import Bindings, absolute
from bundler.imports.conditions import Conditions, dotted

_EXITS = ("sys.exit", "exit", "quit")
# Any other context manager may swallow an error, or change how imports work.
_HARMLESS_CONTEXTS = ("warnings.catch_warnings", "torch.no_grad", "torch.inference_mode")
_LAZY_ANNOTATIONS = (3, 14)  # the first Python that does not evaluate them


class Import(msgspec.Struct, frozen=True, array_like=True, tag=0):
    """``import module``, or ``from module import names``."""

    line: int
    module: str
    names: tuple[str, ...] = ()


class AttributeUse(msgspec.Struct, frozen=True, array_like=True, tag=1):
    """Reads ``name.attribute.attribute``, where the name was bound by an import."""

    line: int
    chain: str


class ImportSteps:
    def __init__(self, tree: ast.Module, package: str, conditions: Conditions, bindings: Bindings) -> None:
        """*package* is what a relative import starts from."""
        self.certain: list[Import | AttributeUse] = []
        self.guarded: list[str] = []  # the modules that it may import, or may not
        self._package = package
        self._conditions = conditions
        self._chains: set[str] = set()
        is_postponed = ("__future__", "annotations") in bindings.imported.get("annotations", ())
        self._reads_annotations = not is_postponed and conditions.python < _LAZY_ANNOTATIONS
        self._run(tree.body, bindings.imported.keys() - bindings.defined)

    def _run(self, statements: Iterable[ast.stmt], imported: set[str]) -> None:
        """*imported* are the names that can only have come from an import."""
        for statement in statements:
            self._read(self._expressions_of(statement), imported)
            match statement:
                case ast.Import() | ast.ImportFrom():
                    self.certain += self._imports_of(statement)
                case ast.If(test, body, orelse) if (holds := self._conditions.judge(test)) is not None:
                    self._run(body if holds else orelse, imported)
                case ast.Try(body, handlers, orelse, finalbody) if all(map(_gives_up, handlers)):
                    self._run([*body, *orelse, *finalbody], imported)
                case ast.With(items, body) if all(map(_is_harmless, items)):
                    self._run(body, imported)
                case ast.ClassDef():
                    own = Bindings(statement.body, self._package)
                    self._run(statement.body, imported - own.defined - own.imported.keys())
                case ast.If() | ast.Try() | ast.With() | ast.For():
                    self._note_guarded(statement)

    def _imports_of(self, statement: ast.Import | ast.ImportFrom) -> list[Import]:
        if isinstance(statement, ast.Import):
            return [Import(statement.lineno, alias.name) for alias in statement.names]
        module = absolute(statement, self._package)
        names = tuple(alias.name for alias in statement.names if alias.name != "*")
        return [Import(statement.lineno, module, names)] if module else []

    def _note_guarded(self, statement: ast.AST) -> None:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for step in self._imports_of(statement):
                self.guarded += [step.module, *(f"{step.module}.{name}" for name in step.names)]
        for block in ("body", "handlers", "orelse", "finalbody"):
            for inner in getattr(statement, block, ()):
                self._note_guarded(inner)

    def _expressions_of(self, statement: ast.stmt) -> Sequence[ast.AST | None]:
        """Those that are evaluated whenever the statement is reached."""
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                arguments = statement.args
                annotated = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
                annotations = [*(argument.annotation for argument in annotated), statement.returns]
                always = [*statement.decorator_list, *arguments.defaults, *arguments.kw_defaults]
                return [*always, *annotations] if self._reads_annotations else always
            case ast.ClassDef():
                return [*statement.decorator_list, *statement.bases, *statement.keywords]
            case ast.AnnAssign():
                return [statement.value, statement.annotation if self._reads_annotations else None]
            case ast.Assign(value=first) | ast.AugAssign(value=first) | ast.Expr(first):
                return [first]
            case ast.If(test=first) | ast.For(iter=first):
                return [first]
        return []

    def _read(self, expressions: Sequence[ast.AST | None], imported: set[str]) -> None:
        for line, chain in _chains_in(expressions):
            if chain.partition(".")[0] in imported and chain not in self._chains:
                self._chains.add(chain)
                self.certain.append(AttributeUse(line, chain))


def _chains_in(expressions: Sequence[ast.AST | None]) -> Iterator[tuple[int, str]]:
    """Each ``a.b.c`` that evaluating the expressions is certain to read, with its line."""
    waiting: list[ast.AST] = list(filter(None, reversed(expressions)))
    while waiting:
        node = waiting.pop()
        match node:
            case ast.Name() | ast.Constant() | ast.Lambda():
                pass
            case ast.Attribute() if chain := dotted(node):
                yield node.lineno, chain
            case ast.BoolOp(values=[only, *_]) | ast.IfExp(test=only):
                waiting.append(only)
            case ast.Subscript(first, second) | ast.Compare(first, _, [second, *_]):
                waiting += [second, first]
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                waiting.append(node.generators[0].iter)
            case _:
                waiting += reversed(list(ast.iter_child_nodes(node)))


def _gives_up(handler: ast.ExceptHandler) -> bool:
    """Such a handler only rewords the error, so it guards nothing."""
    match handler.body[-1]:
        case ast.Expr(ast.Call(function)):
            return dotted(function) in _EXITS
        case last:
            return isinstance(last, ast.Raise)


def _is_harmless(item: ast.withitem) -> bool:
    return isinstance(item.context_expr, ast.Call) and dotted(item.context_expr.func) in _HARMLESS_CONTEXTS
