"""A fake `torch` module for build scripts, which shows what they do with torch without downloading gigabytes.

It is copied to where a build imports it as `torch`. Every name in it exists and is false, as on a machine with no GPU.
A script that goes on to describe a torch extension is stopped. Empty files beside the copy tell what happened.
"""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

VERSION = "2.0.987654"  # no release has it, so it shows if a build copies it into the wheel
IMPORTED = "was-imported"
ASKED_FOR_EXTENSION = "was-asked-for-extension"
_EXTENSION_MAKERS = ("CppExtension", "CUDAExtension", "SyclExtension", "include_paths", "library_paths", "load")


class _Anything:
    def __getattr__(self, name: str) -> _Anything:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: object, **kwargs: object) -> _Anything:
        return self

    def __getitem__(self, key: object) -> _Anything:
        return self

    def __iter__(self) -> Iterator[object]:
        return iter(())

    def __bool__(self) -> bool:
        return False

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type("StandIn", (), {}),)


def _stop_the_build(*args: object, **kwargs: object) -> NoReturn:
    # Not an exception, since the scripts that matter here catch those and carry on without the extension.
    Path(__file__).with_name(ASKED_FOR_EXTENSION).touch()
    os._exit(1)


def _build_extension() -> type:
    build_ext = importlib.import_module("setuptools.command.build_ext").build_ext
    return type("BuildExtension", (build_ext,), {"with_options": classmethod(lambda cls, **options: cls)})


class _Module(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        full_name = f"{self.__name__}.{name}"
        if full_name in ("torch.utils", "torch.utils.cpp_extension", "torch.version"):
            return importlib.import_module(full_name)
        if self.__name__ == "torch.utils.cpp_extension" and name in _EXTENSION_MAKERS:
            return _stop_the_build
        if full_name == "torch.utils.cpp_extension.BuildExtension":
            return _build_extension()
        is_toolkit = self.__name__ == "torch.version" or name.endswith("_HOME")
        return None if is_toolkit else _Anything()


class _Submodules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self, is_package=True) if name.startswith("torch.") else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        """There is nothing to run."""


if __name__ == "torch":
    Path(__file__).with_name(IMPORTED).touch()
    __version__ = VERSION
    __path__: list[str] = []
    sys.modules[__name__].__class__ = _Module
    sys.meta_path.insert(0, _Submodules())
