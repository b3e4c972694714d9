"""Reads --from-env: a pin for each package of a venv or a conda environment, its Python and its build of torch."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bundler.archive.wheel import torch_build_facts
from bundler.catalog import backends
from bundler.errors import UsageError
from bundler.python_env import distributions, layers
from bundler.python_env.distributions import Distribution
from bundler.request.inputs import BackendClue, Stated
from bundler.request.readers import conda
from bundler.request.readers.reader import InputFile, Reading, RequirementRole, names_listed
from bundler.request.requirement import Requirement
from bundler.system import text

ORIGIN = "--from-env"
_PYTHON_IN_CONFIG = re.compile(r"(?m)^version(?:_info)? *= *(3\.[0-9]+)")
_SEES_SYSTEM = re.compile(r"(?mi)^include-system-site-packages *= *true")


def read_environment(folder: Path, reading: Reading) -> None:
    """None of its code is run. A package that the request names already is left to that requirement."""
    root, inputs = Path(os.path.abspath(folder.expanduser())), reading.inputs
    if not distributions.sites_under(root):
        raise UsageError(f"{folder} is not a Python environment", hint="give the folder of a venv or of conda's")
    named = {requirement.name for requirement in inputs.requirements}
    present = {name: each for name, each in layers.distributions_in(layers.roots_from(root)).items() if _version(each)}

    editable = {name: each.direct_url.get("url") for name, each in present.items() if each.is_editable}
    # A folder on the command line has no name until it is built.
    urls = {requirement.url for requirement in inputs.requirements}
    if left_out := [name for name, url in editable.items() if name not in named and url not in urls]:
        inputs.metadata_edits.own_projects.update(left_out)
        inputs.warnings.append(
            f"left out {names_listed(left_out)}, which `pip install -e` put there: to carry it, name its folder too"
        )
    wanted = {name: each for name, each in present.items() if name not in named and name not in editable}

    start = len(inputs.requirements)
    pins = [
        Requirement(name, SpecifierSet(f"=={_version(each)}"), origin=ORIGIN)
        for name, each in wanted.items()
        if each.installer != "conda"
    ]
    if (root / "conda-meta").is_dir():
        inputs.requirements += pins
        _read_conda_packages(root, present, named | {pin.name for pin in pins}, reading)
    else:
        reading.add_locked(pins)
        _read_venv_config(root, reading)
    inputs.installed = {pin.name: wanted[pin.name] for pin in inputs.requirements[start:] if pin.name in wanted}
    _add_backend(present.get("torch"), reading)


def _version(distribution: Distribution) -> Version | None:
    """None for what an interrupted pip leaves behind."""
    try:
        return Version(distribution.metadata.version) if distribution.name[:1].isalnum() else None
    except InvalidVersion:
        return None


def _read_venv_config(root: Path, reading: Reading) -> None:
    config = text.read_text(root / "pyvenv.cfg") if (root / "pyvenv.cfg").is_file() else ""
    in_folder_name = re.fullmatch(r"python(3\.[0-9]+t?)", distributions.sites_under(root)[0].parent.name)
    if series := in_folder_name or _PYTHON_IN_CONFIG.search(config):
        reading.inputs.target_defaults.setdefault("python", Stated(series[1], ORIGIN))
    if _SEES_SYSTEM.search(config):
        reading.inputs.warnings.append("that venv also sees the system's packages, which were not read")


def _read_conda_packages(root: Path, present: Mapping[str, Distribution], by_pip: set[str], reading: Reading) -> None:
    try:
        records = [json.loads(text.read_text(path)) for path in sorted(root.glob("conda-meta/*.json"))]
        depends = chain.from_iterable(record.get("depends", ()) for record in records)
        needed = {line.split()[0] for line in depends}
        packages = [
            conda.CondaPackage(
                record["name"],
                f"=={record['version']}",
                record["build"],
                ORIGIN,
                pypi_name=record["name"] if record["name"] in present else None,
                is_indirect=record["name"] in needed,
            )
            for record in records
        ]
    except (ValueError, LookupError, AttributeError) as error:
        raise UsageError(f"{root / 'conda-meta'} is damaged", str(error), hint="give -r its `conda list`") from error
    conda.add_packages(packages, InputFile(Path("the environment"), "", RequirementRole.REQUIREMENT), reading, by_pip)


def _add_backend(torch: Distribution | None, reading: Reading) -> None:
    version_py = torch.path.parent / "torch" / "version.py" if torch else None
    facts = torch_build_facts(version_py.read_bytes()) if version_py and version_py.is_file() else {}
    backend = backends.of_torch(facts) if torch else "none"
    is_asked_anew = any(each.origin != ORIGIN for each in reading.inputs.requirements)
    if backend and not (backend == "none" and is_asked_anew):
        reading.inputs.backend_clues.append(BackendClue(lambda target: backend, "that environment", None))
