"""Says whether a package that the user asked for would import, and which of its faults count."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bundler.catalog.imports import is_often_forgotten
from bundler.imports.distribution import ParsedDistribution
from bundler.imports.linker import Fault, Linker
from bundler.imports.summary import Summary

_NOT_PUBLIC = re.compile(r"_|(.*_)?(conf)?test(s|ing)?(_|$)|(benchmarks?|docs?|examples?|scripts|setup)$")
# One broken part among many is no reason to go back to an older release, or to refuse. These are the shares of its
# parts from which a package counts as broken. A module that is missing altogether may well be an extra's.
_SHARE_LACKING_A_NAME = 0.2
_SHARE_LACKING_A_PACKAGE = 0.5
# Where the top module is of use by itself, its few other parts are often all optional, as sentencepiece's two are.
_FEW_PARTS = 3
_SHARE_BESIDE_A_USEFUL_TOP = 0.8
_INCIDENTAL_NAME = re.compile(r"_|[A-Z_\d]+$|(log|logger|name|version)$")


@dataclass(frozen=True)
class BrokenImport:
    module: str  # what the user would import
    fault: Fault
    is_fatal: bool = True  # if not, most of the package works without it


def broken_imports(
    linker: Linker, package: ParsedDistribution, tops: Sequence[str], *, with_parts: bool
) -> list[BrokenImport]:
    """What fails of the package's top modules or, if *with_parts*, of the parts that those leave to be imported later.

    Several top modules are judged as parts are, since some may be stray scripts or plug-ins.
    """
    if len(tops) != 1:
        return broken_parts(linker, tops)
    (top,) = tops
    if fault := linker.fault_in(top):
        return [BrokenImport(top, fault)]
    parts = public_parts(package, top)
    is_lazy = 2 * sum(map(linker.has_imported, parts)) < len(parts)
    if not (with_parts and is_lazy):
        return []
    if _offers_names(package.summary(top), top):
        return broken_parts(linker, parts, most_optional=max(_FEW_PARTS, _SHARE_BESIDE_A_USEFUL_TOP * len(parts)))
    return broken_parts(linker, parts)


def _offers_names(summary: Summary, top: str) -> bool:
    """Whether the top module has more to offer than a version and a logger."""
    names = set(summary.defined)
    for name, origins in summary.imported.items():
        if any(module.partition(".")[0] == top for module, _ in origins):
            names.add(name)
    return bool(summary.stars) or summary.is_open or not all(map(_INCIDENTAL_NAME.match, names))


def public_parts(package: ParsedDistribution, top: str) -> list[str]:
    """The modules and subpackages directly below *top*."""
    below = [module.removeprefix(f"{top}.") for module in package.files if module.startswith(f"{top}.")]
    return sorted(f"{top}.{name}" for name in below if name.isidentifier() and not _NOT_PUBLIC.match(name))


def broken_parts(linker: Linker, parts: Sequence[str], most_optional: float = 0) -> list[BrokenImport]:
    """Those that fail, other than the few that want a package which is not there: half of them, or *most_optional*."""
    outcomes = {part: linker.fault_in(part) for part in parts}
    faults = {part: fault for part, fault in outcomes.items() if fault}
    for missing, count in Counter(fault.missing for fault in faults.values()).most_common(1):
        if count > max(most_optional, _SHARE_LACKING_A_PACKAGE * len(parts)):
            return [BrokenImport(part, fault) for part, fault in faults.items() if fault.missing == missing]
    mismatched = {part: fault for part, fault in faults.items() if fault.lacking}
    is_fatal = len(mismatched) >= _SHARE_LACKING_A_NAME * len(parts)
    forgotten = {part: fault for part, fault in faults.items() if is_often_forgotten(fault.missing)}
    if forgotten and not (mismatched and is_fatal):
        return [BrokenImport(part, fault, is_fatal=False) for part, fault in (forgotten | mismatched).items()]
    return [BrokenImport(part, fault, is_fatal) for part, fault in mismatched.items()]
