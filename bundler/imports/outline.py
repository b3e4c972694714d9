"""Parses a module without the bodies of its functions.

Those are most of the code, and an import does not run them. Leaving them out makes parsing several times faster, and
removes most syntax that is newer than this Python.
"""

from __future__ import annotations

import ast
import re
import warnings

# A line, with any further lines that a string or a backslash joins to it. A string that is never closed runs to the end
# of its line or of the file, so that no text is scanned twice.
_LINE = re.compile(
    r"""(?:
        [^\n'"\#\\]+
      | \#[^\n]*
      | \"\"\"(?:[^"\\]+|\\.?|"(?!""))*(?:\"\"\")?
      | '''(?:[^'\\]+|\\.?|'(?!''))*(?:''')?
      | "(?:[^"\\\n]+|\\.?)*"?
      | '(?:[^'\\\n]+|\\.?)*'?
      | \\.?
    )*\n?""",
    re.VERBOSE | re.DOTALL,
)
_ENDS_IN_COLON = re.compile(r"[^#]*:\s*(#.*\s*)?$")


def parse(source: str) -> ast.Module | None:
    """The module's tree, in which function bodies may be missing. None if this Python cannot parse it."""
    return _parse(without_function_bodies(source)) or _parse(source)


def _parse(source: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of bad escapes in strings, which are not our user's concern
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def without_function_bodies(source: str) -> str:
    """Each body becomes ``pass``, and every other line keeps its number. A module's ``__getattr__`` stays whole.

    It goes by indentation alone. Where that misleads, a bracket is left unmatched, and the result does not parse.
    """
    kept = []
    inside: tuple[str, ...] = ()  # how a line of the current function starts
    in_body = False
    for line in _LINE.findall(source):
        code = line.lstrip()
        if not code or code[0] == "#":
            kept.append(line)
            continue
        if in_body and line.startswith(inside):
            kept.append("\n" * line.count("\n"))
            continue
        in_body = False
        if code.startswith(("def ", "async def ")) and not line.startswith("def __getattr__("):
            indent = line[: -len(code)]
            inside = (indent + " ", indent + "\t")
        elif not line.startswith(inside) and code[0] not in ")]":
            inside = ()
        if inside and _ENDS_IN_COLON.match(code):
            in_body = True
            line = line.partition("#")[0].rstrip() + " pass\n"
        kept.append(line)
    return "".join(kept)
