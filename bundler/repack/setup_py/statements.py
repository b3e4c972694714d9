"""Follows the statements of a setup.py to its one call of `setup()`."""

from __future__ import annotations

import ast
import re
import threading
import warnings
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from bundler.repack.declined import DeclinedError
from bundler.repack.sdist import Sdist
from bundler.repack.setup_py.expressions import ExpressionReader, Function, Scope
from bundler.repack.setup_py.library import ARGUMENTS, ROOT
from bundler.repack.setup_py.values import (
    MACHINE,
    PYTHON,
    Imported,
    Unknown,
    as_unknown,
    items_of,
    spoil,
    unknown_among,
)

_SETUP = ("setuptools.setup", "distutils.core.setup")
_EXITS = ("sys.exit", "exit", "quit", "os._exit")
# What any build can import. Whether it finds anything else depends on the machine, or on the version of Python.
_ALWAYS_THERE = re.compile(
    r"(setuptools|distutils\.core)\.(setup|find_(namespace_)?packages|Extension|Command|\*)|(os\.path|__future__)\.\w+"
    r"|setuptools\.command\..*|setuptools|os|os\.path|sys|re|io|ast|codecs|glob|pathlib|json|argparse|collections|functools|itertools"
    r"|importlib|logging|multiprocessing|platform|shutil|subprocess|typing|unittest|warnings"
)
_HARMLESS_TO_CHANGE = re.compile(
    r"os\.(environ|link)|sys\.(path|dont_write_bytecode)|(__)?builtins(__)?\..*|.*\.__doc__"
)
_LONGEST_SCRIPT = 500_000
_DEEPEST_CALL = 12
_PARSING = threading.Lock()  # the filters for warnings are shared by all threads


class _Jump(Enum):
    """Why the rest of a block is not reached."""

    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


@dataclass
class _Frame:
    """One call of a function, or the script itself."""

    outer_doubt: Unknown | None = None  # whether the call is made at all
    result: Any = None
    yielded: list[Any] | None = None
    global_names: set[str] = field(default_factory=set)
    may_have_returned: Unknown | None = None
    may_have_left_loop: Unknown | None = None


