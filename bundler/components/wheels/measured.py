"""Applies the catalog's measurements of popular packages to a solution: the changes that it needs, or why it will fail.

Changes are made to a finished solution, with its torch held. As rules of the solver they would make it flee to any
other torch, where torch_choice.py weighs what each would cost.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from packaging.version import Version

from bundler.catalog import measured
from bundler.components.wheels.adjustments import Adjustment


def adjustments(versions: Mapping[str, Version], applied: Collection[Adjustment], *, may_add: bool) -> list[Adjustment]:
    """Those that a solution with these versions does not meet, and that were not *applied* to it already."""
    rows = measured.expected_beside(str(versions["torch"])) if "torch" in versions else {}
    needed = []
    for name, measurement in rows.items():
        # A release from before the one that was measured has needs of its own.
        if not measurement.changes or name not in versions or versions[name] < Version(measurement.version):
            continue
        for change in measurement.changes:
            adjustment = Adjustment(change.requirement, change.evidence, add=change.add)
            is_settled = adjustment in applied or _is_met(adjustment, versions)
            if not is_settled and (may_add or not change.add):
                needed.append(adjustment)
    return needed


def failure(versions: Mapping[str, Version], torch: Version) -> str | None:
    """The evidence, if one of these releases is known not to work beside this torch."""
    rows = measured.expected_beside(str(torch))
    for name, version in versions.items():
        if name in rows and rows[name].rules_out(version):
            return f"{name} {version} does not work: {rows[name].evidence}"
    return None


def _is_met(adjustment: Adjustment, versions: Mapping[str, Version]) -> bool:
    requirement = adjustment.parsed
    if requirement.name not in versions:
        return not adjustment.add
    return requirement.allows(versions[requirement.name])
