"""Imports the packages that an install has put beside releases which no fetch checked them with.

That happens when a second bundle replaces a dependency of the first, and when an update meets one that a colleague's
update or pip has changed. The stated requirements may all hold, and the import still fail.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Collection, Mapping

from packaging.utils import canonicalize_name

from bundler.install.requests.needs import readable_requirements
from bundler.python_env.check import Step, check_python
from bundler.python_env.distributions import Distribution
from bundler.python_env.interpreter import Interpreter
from bundler.python_env.wheel_layout import INSTALLER_NAME
from bundler.system import graph
from bundler.target.model import Target


def unchecked(
    installed: Mapping[str, Distribution],
    machine: Target,
    bundled: Collection[str],
    replaced: Collection[str],
    kept: Collection[str],
) -> list[Distribution]:
    """Those that somebody asked for. All go by name: *kept* are there in another release than the bundle's."""
    needed_by: dict[str, set[str]] = defaultdict(set)
    needed_by["numpy"].add("torch")  # which does not say so
    for name, distribution in installed.items():
        for requirement in readable_requirements(distribution.metadata, machine):
            needed_by[canonicalize_name(requirement.name)].add(name)

    above_replaced = graph.reachable(replaced, needed_by.__getitem__).keys() - set(bundled)
    above_kept = graph.reachable(kept, needed_by.__getitem__).keys() & set(bundled)
    names = sorted((above_replaced | above_kept) & installed.keys())
    return [installed[name] for name in names if installed[name].requested and installed[name].main_module]


def check_imports(python: Interpreter, packages: Collection[Distribution], *, gpu_in_doubt: bool) -> list[Step]:
    """Another tool's package may never have worked, so its failure is only a warning."""
    modules = [str(package.main_module) for package in packages]
    foreign = [f"import {package.main_module}" for package in packages if package.installer != INSTALLER_NAME]
    steps = check_python(python, modules, gpu_in_doubt=gpu_in_doubt)
    return [
        replace(step, status="warning") if step.status == "failed" and step.name in foreign else step for step in steps
    ]