class _SetupCalled(Exception):
    """Ends the reading: the wheel is built within that call, so what follows cannot change it."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.keywords = keywords


def read_setup_py(sdist: Sdist, *, states_pythons: bool) -> dict[str, Any]:
    """The keyword arguments of `setup()`. Any of their values may be unknown, or hold something that is.

    With *states_pythons*, the metadata already keeps the package from the Pythons on which the script would stop.
    """
    reader = _StatementReader(sdist)
    scope: Scope = ChainMap({"__name__": "__main__", "__file__": f"{ROOT}/setup.py", "__doc__": Unknown()})
    try:
        reader.block(_parse(sdist.read_text("setup.py")), scope)
    except _SetupCalled as call:
        if reader.refuses_some_python and not (states_pythons or call.keywords.get("python_requires")):
            raise DeclinedError("its setup.py stops on some versions of Python, and it does not state which") from None
        return call.keywords
    except RecursionError as error:
        raise DeclinedError("its setup.py is too involved to read") from error
    raise DeclinedError("its setup.py does not plainly call setup()")


def is_python_3(source: bytes) -> bool:
    """A module that is too long to parse quickly is taken to be."""
    try:
        _parse(source)
    except DeclinedError:
        return len(source) > _LONGEST_SCRIPT
    return True


def _parse(source: str | bytes) -> list[ast.stmt]:
    if len(source) > _LONGEST_SCRIPT:
        raise DeclinedError("its setup.py is too involved to read")
    try:
        with _PARSING, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of old escapes in its strings
            # The oldest Python that fetch runs on, so that a newer host accepts nothing more.
            return ast.parse(source, feature_version=(3, 10)).body
    except (SyntaxError, ValueError, MemoryError) as error:
        raise DeclinedError("its setup.py is not Python 3.10") from error


class _StatementReader(ExpressionReader):
    def __init__(self, sdist: Sdist) -> None:
        super().__init__(sdist)
        self._frames = [_Frame()]
        self.refuses_some_python = False

    def block(self, statements: Sequence[ast.stmt], scope: Scope) -> _Jump | None:
        frame = self._frames[-1]
        for statement in statements:
            self.budget.spend()
            with self.doubting(frame.may_have_returned or frame.may_have_left_loop):
                jump = self._statement(statement, scope)
            if jump:
                return jump
        return None

    def _maybe(self, statements: Sequence[ast.stmt], scope: Scope, doubt: Unknown) -> None:
        """Read a block that may or may not be reached."""
        with self.doubting(doubt):
            jump = self.block(statements, scope)
        if jump is _Jump.RETURN:
            self._frames[-1].may_have_returned = doubt
        elif jump:
            self._frames[-1].may_have_left_loop = doubt

    def _statement(self, node: ast.stmt, scope: Scope) -> _Jump | None:
        frame = self._frames[-1]
        match node:
            case ast.Expr(value=ast.Yield() | ast.YieldFrom() as yielding) if frame.yielded is not None:
                value = self.doubt or self.value(yielding.value, scope)
                frame.yielded += items_of(value) if isinstance(yielding, ast.YieldFrom) else [value]
                self.budget.spend_on(value)
            case ast.Expr():
                self.value(node.value, scope)
            case ast.Assign():
                value = self.value(node.value, scope)
                for target in node.targets:
                    self.assign(target, value, scope)
            case ast.AnnAssign():
                self.assign(node.target, self.value(node.value, scope), scope)
            case ast.AugAssign():
                self._augment(node, scope)
            case ast.Delete():
                for target in node.targets:
                    self.assign(target, Unknown(), scope)
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.FunctionDef(decorator_list=[]):
                self._bind(node.name, Function(node.args, node.body, scope), scope)
            case ast.FunctionDef() | ast.ClassDef():
                scope[node.name] = Imported(f"its own {node.name}")
            case ast.Global():
                frame.global_names.update(node.names)
            case ast.If():
                return self._if(node, scope)
            case ast.For() | ast.While():
                return self._loop(node, scope)
            case ast.With():
                for item in node.items:
                    value = self.value(item.context_expr, scope)
                    if item.optional_vars:
                        self.assign(item.optional_vars, value, scope)
                return self.block(node.body, scope)
            case ast.Try():
                return self._try(node, scope)
            case ast.Return():
                frame.result = self.value(node.value, scope)
                return _Jump.RETURN
            case ast.Break():
                return _Jump.BREAK
            case ast.Continue():
                return _Jump.CONTINUE
            case ast.Raise():
                self._stop()
            case ast.Assert():
                if self.truth(node.test, scope) is False:
                    self._stop()
            case ast.Pass():
                pass
            case _:
                raise DeclinedError(f"line {node.lineno} of its setup.py is too involved to read")
        return None

    def _stop(self) -> None:
        """The script raises or exits here. Where only its own files decide that, its author has seen it pass."""
        if not self.doubt:
            raise DeclinedError("its setup.py stops with an error")
        if self.doubt.cause == MACHINE:
            raise DeclinedError("its setup.py may stop with an error, depending on the building machine")
        self.refuses_some_python |= self.doubt.cause == PYTHON

    def _if(self, node: ast.If, scope: Scope) -> _Jump | None:
        truth = self.truth(node.test, scope)
        if isinstance(truth, bool):
            return self.block(node.body if truth else node.orelse, scope)
        self._maybe(node.body, scope, truth)
        self._maybe(node.orelse, scope, truth)
        return None

    def _loop(self, node: ast.For | ast.While, scope: Scope) -> _Jump | None:
        frame = self._frames[-1]
        outer = frame.may_have_left_loop
        items = items_of(self.value(node.iter, scope)) if isinstance(node, ast.For) else [Unknown()]
        jump = None
        for item in items:
            if isinstance(node, ast.For):
                self.assign(node.target, item, scope)
            else:
                self.value(node.test, scope)
            if isinstance(item, Unknown):
                # Twice, so that what the first round changes is unknown where the second round tests it.
                self._maybe(node.body, scope, item)
                self._maybe(node.body, scope, item)
            else:
                jump = self.block(node.body, scope)
            if jump in (_Jump.BREAK, _Jump.RETURN):
                break
        doubt, frame.may_have_left_loop = frame.may_have_left_loop, outer
        if jump is _Jump.RETURN:
            frame.may_have_returned = frame.may_have_returned or doubt
        if doubt:
            self._maybe(node.orelse, scope, doubt)
        elif jump not in (_Jump.BREAK, _Jump.RETURN):
            return self.block(node.orelse, scope)
        return jump if jump is _Jump.RETURN and not doubt else None

    def _try(self, node: ast.Try, scope: Scope) -> _Jump | None:
        """The handlers are passed over if nothing in the body can raise. What follows a thing that can is in doubt."""
        outer_risk, self.risk = self.risk, None
        risk = jump = None
        for position, statement in enumerate((*node.body, *node.orelse)):
            with self.doubting(risk):
                jump = self.block([statement], scope)
            if node.handlers and position < len(node.body):
                risk = risk or self.risk
            if jump:
                break
        if risk:
            if jump:
                self._maybe([ast.Return() if jump is _Jump.RETURN else ast.Break()], scope, risk)
                jump = None
            for handler in node.handlers:
                self._maybe(handler.body, scope, risk)
        self.risk = outer_risk or self.risk
        return self.block(node.finalbody, scope) or jump

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                name, meaning = alias.asname or alias.name, f"{node.module}.{alias.name}"
                needed = meaning
            else:
                name, needed = alias.asname or alias.name.partition(".")[0], alias.name
                meaning = alias.name if alias.asname else name
            if not _ALWAYS_THERE.fullmatch(needed):
                self.risk = Unknown("what is installed on the building machine")
            value = self.library.imported(meaning.replace("distutils.core.", "setuptools.", 1))
            # If a doubtful import is not made, the script cannot use the name either.
            scope[name] = self.doubt if self.doubt and scope.get(name, value) != value else value

    def _bind(self, name: str, value: Any, scope: Scope) -> None:
        frame = self._frames[-1]
        if name in frame.global_names:
            scope.maps[-1][name] = self.doubt or value
        elif self.doubt and self.doubt is not frame.outer_doubt and name in scope.maps[0]:
            self._spoil_both(scope[name], value, self.doubt)
            scope[name] = self.doubt
        else:
            # A name that had no value can have only this one where it is used.
            scope[name] = value

    def _spoil_both(self, old: Any, new: Any, doubt: Unknown) -> None:
        """A change through a name that may mean either of two lists could not be followed."""
        spoil(old, doubt)
        spoil(new, doubt)

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name():
                self._bind(target.id, value, scope)
            case ast.Tuple() | ast.List():
                items = items_of(value)
                is_starred = any(isinstance(each, ast.Starred) for each in target.elts)
                if is_starred or len(items) != len(target.elts):
                    items = [as_unknown(value) or Unknown()] * len(target.elts)
                for each, item in zip(target.elts, items, strict=True):
                    self.assign(each, item, scope)
            case ast.Starred():
                self.assign(target.value, value, scope)
            case ast.Subscript():
                self._set_item(self.value(target.value, scope), self.value(target.slice, scope), value)
            case ast.Attribute():
                owner = self.value(target.value, scope)
                if isinstance(owner, Imported):
                    _require_harmless_change(f"{owner.name}.{target.attr}")

    def _set_item(self, container: Any, key: Any, value: Any) -> None:
        if isinstance(container, Imported):
            _require_harmless_change(container.name)
            self.library.has_changed_variables |= container.name == "os.environ"
        elif isinstance(container, tuple):
            raise DeclinedError("its setup.py changes what cannot be changed")
        elif isinstance(container, dict):
            container[self.as_key(key)] = self.doubt or value
        else:
            spoil(container, self.doubt or Unknown())

    def _augment(self, node: ast.AugAssign, scope: Scope) -> None:
        old, more = self.value(node.target, scope), self.value(node.value, scope)
        if isinstance(old, list) and isinstance(node.op, ast.Add):
            self.library.call_method(old, "extend", [more], {}, self.doubt)
        elif isinstance(old, dict | set) and isinstance(node.op, ast.BitOr):
            self.library.call_method(old, "update", [more], {}, self.doubt)
        else:
            self.assign(node.target, self.combine(node.op, old, more), scope)

    def call(self, function: Any, arguments: list[Any], keywords: dict[Any, Any], scope: Scope) -> Any:
        if isinstance(function, Function):
            return self._call_function(function, arguments, keywords)
        if not isinstance(function, Imported):
            raise DeclinedError(f"its setup.py calls what depends on {(as_unknown(function) or Unknown()).cause}")
        if function.name in _SETUP:
            return self._setup(arguments, keywords)
        if function.name in _EXITS:
            return self._stop()
        if function.name == "exec":
            return self._read_other_file(arguments, scope)
        if function.name in ("map", "filter") and len(arguments) == 2:
            return self._map_or_filter(function.name, arguments[0], items_of(arguments[1]), scope)
        if function.name == "compile" and arguments:
            return arguments[0]
        if function.name in ("globals", "locals"):
            return scope.maps[-1 if function.name == "globals" else 0]
        return self.library.call(function.name, arguments, keywords)

    def _map_or_filter(self, which: str, function: Any, items: list[Any], scope: Scope) -> Any:
        if isinstance(function, Unknown):
            return function
        results = []
        for item in items:
            self.budget.spend()
            result = item if function is None else self.call(function, [item], {}, scope)
            if unknown := as_unknown(item) or unknown_among(result):
                results.append(unknown)
            elif which == "map" or result:
                results.append(result if which == "map" else item)
        return results

    def _setup(self, arguments: list[Any], keywords: dict[Any, Any]) -> None:
        if unknown := self.doubt or unknown_among(keywords):
            raise DeclinedError(f"its setup.py makes the call of setup() depend on {unknown.cause}")
        if arguments or self.library.argv != list(ARGUMENTS):
            raise DeclinedError("its setup.py does not plainly call setup()")
        self.budget.spend_on(keywords)
        raise _SetupCalled(keywords)

    def _read_other_file(self, arguments: list[Any], scope: Scope) -> None:
        """`exec`, with which scripts read a version.py."""
        source, *namespaces = arguments or [None]
        if not isinstance(source, str | bytes) or not all(isinstance(namespace, dict) for namespace in namespaces):
            raise DeclinedError("its setup.py runs code that it works out")
        self.budget.spend(len(source) // 10)
        self._in_frame(_Frame(), _parse(source), ChainMap(*namespaces[::-1]) if namespaces else scope)

    def _call_function(self, function: Function, arguments: list[Any], keywords: dict[Any, Any]) -> Any:
        frame = _Frame(outer_doubt=self.doubt)
        nodes = list(ast.walk(ast.Module(function.body, [])))
        self.budget.spend(len(nodes) // 10)
        if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes):
            frame.yielded = []
        self._in_frame(frame, function.body, function.scope.new_child(self._parameters(function, arguments, keywords)))
        return frame.yielded if frame.yielded is not None else frame.may_have_returned or frame.result

    def _in_frame(self, frame: _Frame, body: list[ast.stmt], scope: Scope) -> None:
        if len(self._frames) > _DEEPEST_CALL:
            raise DeclinedError("its setup.py is too involved to read")
        self._frames.append(frame)
        self.block(body, scope)
        self._frames.pop()

    def _parameters(self, function: Function, arguments: list[Any], keywords: dict[Any, Any]) -> dict[str, Any]:
        parameters = function.parameters
        names = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
        defaults = dict(zip(names[::-1], parameters.defaults[::-1], strict=False))
        for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
            defaults[parameter.arg] = default or ast.Constant(None)

        bound = {name: self.value(default, function.scope) for name, default in defaults.items()}
        if unknown := unknown_among(keywords):
            bound = dict.fromkeys([*names, *defaults], unknown)
        bound.update(zip(names, arguments, strict=False))
        named = {name: value for name, value in keywords.items() if name in names or name in defaults}
        bound.update(named)
        if parameters.vararg:
            bound[parameters.vararg.arg] = tuple(arguments[len(names) :])
        if parameters.kwarg:
            bound[parameters.kwarg.arg] = {name: value for name, value in keywords.items() if name not in named}
        return bound


def _require_harmless_change(name: str) -> None:
    if not _HARMLESS_TO_CHANGE.fullmatch(name):
        raise DeclinedError(f"its setup.py changes {name}")
