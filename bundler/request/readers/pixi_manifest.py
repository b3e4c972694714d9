"""pixi.toml, and [tool.pixi] in a pyproject.toml: the conda and PyPI packages of one environment.

An environment is a list of features, each with its own dependencies. `--group` names the environment.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from bundler.errors import UsageError
from bundler.request.inputs import Address, AddressUse, Stated
from bundler.request.readers import conda, uv_settings
from bundler.request.readers.conda import CondaPackage
from bundler.request.readers.project import Project
from bundler.request.readers.pyproject import clues_in_indexes, read_project
from bundler.request.readers.reader import InputFile, LineError, Reader, Reading, RequirementRole, names_listed
from bundler.request.readers.requirement_line import parse_requirement, source_location, with_checked_url
from bundler.request.readers.table import Table, load_toml, parse_toml
from bundler.request.requirement import Requirement

_DEFAULT = "default"
_CONDA_TABLES = ("dependencies", "host-dependencies", "build-dependencies")  # the later ones win
# pixi's settings, under uv's names for them.
_PYPI_OPTIONS = {"index-strategy": "index-strategy", "prerelease-mode": "prerelease", "no-binary": "no-binary"}


@dataclass(frozen=True)
class _Dependency:
    """One key of a table of dependencies, with the platforms on which no other key of its feature replaces it."""

    table: Table
    name: str
    platforms: frozenset[str]

    @property
    def origin(self) -> str:
        return self.table.origin(self.name)

    @property
    def spec(self) -> Table:
        """A bare value is the version."""
        value = self.table.data[self.name]
        return (
            self.table.table(self.name) if isinstance(value, dict) else Table({"version": str(value)}, self.table.path)
        )

    @property
    def is_own_project(self) -> bool:
        return "path" in self.spec and os.path.normpath(self.spec.text("path")) == "."


class PixiManifestReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        is_renamed = file.has(r"\[(workspace|project)\]") and file.has("channels *=") and file.has("platforms *=")
        return file.is_named("pixi.toml") or file.has(r"\[tool\.pixi\b") or is_renamed

    def read(self, file: InputFile, reading: Reading) -> None:
        document = parse_toml(file.content, file.path)
        is_pyproject = "pixi" in document.table("tool")
        manifest = document.table("tool", "pixi") if is_pyproject else document
        environment = _Environment(manifest, reading)

        from_pypi = environment.dependencies("pypi-dependencies")
        from_conda = environment.dependencies(*_CONDA_TABLES)
        if any(dependency.is_own_project for dependency in from_conda):
            from_conda += _on_each_platform(manifest.table("package"), ["run-dependencies"])
        _add_conda([each for each in from_conda if not each.is_own_project], environment, file, reading)
        own = [dependency for dependency in from_pypi if dependency.is_own_project]
        _add_pypi([dependency for dependency in from_pypi if dependency not in own], environment, file, reading)
        _read_options(environment, reading)

        beside = file.path.with_name("pyproject.toml")
        if is_pyproject and "project" in document:
            _add_project(document, environment.feature_names, own, environment, file, reading)
        elif own:
            _add_project(load_toml(beside), (), own, environment, file, reading)
        elif not is_pyproject and beside.is_file():
            reading.saw_project(beside)
        if len(environment.platforms) == 1:
            reading.inputs.target_defaults.setdefault("platform", Stated(min(environment.platforms), str(file.path)))
        if file.path.with_name("pixi.lock").is_file():
            reading.saw_lock(file.path.with_name("pixi.lock"))


def choose_environment(names: Sequence[str], path: Path, reading: Reading) -> str:
    """The environment that --group names, or else the default one."""
    by_group: dict[str, str] = {canonicalize_name(name): name for name in names}
    chosen = sorted(reading.groups & by_group.keys())
    if len(chosen) > 1:
        raise UsageError(
            f"{names_listed(chosen)} are separate environments of {path}", hint="choose one of them with --group"
        )
    reading.offer_environments(path, by_group.keys(), chosen[0] if chosen else _DEFAULT)
    return by_group[chosen[0]] if chosen else _DEFAULT


class _Environment:
    def __init__(self, manifest: Table, reading: Reading) -> None:
        self.manifest = manifest
        self.workspace = manifest.table("workspace" if "workspace" in manifest else "project")
        environments = manifest.table("environments")
        self.name = choose_environment([_DEFAULT, *environments], manifest.path, reading)
        is_list = isinstance(environments.data.get(self.name), list)
        self.feature_names = (
            environments.texts(self.name) if is_list else environments.table(self.name).texts("features")
        )
        self.has_default_feature = is_list or not environments.table(self.name).flag("no-default-feature")
        # In the order of their priority.
        self.features = [manifest.table("feature", name) for name in self.feature_names]
        if self.has_default_feature:
            self.features.append(manifest)

    @property
    def platforms(self) -> set[str]:
        """Those that the workspace and all the features are for, as far as a target can have them."""
        subdirs = {}
        for entry in _entries(self.workspace, "platforms", "platform"):
            subdir = entry.text("platform") or entry.text("name")
            subdirs[entry.text("name") or subdir] = subdir
        common = set(subdirs.values())
        for feature in self.features:
            if "platforms" in feature:
                common &= {subdirs.get(name, name) for name in feature.texts("platforms")}
        return {conda.SUBDIRS[subdir] for subdir in common if subdir in conda.SUBDIRS}

    def dependencies(self, *keys: str) -> list[_Dependency]:
        """Those of all the features, which must all be met."""
        found = []
        for feature in self.features:
            found += _on_each_platform(feature, keys)
        return found


def _on_each_platform(feature: Table, keys: Sequence[str]) -> list[_Dependency]:
    """A package under [target.X] takes the place of the feature's own on X. Of two such tables, the later wins."""
    sections = [(feature, conda.EVERY_PLATFORM)]
    sections += [(feature.table("target", name), conda.platforms_for(name)) for name in feature.table("target")]
    dependencies = []
    settled: dict[str, frozenset[str]] = defaultdict(frozenset)
    for section, platforms in reversed(sections):
        for table in map(section.table, reversed(keys)):
            for name in table:
                if left := platforms - settled[canonicalize_name(name)]:
                    dependencies.append(_Dependency(table, name, left))
                    settled[canonicalize_name(name)] |= left
    # What is for the most platforms comes first, since the first Python is taken for the target's.
    return sorted(dependencies, key=lambda dependency: -len(dependency.platforms))


