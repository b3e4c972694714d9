"""Checks downloaded R packages against the index, and records what they need of the target."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from bundler.catalog import archives
from bundler.components.downloaded import DownloadedFile
from bundler.components.r import packages as r_packages
from bundler.components.r.description import Description, read_description
from bundler.errors import NoSolutionError
from bundler.events import TARGET
from bundler.format import programs
from bundler.format.manifest import Environment, Package
from bundler.request.services import Notes
from bundler.system import text
from bundler.target.model import Needs

# What packages put under SystemRequirements, and the note on the compiler covers.
_OF_THE_COMPILER = ("c++", "gnu make", "libtorch")


def confirm(
    environment: Environment, downloads: Mapping[Package, DownloadedFile], base: Environment | None, notes: Notes
) -> Environment:
    """*downloads* leave out those that an update leaves to its base, whose needs carry over."""
    versions = {package.name: package.version for package in environment.having("r-package")}
    descriptions = []
    for package, download in downloads.items():
        if package.role == "r-package":
            description = read_description(download.verified.path, download.file.name)
            r_packages.require_series(description, environment.target)
            _require_as_planned(package, description, versions)
            descriptions.append(description)

    needs = replace(environment.needs, compiler=False, to_compile=())
    kept = versions.keys() - {description.name for description in descriptions}
    if base and kept:
        # The first release recorded that a compiler is needed, but not for which packages.
        compiled = base.needs.to_compile or (kept if base.needs.compiler else ())
        to_compile = tuple(name for name in compiled if name in kept)
        needs = replace(needs, r_version=base.needs.r_version, r_series=base.needs.r_series, to_compile=to_compile)
    brings_r = bool(programs.program_named(programs.R, environment))  # which brings make and its own compilers
    needs = with_needs_of(descriptions, needs, brings_r=brings_r)
    tell_needs(descriptions, needs, environment.target.r_version, notes)
    return replace(environment, needs=needs)


def _require_as_planned(package: Package, description: Description, versions: Mapping[str, str]) -> None:
    faults = []
    if (description.name, description.version) != (package.name, package.version):
        faults.append(f"it is {description.name} {description.version}")
    for dependency in description.dependencies:
        name = dependency.name
        is_met = name in versions and dependency.allows(versions[name])
        if not (is_met or archives.is_part_of_r(name) or archives.is_recommended(name)):
            faults.append(f"it needs {dependency}")
    if faults:
        what = f"{package.name} {package.version} is not what the repository's index describes"
        raise NoSolutionError(what, *faults, hint="try another --cran-url")


def with_needs_of(descriptions: Collection[Description], needs: Needs, *, brings_r: bool) -> Needs:
    to_compile = {*needs.to_compile, *(description.name for description in descriptions if description.needs_compiler)}
    built_for = [description.built_for for description in descriptions if description.built_for]
    return replace(
        needs,
        r_version=text.newest([needs.r_version, *(description.r_floor for description in descriptions)]),
        r_series=built_for[0] if built_for else needs.r_series,
        compiler=bool(to_compile) and not brings_r,
        to_compile=tuple(sorted(to_compile)),
    )


def tell_needs(descriptions: Collection[Description], needs: Needs, r_version: str | None, notes: Notes) -> None:
    if needs.compiler:
        tools = "make, a C++ compiler and R's headers"
        notes.tell(
            "compiler", f"the target needs {tools}, to build {text.listing(needs.to_compile)} from source", TARGET
        )
    if (needs.r_series or needs.r_version) and not r_version:
        wanted = needs.r_series or f"{needs.r_version} or later"
        notes.tell("r-version", f"the R packages need R {wanted}; give --r-version to have that checked", TARGET)
    for description in descriptions:
        stated = description.fields.get("SystemRequirements", "")
        if stated and not stated.lower().startswith(_OF_THE_COMPILER):
            notes.tell(description.name, f"{description.name} says that the target needs more: {stated}", TARGET)
