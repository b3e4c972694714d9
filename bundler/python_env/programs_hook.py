"""Lets this environment's Python find the programs and shared libraries that bundle installed, with no activation.

Install copies this file into site-packages, where a .pth file has it run at every start, so it imports next to nothing.

A process cannot change its own LD_LIBRARY_PATH. So when a compiled module or ctypes fails for want of a library that
was carried, that library is opened by its path and the load is tried again. The machine's own libraries come first, and
no other program sees these.
"""

from __future__ import annotations

import _imp
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any, Callable


def apply(first: list[str], last: list[str], variables: dict[str, str], libraries: str, preloaded: list[str]) -> None:
    """*first* and *last* are folders for the two ends of PATH. A variable that the user has set stays as it is.

    *libraries* is the folder of the shared libraries. The machine's own copies of the *preloaded* ones are too old for
    the others there, and a process has only one copy of each.
    """
    if first or last:
        own = os.environ.get("PATH", os.defpath).split(os.pathsep)
        _put_first.extend(folder for folder in first if folder not in own)
        others = [folder for folder in own if folder not in _put_first]
        os.environ["PATH"] = os.pathsep.join([*_put_first, *others, *(each for each in last if each not in own)])
    for name, value in variables.items():
        os.environ.setdefault(name, value)
    if libraries:
        _libraries.add(libraries, preloaded)


class _CarriedLibraries:
    def __init__(self) -> None:
        self._folders: list[str] = []
        self._opened: dict[str, str] = {}  # the path of each, by the name that was asked for

    def add(self, folder: str, preloaded: list[str]) -> None:
        try:
            import _ctypes
        except ImportError:  # a Python that was built without libffi finds them only when it is activated
            return
        if not self._folders:
            self._dlopen = _ctypes.dlopen
            _ctypes.dlopen = self._retrying(_ctypes.dlopen)
            _imp.create_dynamic = self._retrying(_imp.create_dynamic)
            # An earlier .pth file may have imported these.
            if "ctypes" in sys.modules:
                vars(sys.modules["ctypes"])["_dlopen"] = _ctypes.dlopen
            if "ctypes.util" in sys.modules:
                self._extend_find_library(sys.modules["ctypes.util"])
            sys.meta_path.insert(0, self)
        self._folders.append(folder)
        for name in preloaded:
            self._open(name)

    def _open(self, name: str) -> bool:
        """Whether that made it known to the loader, by its soname."""
        paths = [os.path.join(folder, name) for folder in self._folders]
        path = next(filter(os.path.isfile, paths), None)
        if not path or name in self._opened or os.sep in name:
            return False
        self._dlopen(path, os.RTLD_LOCAL)
        self._opened[name] = path
        return True

    def _retrying(self, load: Callable[..., Any]) -> Callable[..., Any]:
        def load_with_carried_libraries(*arguments: Any) -> Any:
            while True:
                try:
                    return load(*arguments)
                except (ImportError, OSError) as error:
                    # In every language, the loader's message begins with the name that it could not find.
                    absent = str(error).partition(": ")[0]
                    try:
                        is_opened = self._open(absent)
                    except OSError as cause:
                        raise error from cause
                    if arguments[0] == absent and absent in self._opened:
                        # ctypes asked for it by a name, such as libsox.so, that need not be its soname.
                        arguments = (self._opened[absent], *arguments[1:])
                    elif not is_opened:
                        raise

        return load_with_carried_libraries

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Waits for the import of ctypes.util, which is too slow to import at every start."""
        if name != "ctypes.util":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if not spec:
            return None
        run_module = spec.loader.exec_module

        def run_and_extend(module: Any) -> None:
            run_module(module)
            self._extend_find_library(module)

        spec.loader.exec_module = run_and_extend
        return spec

    def _extend_find_library(self, util: Any) -> None:
        find_on_machine = util.find_library

        def find_library(name: str) -> str | None:
            found: str | None = find_on_machine(name)
            if found:
                return found
            for folder in filter(os.path.isdir, self._folders):
                # cffi asks for a whole file name here, when the loader has not found it.
                files = [file for file in os.listdir(folder) if file == name or f"{file}.".startswith(f"lib{name}.so.")]
                if files:
                    return os.path.join(folder, min(files))
            return None

        util.find_library = find_library


# A layered venv calls `apply` for itself, and then for the environment below.
_put_first: list[str] = []
_libraries = _CarriedLibraries()
