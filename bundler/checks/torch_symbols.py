"""Refuses a compiled add-on that needs a symbol which the bundled libtorch lacks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles
from bundler.checks.native_code import NativeCode, alternatives, with_linked
from bundler.components.elf import Library
from bundler.events import Note
from bundler.format.manifest import Environment, Manifest, Package
from bundler.net.cache import Cache

# The smallest first, since each is read only if a symbol is still unaccounted for.
_LIBTORCH = (
    "libc10.so",
    "libc10_cuda.so",
    "libc10_hip.so",
    "libc10_xpu.so",
    "libtorch_python.so",
    "libtorch_cpu.so",
    "libtorch_cuda_cpp.so",
    "libtorch_cuda_cu.so",
    "libtorch_cuda.so",
    "libtorch_hip.so",
    "libtorch_xpu.so",
)


@dataclass(frozen=True)
class TorchSymbolsCheck:
    cache: Cache
    force: bool

    def __call__(self, manifest: Manifest, files: BundleFiles) -> Iterator[Note]:
        for environment in manifest.environments:
            torch = next((package for package in environment.having("wheel") if package.name == "torch"), None)
            if not torch:
                continue
            code = NativeCode(environment, files, self.cache)
            for add_on in code.add_ons():
                failure = _failure_of(add_on, torch, code)
                if failure and not self.force:
                    raise FailedCheckError(failure)
                if failure:
                    words = f"going on because of --force, although {failure.what}: {failure.error}"
                    yield Note(add_on.name, words, warning=True)


def _failure_of(add_on: Package, torch: Package, code: NativeCode) -> Failure | None:
    libraries = code.libraries(add_on)
    if not any(library.imports for library in libraries):
        return None
    torch_paths = {path.rpartition("/")[2]: path for path in code.library_paths(torch)}
    # An add-on's GPU code cannot load beside a CPU torch, and is not meant to. The check of libraries speaks of it.
    absent_parts = set(_LIBTORCH).difference(torch_paths)
    loadable = [library for library in libraries if absent_parts.isdisjoint(library.needed)]

    undefined = set().union(*(library.imports for library in loadable))
    undefined.difference_update(*(library.exports for library in libraries))
    providers = [(torch, [torch_paths[name]]) for name in _LIBTORCH if name in torch_paths]
    providers += [(other, code.library_paths(other)) for other in code.add_ons() if add_on.name in other.required_by]
    for package, paths in providers:
        if undefined:
            undefined.difference_update(*(library.exports for library in code.libraries(package, paths)))

    for group in alternatives(loadable):
        lacks = [_missing_symbols(library, loadable, undefined) for library in group]
        if all(lacks):
            return _mismatch(code.environment, add_on, torch, group[-1], lacks[-1])
    return None


def _missing_symbols(library: Library, siblings: Sequence[Library], undefined: Collection[str]) -> list[str]:
    imports = set().union(*(part.imports for part in with_linked(library, siblings)))
    return sorted(imports.intersection(undefined))


def _mismatch(
    environment: Environment, add_on: Package, torch: Package, library: Library, symbols: Sequence[str]
) -> Failure:
    others = f" and {len(symbols) - 1} more" if len(symbols) > 1 else ""
    return Failure(
        environment,
        what=f"{add_on.name} {add_on.version} is compiled for another torch than {torch.version}",
        error=f"{library.path} needs {_demangled(min(symbols, key=len))}{others}, in a form that this torch lacks",
        hint=f"choose the torch that {add_on.name} was made for, or leave it out; --force carries it all the same",
        marks=frozenset(f"{add_on.name} {symbol}" for symbol in symbols),
        suspects=(add_on.name, torch.name),
    )


def _demangled(symbol: str) -> str:
    """``c10::Device`` of ``_ZN3c106DeviceC1ERKSs``. Each part of a C++ name is written after its length."""
    parts, rest = [], re.sub("^_ZNK?", "", symbol)
    while length := re.match("[0-9]+", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(parts) or symbol