def _entries(table: Table, key: str, inner_key: str) -> list[Table]:
    """A list whose items are tables, or texts that stand for a table with *inner_key*."""
    items = [{inner_key: item} if isinstance(item, str) else item for item in table.items(key)]
    return replace(table, data={key: items}).tables(key)


def _add_conda(dependencies: list[_Dependency], environment: _Environment, file: InputFile, reading: Reading) -> None:
    packages = list(_conda_packages(dependencies, reading))
    conda.add_packages(packages, file, reading)
    conda.add_backend_clues(packages, reading)
    constraints = list(_conda_packages(environment.dependencies("constraints"), reading))
    conda.add_packages(constraints, replace(file, role=RequirementRole.CONSTRAINT), reading)

    channels = []
    for table in (environment.workspace, *environment.features):
        channels += [entry.text("channel") for entry in _entries(table, "channels", "channel")]
    conda.warn_of_channels(channels, file, reading)
    for feature in environment.features:
        if feature.table("dev"):
            reading.inputs.warnings.append(f"did not read {feature.origin('dev')}: give pixi.lock to -r")


def _conda_packages(dependencies: list[_Dependency], reading: Reading) -> Iterator[CondaPackage]:
    for dependency in dependencies:
        spec = dependency.spec
        with reading.catch_errors(dependency.origin, dependency.name):
            if source_location(spec):
                raise LineError("only conda can install it from there; list it under pypi-dependencies, or by version")
            package = CondaPackage.parse(
                f"{dependency.name} {spec.text('version')}".removesuffix(" *"), dependency.origin
            )
            yield replace(package, build=spec.text("build") or package.build, platforms=dependency.platforms)


