"""Describes what an environment really holds, for `bundle probe --venv`. An update is then planned from that."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Iterator, Mapping, Sequence

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bundler.archive.wheel import torch_build_facts
from bundler.errors import UsageError
from bundler.format import probe_file
from bundler.format.manifest import Environment, File, Package
from bundler.format.probe_file import Installed
from bundler.format.recorded_request import (
    ADDRESS,
    IMPLIED,
    ON_HOST,
    ROLES_NOT_IN_A_PROBE,
    RecordedRequest,
    RequestLine,
    UpdateStep,
    package_key,
)
from bundler.install.lower_layer import LowerLayer
from bundler.install.receipt import Receipt, read_receipt
from bundler.install.requests.needs import readable_requirements
from bundler.install.requests.plan import find_packages
from bundler.install.requests.record import WHEEL, HeldPackage, InstalledRequest, requirements_as_met
from bundler.install.requests.survey import FoundPackage
from bundler.python_env import interpreter, layers
from bundler.system import graph
from bundler.target import pep508, probe
from bundler.target.model import Needs, Target

_URL_OR_PATH = re.compile(r"""://|(^|[\s=:'"])[/~\\]""")
_TORCH = package_key(WHEEL, "torch")
_LOWER_LAYER = "the lower layer"


def probe_environment(venv: Path | str) -> dict[str, Any]:
    """This machine and the environment in *venv*, as the JSON that `fetch --base` reads."""
    root = Path(venv).expanduser().resolve()
    if not interpreter.python_in(root).exists():
        raise UsageError(f"{root} is not a Python environment", hint="give --venv a venv or a conda environment")
    machine = probe.describe()
    machine["python"] = interpreter.ask(interpreter.python_in(root)).version
    del machine["pythons"], machine["flags"]  # the first has paths

    record = layers.read_record(root)
    lower = LowerLayer(Path(record.lower)) if record else None
    receipts = {root: read_receipt(root), **(lower.receipts if lower else {})}
    found = find_packages({root: receipts[root]}, lower)
    target = Target(machine["platform"], machine["python"], glibc=machine["glibc"], macos=machine["macos"])
    installed = _installed(found, receipts, target)

    fetched_for = next((each.request.environment for each in receipts.values() if each.request), None)
    if not machine["gpus"]:
        # A cluster's login node has none of the GPUs that its environments are for.
        machine["gpus"] = fetched_for and fetched_for.target.gpus
        machine["driver"] = fetched_for and fetched_for.target.driver
    return probe_file.to_json(machine, installed)


def as_recorded(request: InstalledRequest) -> Installed:
    """What a receipt alone tells, with no look at the disk."""
    assert request.environment, "every receipt that has a request has that"
    return _described(request.packages, request.lines, request, request.environment)


def _installed(found: Mapping[str, FoundPackage], receipts: Mapping[Path, Receipt], machine: Target) -> Installed:
    """The first of the *receipts* is the environment's own, and the others are those of its lower layers."""
    root, receipt = next(iter(receipts.items()))
    request = receipt.request or InstalledRequest()
    found = {key: each for key, each in found.items() if each.held or _is_python_package(each)}
    held = {key: each.held for key, each in found.items() if each.held}
    held.update(_read_from_disk(found, machine))

    # What the user removed comes back at its version, unless the update drops it.
    damaged = [key for key, each in request.packages.items() if key not in found and each.package.role == WHEEL]
    held.update({key: request.packages[key] for key in damaged})
    for key, each in found.items():
        if each.digest and not each.is_below and not receipt.packages[key].is_intact(root):
            damaged.append(key)

    lines = [line for line in request.lines if not line.is_another_tools or line.key in found]
    lines += [each.own_line for each in found.values() if each.own_line]
    lines += _lines_for_unexplained(found, held, lines)

    requests = filter(None, (each.request for each in receipts.values()))
    environments = [each.environment for each in requests if each.environment]
    with_torch = [environment for environment in environments if environment.backend != "none"]
    plain = Environment("installed", "wheels", "none", machine, Needs(), ())
    environment = replace(next(iter([*with_torch, *environments]), plain), target=machine)

    installed = _described(held, lines, request, environment)
    torch = found.get(_TORCH)
    from_urls = [key for key, each in found.items() if each.distribution and each.distribution.direct_url]
    return replace(
        installed,
        damaged=tuple(sorted(key for key in damaged if held[key].package.role not in ROLES_NOT_IN_A_PROBE)),
        from_urls=tuple(sorted(key for key in from_urls if not found[key].digest)),
        torch_build=_torch_build(torch) if torch and not torch.held else {},
    )


def _is_python_package(found: FoundPackage) -> bool:
    """What an interrupted pip leaves behind has no version, or a name such as ~umpy."""
    try:
        Version(found.version)
    except InvalidVersion:
        return False
    return bool(found.distribution and re.fullmatch(r"[a-z0-9][a-z0-9-]*", found.name))


