"""Finds the user's settings that have other copies loaded in place of an environment's own modules and libraries."""

from __future__ import annotations

import json
import os
import pkgutil
import re
from importlib.machinery import PathFinder
from pathlib import Path

from bundler.python_env.check import Step
from bundler.python_env.interpreter import Interpreter
from bundler.system import disk, process, text

_SHADOWABLE = re.compile(r"lib(nvJitLink|nvrtc|cudnn\w*)\.so[.0-9]*")
_ASK_PATH = "import sys; del sys.path[0]; import json; print(); print(json.dumps(sys.path))"


def warnings(python: Interpreter) -> list[Step]:
    return [*_of_modules(python), *_of_libraries(python.sites, os.environ.get("LD_LIBRARY_PATH", ""))]


def _of_modules(python: Interpreter) -> list[Step]:
    """The rest of the check runs Python isolated. This starts it as the user will."""
    run = process.run([python.executable, "-B", "-c", _ASK_PATH])
    search_path = json.loads(run.stdout.splitlines()[-1]) if run.ok else []
    sites = {os.path.realpath(site) for site in python.sites}
    if not run.ok or sites.isdisjoint(map(os.path.realpath, search_path)):
        names = [name for name in ("PYTHONHOME", "PYTHONPATH") if os.environ.get(name)]
        detail = f"with {text.listing(names)} as set here, Python cannot load this environment's packages: unset that"
        return [Step(names[0], "warning", detail)] if names else []

    ours = sorted({module.name for module in pkgutil.iter_modules(sites)})
    steps = []
    for folder in search_path:
        if os.path.realpath(folder) in sites:
            break
        cause = _cause_of(folder)
        hidden = [name for name in ours if _holds_module(folder, name)]
        if cause and hidden:
            setting, cure = cause
            detail = f"Python will load {text.some(hidden, 5)} from {folder}, in place of this environment's: {cure}"
            steps.append(Step(setting, "warning", detail))
    return steps


def _holds_module(folder: str, name: str) -> bool:
    """A folder with no __init__.py hides nothing."""
    spec = PathFinder.find_spec(name, [folder])
    return bool(spec and spec.has_location)


def _cause_of(folder: str) -> tuple[str, str] | None:
    """The setting that puts *folder* first, and the cure. The standard library is there by right."""
    stated = os.environ.get("PYTHONPATH", "")
    if stated and any(disk.is_same_path(entry or ".", folder) for entry in stated.split(os.pathsep)):
        return "PYTHONPATH", "take that folder off PYTHONPATH"
    return ("user site-packages", "set PYTHONNOUSERSITE=1") if folder.endswith("site-packages") else None


def _of_libraries(sites: list[Path], search_path: str) -> list[Step]:
    """Find a system CUDA on LD_LIBRARY_PATH that the loader takes in place of the wheels' own libraries."""
    folders = [Path(folder) for folder in search_path.split(":") if folder]
    if not folders:
        return []
    shadowed_folders = {}  # by the library that the loader takes
    for site in sites:
        for library in sorted([*site.glob("nvidia/*/lib/lib*.so*"), *site.glob("torch/lib/lib*.so*")]):
            rivals = [folder / library.name for folder in folders if (folder / library.name).exists()]
            if rivals and _SHADOWABLE.fullmatch(library.name) and not rivals[0].samefile(library):
                shadowed_folders[rivals[0]] = str(library.parent)
    if not shadowed_folders:
        return []
    ours = text.quoted(":".join(dict.fromkeys(shadowed_folders.values())))
    detail = (
        f"{text.listing(map(str, shadowed_folders))} will be loaded in place of the wheels' own, which causes "
        f"undefined symbols and cuDNN version errors. To cure it: export LD_LIBRARY_PATH={ours}:$LD_LIBRARY_PATH"
    )
    return [Step("LD_LIBRARY_PATH", "warning", detail)]
