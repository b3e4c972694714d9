"""Runs the code cells of the notebook that is its argument, in order. It runs in the user's environment, on Python 3.8.

The cells go through IPython if the environment has it. If not, a line that begins with ! goes to the shell, and
magics that only time, plot or install are left out.
"""

from __future__ import annotations

import ast
import importlib
import importlib.util
import json
import linecache
import os
import re
import sys
from types import ModuleType

SUFFIX = ".ipynb"
# The bundle is what installs the packages, and there is no network to do it with.
_INSTALLS = re.compile(
    r"(?m)^([ \t]*)[!%] ?(\S*python\S* -m |\{sys\.executable\} -m |uv )?(pip3?|conda|mamba) install\b.*$"
)
_TIMED = re.compile(r"(?m)^([ \t]*)%time(it)? ")
_FOR_DISPLAY = re.compile(r"(?m)^([ \t]*)%%?(matplotlib|(re)?load_ext|autoreload|config|time|timeit|capture)\b.*$")
_SHELL = re.compile(r"(?m)^([ \t]*)!(?!=)(.+)$")


def cells_in(content: bytes) -> list[str]:
    """The source of each code cell. Raises ValueError if this is no Python notebook of format 4."""
    try:
        notebook = json.loads(content)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("it has no cells in format 4, which Jupyter has written since 2015") from error
    if not str(language).lower().startswith("python"):
        raise ValueError(f"its kernel is for {language}")
    return cells


def _run_with_ipython(cells: list[str]) -> None:
    shell = importlib.import_module("IPython").InteractiveShell.instance()
    shell.enable_gui = lambda gui=None: None  # there is no window to serve
    for cell in cells:
        shell.run_cell(cell, store_history=True).raise_error()


def _run_plainly(cells: list[str], notebook: str) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["display"] = print
    for number, cell in enumerate(cells, 1):
        name = f"{notebook}, cell {number}"
        source = _FOR_DISPLAY.sub(r"\1pass", _TIMED.sub(r"\1", cell))
        source = _SHELL.sub(lambda line: f"{line[1]}__import__('os').system({line[2]!r})", source)
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        try:
            code = compile(source, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except SyntaxError as error:
            if (error.text or "").lstrip().startswith("%"):
                sys.exit(f"{name} has a magic that only IPython runs: name ipython among the packages")
            raise
        awaitable = eval(code, vars(main))
        if awaitable:
            import asyncio  # it is slow to load, and few notebooks await

            asyncio.run(awaitable)


def main(notebook: str) -> None:
    with open(notebook, "rb") as file:
        cells = [_INSTALLS.sub(r"\1pass", cell) for cell in cells_in(file.read())]
    # As Jupyter starts a kernel.
    os.chdir(os.path.dirname(os.path.abspath(notebook)))
    sys.path[0], sys.argv = os.getcwd(), [notebook]
    os.environ.setdefault("MPLBACKEND", "agg")
    if importlib.util.find_spec("IPython"):
        _run_with_ipython(cells)
    else:
        _run_plainly(cells, os.path.basename(notebook))


if __name__ == "__main__":
    main(sys.argv[1])
