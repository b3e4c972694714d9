"""A manifest in words, for `show` and `fetch`."""

from __future__ import annotations

from typing import Iterator

from bundler.cli.console import table
from bundler.format.manifest import AnyManifest, Environment, PlannedFile
from bundler.system import text


def size_of(file: PlannedFile) -> str:
    return "?" if file.size is None else text.size(file.size)


def needs(environment: Environment) -> str:
    wants = environment.needs
    facts = [
        wants.glibc and f"glibc {wants.glibc}",
        wants.glibcxx and f"GLIBCXX_{wants.glibcxx}",
        wants.macos and f"macOS {wants.macos}",
        wants.requires_python and f"Python {wants.requires_python}",
        (wants.r_series and f"R {wants.r_series}") or (wants.r_version and f"R {wants.r_version} or later"),
        wants.driver and f"driver {wants.driver}",
        wants.gpu_architectures and f"a GPU that runs {' '.join(wants.gpu_architectures)}",
        wants.vc_runtime and "the Visual C++ runtime",
        wants.compiler and "a compiler",
    ]
    return ", ".join(str(fact) for fact in facts if fact)


def heading(environment: Environment) -> Iterator[str]:
    yield f"{environment.backend} {environment.kind} for {environment.target.describe()}"
    if wanted := needs(environment):
        yield f"  needs {wanted}"


def contents(manifest: AnyManifest) -> Iterator[str]:
    for environment in manifest.environments:
        yield from heading(environment)
        files = [manifest.by_path[package.file] for package in environment.packages]
        rows = [
            (f"  {each.name}", each.version, size_of(file), "" if file.carried else "in the base")
            for each, file in zip(environment.packages, files)
        ]
        yield from table(rows, right=[2])
    if manifest.added:
        yield "added files"
        yield from table([(f"  {file.path}", size_of(file)) for file in manifest.added], right=[1])


def total(manifest: AnyManifest) -> str:
    unknown = " and more" if any(file.size is None for file in manifest.carried) else ""
    return f"{text.plural(len(manifest.carried), 'file')}, {text.size(manifest.carried_size)}{unknown}"
