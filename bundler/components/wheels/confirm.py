"""Confirms, from the downloaded wheels themselves, that an environment is complete and is the build it claims."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from bundler.archive.wheel import Metadata, parse_metadata
from bundler.catalog import backends, torch
from bundler.catalog import packages as catalog
from bundler.components.downloaded import DownloadedFile
from bundler.components.libtorch.confirm import linux_needs
from bundler.components.provider import PlanAgainError
from bundler.components.wheels import completeness
from bundler.components.wheels.contents import Wheel
from bundler.components.wheels.every_patch_level import with_markers
from bundler.errors import NoSolutionError
from bundler.format.manifest import Environment, Package
from bundler.net.metadata import WheelReader
from bundler.request.inputs import Inputs
from bundler.request.services import Services
from bundler.system import text
from bundler.target import patch_levels
from bundler.target.model import Target
from bundler.torch_rules.torch_source import stated_build


def confirm_wheels(
    environment: Environment,
    downloads: Mapping[Package, DownloadedFile],
    inputs: Inputs,
    services: Services,
    *,
    is_locked: bool,
) -> Environment:
    target, notes = environment.target, services.notes
    packages = {package.name: package for package in environment.having("wheel")}
    wheels = {package.name: Wheel(download) for package, download in downloads.items()}
    needs = environment.needs
    # A bare linux tag states no glibc floor. Upstream's are in the catalog; those made on this host are read.
    if homemade := {package: download for package, download in downloads.items() if _is_homemade(download)}:
        needs = linux_needs(environment, homemade, needs, services.client.cache, notes)

    reader = services.client.wheels
    edit = inputs.metadata_edits.apply
    metadata = {name: edit(_metadata(package, wheels.get(name), reader)) for name, package in packages.items()}
    planned_for = patch_levels.machines(target, needs.requires_python)
    must_suit = planned_for if patch_levels.is_unknown(target) else [target]
    verdicts = completeness.verdicts_on([*planned_for, *must_suit], packages, metadata, inputs.overrides)
    suited = {machine: verdict for machine, verdict in verdicts.items() if not _faults(verdict, is_locked=is_locked)}
    if suited.keys().isdisjoint(must_suit):
        faults = _faults(verdicts[must_suit[0]], is_locked=is_locked)
        raise _incomplete(target, faults, is_locked=is_locked, was_misled=reader.was_misled)
    _require_one_build(environment.backend, packages, wheels)

    pythons = patch_levels.specifier(suited)
    if suited.keys() < set(must_suit):
        notes.warn("python", f"these packages are only for Python {pythons}; make sure that the target has that")
    chosen = {machine: suited[machine] for machine in must_suit if machine in suited}
    for unmet in dict.fromkeys(chain.from_iterable(verdict.unmet for verdict in chosen.values())):
        notes.warn("locked", unmet.text)

    requires = {}
    for name, package in packages.items():
        lines_on = {machine: verdict.needs[name] for machine, verdict in chosen.items() if name in verdict.needs}
        requires[name] = with_markers(lines_on) if lines_on else package.requires
    needed_by = completeness.dependents(requires, packages.values())
    confirmed = {
        package: replace(
            package,
            required_by=tuple(needed_by[name]),
            requires=requires[name],
            requires_python=metadata[name].requires_python,
            license=metadata[name].license,
        )
        for name, package in packages.items()
    }
    return replace(
        environment,
        packages=tuple(confirmed.get(package, package) for package in environment.packages),
        needs=replace(needs, requires_python=pythons),
    )


def _faults(verdict: completeness.Verdict, *, is_locked: bool) -> list[str]:
    """A lock may override a version on purpose. Nothing makes up for a package that is missing."""
    return [unmet.text for unmet in verdict.unmet if unmet.is_missing or not is_locked] + verdict.python_faults


def _is_homemade(download: DownloadedFile) -> bool:
    file = download.file
    return file.hash_origin in ("built", "local-file") and bool(re.search(r"-linux_\w+\.whl$", file.name))


def _metadata(package: Package, wheel: Wheel | None, reader: WheelReader) -> Metadata:
    """For a wheel that stays in the base bundle, the metadata is what the base's manifest records."""
    if not wheel:
        return Metadata(
            package.name, package.version, package.requires, package.requires_python, license=package.license
        )
    content = wheel.read_info("METADATA")
    reader.correct(wheel.download.link, content)
    return parse_metadata(content)


def _incomplete(target: Target, faults: Sequence[str], *, is_locked: bool, was_misled: bool) -> NoSolutionError:
    what = f"the wheels are not a complete set for {target.describe()}"
    if is_locked:
        return NoSolutionError(what, *faults, hint="lock again for this target")
    hint = "the index describes these wheels wrongly; tell its owner, and name what is lacking yourself"
    if was_misled:
        return PlanAgainError(what, *faults, hint=hint)
    return NoSolutionError(what, *faults, hint=hint)


def _require_one_build(backend: str, packages: Mapping[str, Package], wheels: Mapping[str, Wheel]) -> None:
    if backend == "none":
        return
    torch_build = stated_build(wheels["torch"].read("torch/version.py")) if "torch" in wheels else None
    if torch_build not in (None, backend):
        raise NoSolutionError(
            f"torch {packages['torch'].version} is not the {backend} build",
            f"its own torch/version.py says {torch_build}",
            hint="try `--source pytorch`, or check what --index-url and --find-links offer",
        )
    for name in torch.COMPANIONS:
        build = _companion_build(wheels[name].read(f"{name}/version.py")) if name in wheels else None
        if build and not _goes_with(packages[name], build, backend):
            raise NoSolutionError(
                f"{name} {packages[name].version} does not match torch",
                f"it is the {build} build, and torch is {backend}",
                hint=f"take it from the same place as torch, or leave {name} unpinned",
            )


def _companion_build(version_py: bytes) -> str | None:
    label = re.search(r"""(?m)^__version__\s*=\s*['"][^'"+]+\+([^'"]+)""", text.decode(version_py))
    return backends.of_label(label[1]) if label else None


def _goes_with(companion: Package, build: str, backend: str) -> bool:
    if build == backend:
        return True
    same_cuda_major = build.startswith("cu") and build[:-1] == backend[:-1]
    return same_cuda_major and catalog.packages().spans_cuda_minors(companion.name, companion.version)