def _add_pypi(dependencies: list[_Dependency], environment: _Environment, file: InputFile, reading: Reading) -> None:
    overrides = []
    for options in _pypi_options(environment):
        table = options.table("dependency-overrides")
        overrides += [_Dependency(table, name, conda.EVERY_PLATFORM) for name in table]
    for role, listed in ((file.role, dependencies), (RequirementRole.OVERRIDE, overrides)):
        for dependency in listed:
            with reading.catch_errors(dependency.origin, dependency.name):
                requirement = with_checked_url(_requirement(dependency), file.path.parent, reading)
                reading.add(requirement, role)
                reading.inputs.backend_clues += clues_in_indexes([requirement])


def _requirement(dependency: _Dependency) -> Requirement:
    spec = dependency.spec
    version = "" if spec.text("version") == "*" else spec.text("version")
    if version[:1].isdigit():
        raise LineError(f"a version on PyPI needs an operator; write =={version}")
    return replace(
        parse_requirement(f"{dependency.name}[{','.join(spec.texts('extras'))}]{version}", dependency.origin),
        url=source_location(spec),
        marker=spec.marker("env-markers"),
        index=spec.text("index").rstrip("/") or None,
        condition=lambda target: target.platform in dependency.platforms,
    )


def _pypi_options(environment: _Environment) -> list[Table]:
    return [table.table("pypi-options") for table in (*environment.features, environment.workspace)]


def _read_options(environment: _Environment, reading: Reading) -> None:
    inputs = reading.inputs
    for options in _pypi_options(environment):
        for key, use in (
            ("index-url", AddressUse.MAIN_INDEX),
            ("extra-index-urls", AddressUse.EXTRA_INDEX),
            ("find-links", AddressUse.FIND_LINKS),
        ):
            for entry in _entries(options, key, "url"):
                location = uv_settings.location_of(
                    entry.text("path") or entry.required_text("url"), options.path.parent
                )
                inputs.addresses.append(Address(location, use, options.origin(key)))
        for key, as_uv_calls_it in _PYPI_OPTIONS.items():
            uv_settings.apply_setting(as_uv_calls_it, options.data.get(key), options.origin(key), inputs)

    workspace = environment.workspace
    uv_settings.apply_setting(
        "exclude-newer", workspace.data.get("exclude-newer"), workspace.origin("exclude-newer"), inputs
    )
    not_applied = [
        environment.manifest.origin(key)
        for key in ("exclude-newer", "pypi-exclude-newer")
        if key in environment.manifest
    ]
    for table in (workspace, *environment.features):
        if table.text("solve-strategy") not in ("", "highest"):
            not_applied.append(table.origin("solve-strategy"))
    inputs.warnings += [f"did not apply {origin}: give pixi.lock to -r" for origin in not_applied]


def _add_project(
    document: Table,
    features: Sequence[str],
    own: list[_Dependency],
    environment: _Environment,
    file: InputFile,
    reading: Reading,
) -> None:
    """Add what the project itself needs. Each of its extras and groups is also a feature of the same name."""
    project = Project(document, reading)
    implied: set[str] = set(map(canonicalize_name, features))
    extras = reading.extras | (implied & project.extras)
    for dependency in own:
        extras = extras.union(map(canonicalize_name, dependency.spec.texts("extras")))
    groups = (reading.groups - {canonicalize_name(environment.name)}) | (implied & project.groups)
    if not (own or environment.has_default_feature):
        document = replace(
            document, data={**document.data, "project": {**document.data["project"], "dependencies": []}}
        )
    read_project(document, file.role, replace(reading, extras=extras, groups=groups))