def _read_from_disk(found: Mapping[str, FoundPackage], machine: Target) -> Iterator[tuple[str, HeldPackage]]:
    """Those that no receipt describes. A requirement of theirs that is unmet today stays unmet."""
    versions = {each.name: each.version for each in found.values() if each.distribution}
    extras = _extras_asked_for(found, machine)
    for key, each in found.items():
        distribution = each.distribution
        if each.held or not distribution:
            continue
        its_extras = tuple(sorted(extras.get(each.name, ())))
        requirements = readable_requirements(distribution.metadata, machine, its_extras)
        requires = tuple(dict.fromkeys(requirements_as_met(map(pep508.without_marker, requirements), versions, set())))
        path = f"wheels/{each.name.replace('-', '_')}-{Version(each.version)}-py3-none-any.whl"
        file = File(path, 0, each.digest or distribution.fingerprint)
        file = file if each.digest else replace(file, hash_origin=probe_file.BY_ANOTHER_TOOL)
        package = Package(each.name, str(Version(each.version)), path, extras=its_extras, requires=requires)
        yield key, HeldPackage(package, file.sha256, (file,), requires)


def _extras_asked_for(found: Mapping[str, FoundPackage], machine: Target) -> dict[str, set[str]]:
    """Those that the installed packages ask of each other, by name."""
    metadata = {each.name: each.metadata for each in found.values() if each.metadata}

    def asked_by(node: tuple[str, str]) -> Iterator[tuple[str, str]]:
        name, extra = node
        for requirement in readable_requirements(metadata[name], machine, [extra]):
            other = canonicalize_name(requirement.name)
            yield from ((other, canonicalize_name(each)) for each in requirement.extras if other in metadata)

    extras: dict[str, set[str]] = {}
    for name, extra in graph.reachable([(name, "") for name in metadata], asked_by):
        extras.setdefault(name, set()).update(filter(None, [extra]))
    return extras


def _needs_of(held: HeldPackage) -> list[str]:
    requires = held.package.requires if held.package.role == WHEEL else ()  # conda's and R's have another syntax
    return [*held.needs, *(package_key(WHEEL, canonicalize_name(pep508.parse(line).name)) for line in requires)]


def _lines_for_unexplained(
    found: Mapping[str, FoundPackage], held: Mapping[str, HeldPackage], lines: Sequence[RequestLine]
) -> Iterator[RequestLine]:
    """An update drops what no line leads to. Nobody has asked for that of these, so each gets one."""
    needs = {}
    for key, package in held.items():
        needs[key] = [other for other in _needs_of(package) if other in held]
    explained = set(graph.reachable([line.key for line in lines if line.asks and line.key in held], needs.__getitem__))
    needed_by_any = set().union(*needs.values())
    for key in sorted(found, key=lambda key: (key in needed_by_any, key)):
        each = found[key]
        is_to_stay = each.is_below or not each.held or each.held.is_loose
        if key not in explained and is_to_stay:
            explained.update(graph.reachable([key], needs.__getitem__))
            origin = _LOWER_LAYER if each.is_below else each.tool
            yield RequestLine(IMPLIED, each.name, each.name, held[key].package.role, origin).with_id("")


def _torch_build(torch: FoundPackage) -> dict[str, str]:
    assert torch.distribution
    version_py = torch.distribution.path.parent / "torch" / "version.py"
    return {
        "__version__": torch.version,
        **(torch_build_facts(version_py.read_bytes()) if version_py.is_file() else {}),
    }


def _described(
    held: Mapping[str, HeldPackage], lines: Sequence[RequestLine], request: InstalledRequest, environment: Environment
) -> Installed:
    """With all that could name a path or a host taken out."""
    held = {key: each for key, each in held.items() if each.package.role not in ROLES_NOT_IN_A_PROBE}
    listed_lines = [line for line in lines if line.use != ADDRESS and line.role not in ROLES_NOT_IN_A_PROBE]
    asked = {line.key for line in listed_lines if line.asks}
    packages = [_without_origin(held[key].package, held, asked) for key in sorted(held)]

    files = {}
    for each in held.values():
        for file in each.files:
            files[file.path] = File(file.path, file.size, file.sha256, hash_origin=file.hash_origin)
    addresses = [line.text if line.use == ADDRESS else line.index for line in lines]
    return Installed(
        probe_file.FORMAT,
        replace(environment, kind="wheels", needs=Needs(), packages=tuple(packages), forced=(), variables={}),
        files=tuple(files[path] for path in sorted(files)),
        request=RecordedRequest(
            tuple(replace(line, url=line.url and ON_HOST, index=None) for line in dict.fromkeys(listed_lines)),
            {key: values for key, values in request.options.items() if not any(map(_URL_OR_PATH.search, values))},
            tuple(map(UpdateStep, request.steps)),
        ),
        has_own_index=any(address and "download.pytorch.org" not in address for address in addresses),
    )


def _without_origin(package: Package, held: Mapping[str, HeldPackage], asked: Collection[str]) -> Package:
    if package.model:
        package = replace(package, model=replace(package.model, origin="", info="{}"))
    if package.role == WHEEL:
        needers = sorted(each.package.name for each in held.values() if package.key in _needs_of(each))
        package = replace(package, required_by=tuple(needers))
    return replace(package, requested=package.key in asked, marker=None)
