"""Refuses source that compiles against torch, judged by what it holds, what its build does and what that gives.

A build here has no torch, and certainly not the bundle's. To name torch among its build requirements proves nothing,
since many pure packages do. A build that succeeds proves nothing either, since many drop their extension quietly when
torch is absent. So the first try has a stand-in for torch, which shows what the build would do with the real one.
"""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from bundler.components.wheels import torch_stand_in
from bundler.components.wheels.build_environment import BackendFailedError, BuildEnvironment
from bundler.components.wheels.build_source import SourceTree
from bundler.events import Note
from bundler.solver.candidates import BuildError
from bundler.system import limits

_NATIVE_SOURCE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".hip", ".mm", ".sycl")
_TORCH_HEADER = re.compile(rb"""#\s*(?:include|import)\s*[<"](?:torch|ATen|c10|THC?)/""")
_TORCH_LIBRARY = re.compile(rb"\blib(?:torch\w*|c10\w*)\.(?:so|dylib)\0|\b(?:torch_\w+|c10)\.dll\0")
_COMPILED = (".so", ".pyd")
_HINT = (
    "give the URL of a wheel made for this torch, or build one beside that torch and give it with --find-links; "
    "if the package has a variable that leaves its extension out, you can set that"
)


def build_without_torch(environment: BuildEnvironment, tree: SourceTree) -> tuple[Path, list[Note]]:
    """A wheel that is sound though no torch was there to build it, and what its user should know."""
    torch_sources = _torch_sources(tree.project)
    stand_in = _StandIn(environment.workspace / "stand-in")
    try:
        wheel = _build(environment, stand_in)
    except BackendFailedError as error:
        if stand_in.was_asked_for_extension:
            raise _refusal(tree, "its build asks torch to compile an extension") from error
        if torch_sources:
            why = f"{torch_sources[0]} is written for torch, and the build failed:"
            raise _refusal(tree, why, *error.why) from error
        raise

    with zipfile.ZipFile(wheel) as archive:
        _require_sound(archive, tree, torch_sources, looked_for_torch=stand_in.was_imported)
    if not torch_sources:
        return wheel, []
    words = (
        f"the source of {wheel.name} holds code for torch that its build did not compile, such as {torch_sources[0]}: "
        "to use that part, the target needs a compiler"
    )
    return wheel, [Note(wheel.name, words, warning=True)]


class _StandIn:
    """A folder from which a build can import our `torch`, which leaves marks there."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        (folder / "torch.py").write_bytes((resources.files(__package__) / "torch_stand_in.py").read_bytes())

    @property
    def was_imported(self) -> bool:
        return (self.folder / torch_stand_in.IMPORTED).exists()

    @property
    def was_asked_for_extension(self) -> bool:
        return (self.folder / torch_stand_in.ASKED_FOR_EXTENSION).exists()


def _build(environment: BuildEnvironment, stand_in: _StandIn) -> Path:
    """A build that used the stand-in is done again without it, if it can be, so that it has nothing false to record."""
    try:
        wheel = environment.build(stand_in.folder)
    except BackendFailedError:
        if stand_in.was_asked_for_extension or not stand_in.was_imported:
            raise
        return environment.build()
    if not stand_in.was_imported:
        return wheel
    try:
        return environment.build()
    except BackendFailedError:
        return wheel


def _require_sound(wheel: zipfile.ZipFile, tree: SourceTree, torch_sources: list[str], looked_for_torch: bool) -> None:
    names = wheel.namelist()
    compiled = [name for name in names if name.endswith(_COMPILED)]
    for name in compiled:
        if _TORCH_LIBRARY.search(wheel.read(name)):
            raise _refusal(tree, f"{name} links to some torch of this host's")
    if not looked_for_torch:
        return
    for name in names:
        if torch_stand_in.VERSION.encode() in wheel.read(name):
            raise _refusal(tree, f"its build writes the version of torch into {name}")
    # A package that compiles on first use carries its source in the wheel.
    carried = {name.rpartition("/")[2] for name in names}
    is_carried = any(source.rpartition("/")[2] in carried for source in torch_sources)
    if torch_sources and not is_carried:
        raise _refusal(tree, f"without torch its build leaves out {torch_sources[0]}, and that wheel would not work")


def _refusal(tree: SourceTree, *why: str) -> BuildError:
    what = f"{tree.name} compiles against torch, so a wheel built here would not match the bundle's"
    return BuildError(what, *why, hint=_HINT)


def _torch_sources(project: Path) -> list[str]:
    """The C, C++ and CUDA files that include torch's headers. The build may or may not compile them."""
    sources = []
    for path in _files(project):
        if path.name.endswith(_NATIVE_SOURCE) and path.is_file():
            with path.open("rb") as file:
                if _TORCH_HEADER.search(file.read(limits.TEXT_FILE_BYTES)):
                    sources.append(path.relative_to(project).as_posix())
    return sorted(sources)


def _files(project: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(project):
        # A local project may hold a whole environment, with torch's own headers in it.
        folders[:] = [name for name in folders if not name.startswith(".") and name != "site-packages"]
        yield from (Path(parent, name) for name in names)
