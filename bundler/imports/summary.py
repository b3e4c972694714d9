"""Reduces the source of one module to what linking needs. A summary is plain data, so that it can be cached."""

from __future__ import annotations

import ast
import re
from importlib.util import decode_source

import msgspec

from bundler.imports import module_getattr, outline
from bundler.imports.bindings import Bindings, Origin
from bundler.imports.conditions import Conditions
from bundler.imports.steps import AttributeUse, Import, ImportSteps
from bundler.target.model import Target

# Raise it whenever the same source would give another summary, since those in users' caches are then stale.
REVISION = 4

# These are sought in the whole text, since a function may be called during the import. A match in a comment can only
# hide a fault. Each pattern starts with a literal, which `re` finds many times faster than anything else.
_WRITES_GLOBALS = re.compile(r"globals\(\)(?!\.(?:get|items|keys|values|copy)\(|\[[^\]\n]*\](?!\s*=[^=])|:)")
_FINDS_ITSELF = re.compile(r"module(?:s\[|s\.get\(|\()\s*__(?:name|package|spec)__")
_GLOBAL_STATEMENT = re.compile(r"global ([\w, ]+)")
_REGISTERS = re.compile(r"modules(?:\[([^\n=]{1,200})\]\s*=(?!=)|\.(?:setdefault|update)\(\s*([^\n,]*))")
_CHANGES_PATH = re.compile(r"sys\.path(?:\.(?:insert|append|extend)\(|(?:\[[\d:]*\])?\s*\+?=[^=])")
_EXTENDS_PACKAGE = re.compile(r"__path__(?:\s*\+?=[^=]|\.(?:insert|append|extend)\(|\[:\w*\]\s*=)")
_ASSIGNS_ATTRIBUTE = re.compile(r"\n[ \t]*(?![ \t]|self\.|cls\.)(\w[\w.]*)\.(\w+) *=[^=]")
_SETS_ATTRIBUTE = re.compile(r"""setattr\(\s*(?!self\b|cls\b)([\w.]+),\s*(?:["'](\w+)["'])?""")
_WRITES_DICT = re.compile(r"\n[ \t]*(?![ \t]|self\.|cls\.)([\w.]+)\.__dict__(?:\[|\.update|\.setdefault)")
_LOOKS_UP_MODULE = re.compile(r"""modules\[["']([\w.]+)["']\]""")
_BIND_IN_EXPRESSIONS = (":=", "vars()", "locals()", "exec(")
_QUOTED_MODULE = re.compile(r"""["']([\w.]+)["']""")


class Summary(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    # What importing it does.
    steps: tuple[Import | AttributeUse, ...] = ()
    guarded: frozenset[str] = frozenset()  # the modules that it may import, or may not

    # The names that it may have.
    defined: frozenset[str] = frozenset()
    imported: dict[str, frozenset[Origin]] = {}
    stars: frozenset[str] = frozenset()
    exports: frozenset[str] | None = None  # its `__all__`, if that is one plain list
    is_open: bool = False  # it makes names at run time

    # What it may do to other modules.
    patches: frozenset[str] = frozenset()  # "nn.Foo" if it sets Foo on something called nn; "nn.*" if it may set any
    registers: frozenset[str] = frozenset()  # the names that it puts into `sys.modules`, or lists for its finder
    makes_modules: bool = False  # under names that it works out at run time
    has_finder: bool = False  # it may put one on `sys.meta_path`, to answer for any name
    changes_path: bool = False


# Stands for a module that is compiled, or cannot be read.
OPAQUE = Summary(is_open=True, makes_modules=True)


def summarise(content: bytes, module: str, package: str, target: Target) -> Summary:
    """*package* is the module itself if the file is an ``__init__.py``, and otherwise its parent."""
    try:
        source = decode_source(content)
        tree = outline.parse(source)
        return _summarise(source, tree, package, Conditions(target, module)) if tree else OPAQUE
    except (SyntaxError, UnicodeError, LookupError, RecursionError):
        return OPAQUE


def _summarise(source: str, tree: ast.Module, package: str, conditions: Conditions) -> Summary:
    bindings = Bindings(tree.body, package, in_expressions=any(sign in source for sign in _BIND_IN_EXPRESSIONS))
    for names in _GLOBAL_STATEMENT.findall(source):
        bindings.defined.update(names.replace(",", " ").split())
    steps = ImportSteps(tree, package, conditions, bindings)

    has_getattr = "__getattr__" in bindings.defined or "__getattr__" in bindings.imported
    answered = module_getattr.names_answered(tree, source) if has_getattr else set()
    bindings.defined.update(answered or ())
    reaches_namespace = bool(_WRITES_GLOBALS.search(source) or _FINDS_ITSELF.search(source))
    keys = [_QUOTED_MODULE.fullmatch(stored or passed) for stored, passed in _REGISTERS.findall(source)]
    has_finder = "meta_path" in source
    registered = [key[1] for key in keys if key]
    if has_finder:
        registered += [name for name in _QUOTED_MODULE.findall(source) if "." in name]
    has_import_hook = has_finder or bool(_EXTENDS_PACKAGE.search(source))
    return Summary(
        steps=tuple(steps.certain),
        guarded=frozenset(steps.guarded),
        defined=frozenset(bindings.defined),
        imported={name: frozenset(origins) for name, origins in bindings.imported.items()},
        stars=frozenset(bindings.stars),
        exports=_exports(tree) if source.count("__all__") == 1 else None,
        is_open=bindings.is_open or answered is None or reaches_namespace,
        patches=_patches(source, bindings),
        registers=frozenset(registered),
        makes_modules=bindings.is_open or has_import_hook or not all(keys),
        has_finder=has_finder,
        changes_path="addsitedir" in source or bool(_CHANGES_PATH.search(source)),
    )


def _exports(tree: ast.Module) -> frozenset[str] | None:
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items)):
                names = [str(item.value) for item in items if isinstance(item, ast.Constant)]
                return frozenset(names) if len(names) == len(items) else None
    return None


def _patches(source: str, bindings: Bindings) -> frozenset[str]:
    found = [*bindings.attributes, *_ASSIGNS_ATTRIBUTE.findall(source), *_SETS_ATTRIBUTE.findall(source)]
    found += [(module, "") for module in _LOOKS_UP_MODULE.findall(source)]
    if "__dict__" in source:
        found += [(subject, "") for subject in _WRITES_DICT.findall(source)]
    patches: set[str] = set()
    for subject, attribute in found:
        alias = subject.rpartition(".")[2]
        real_names = [name or module for module, name in bindings.imported.get(alias, ())]
        patches.update(f"{name}.{attribute or '*'}" for name in [alias, *real_names])
    return frozenset(patches)
