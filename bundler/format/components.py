"""The tables of the components, package roles and kinds that a manifest can list."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable


@dataclass(frozen=True)
class Role:
    """What a package is."""

    name: str
    noun: str  # what the papers call one
    purl_type: str = "generic"  # its ecosystem, as package URLs spell it
    sbom_type: str = "library"  # as CycloneDX spells it
    advisory_name: str | None = None  # the PyPI project that its advisories are filed under, if that is another
    runs: str = ""  # a sentence on the code that installing it runs
    format_version: int = 1  # the first format whose readers know it
    has_contents: bool = False  # it travels as plain files, and not as one archive


@dataclass(frozen=True)
class Component:
    """One sort of thing that travels. A provider fetches it and an installer installs it, both under this name."""

    name: str
    roles: tuple[str, ...]
    needs_python: bool = False
    needs_r: bool = False
    one_of_roles: tuple[str, ...] = ()  # an environment that has none of these is damaged


ROLES = {
    role.name: role
    for role in (
        Role("wheel", "Python package", purl_type="pypi"),
        Role("libtorch", "library", advisory_name="torch"),
        Role("lantern", "library"),
        Role(
            "r-package",
            "R package",
            purl_type="cran",
            runs="R builds it at install, which runs its configure script and loads it.",
        ),
        Role("tree", "source tree"),
        Role(
            "model",
            "model",
            purl_type="huggingface",
            sbom_type="machine-learning-model",
            format_version=2,
            has_contents=True,
        ),
        Role("checkpoint", "checkpoint", sbom_type="machine-learning-model", format_version=2, has_contents=True),
        Role("dataset", "dataset", sbom_type="data", format_version=3, has_contents=True),
        Role("response", "recorded response", sbom_type="data", format_version=3, has_contents=True),
        Role("folder", "folder", sbom_type="data", format_version=2, has_contents=True),
        Role(
            "program",
            "conda package",
            purl_type="conda",
            runs="micromamba links it at install, and runs its post-link script if it has one.",
            format_version=2,
        ),
        # micromamba as conda-forge publishes it. A bare machine has nothing to unpack that with, so the files that it
        # takes to start micromamba travel loose as well.
        Role("linker", "conda package", purl_type="conda", sbom_type="application", format_version=2),
        Role(
            "starter",
            "loose file of a conda package",
            sbom_type="application",
            runs="It is run at install, to link the conda packages.",
            format_version=2,
        ),
    )
}

COMPONENTS = {
    component.name: component
    for component in (
        Component("source", ("tree",)),
        Component("wheels", ("wheel",), needs_python=True),
        Component("libtorch", ("libtorch",), one_of_roles=("libtorch",)),
        Component("models", ("model", "dataset", "checkpoint"), needs_python=True),
        Component("replay", ("response",), needs_python=True),
        Component("programs", ("program", "linker", "starter"), one_of_roles=("starter",)),
        Component("added", ("folder",)),
        Component("r", ("libtorch", "lantern", "r-package"), needs_r=True, one_of_roles=("libtorch", "r-package")),
    )
}

DEFAULT_KIND = "wheels"
# A kind is a preset list of components. The first leads: the bundle is named for it.
KINDS = {
    "wheels": ("wheels",),
    "libtorch": ("libtorch",),
    "r": ("r",),
    "source": ("source", "wheels"),
}


def preset(kind: str) -> list[Component]:
    return [COMPONENTS[name] for name in KINDS[kind]]


def components_of(kind: str, roles: Iterable[str]) -> list[Component]:
    """The kind's own components, and after them any others that packages with these roles belong to."""
    components = preset(kind)
    other_roles = set(roles).difference(*(component.roles for component in components))
    return components + [component for component in COMPONENTS.values() if other_roles.intersection(component.roles)]
